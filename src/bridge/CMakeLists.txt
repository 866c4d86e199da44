target_sources(ferry_tools PRIVATE
  export.cpp
  python.cpp
)
set_source_files_properties(python.cpp TARGET_DIRECTORY ferry_tools PROPERTIES COMPILE_DEFINITIONS
  "FERRY_BUILD_PYTHON=\"${Python_EXECUTABLE}\";FERRY_PYTHON_VERSION=\"${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}\"")
