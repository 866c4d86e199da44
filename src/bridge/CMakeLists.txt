target_sources(ferry_tools PRIVATE
  export.cpp
  interpreter.cpp
  python.cpp
)
set_source_files_properties(interpreter.cpp TARGET_DIRECTORY ferry_tools PROPERTIES
  COMPILE_DEFINITIONS "FERRY_BUILD_PYTHON=\"$<$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>:${Python_EXECUTABLE}>\"")
set_source_files_properties(python.cpp TARGET_DIRECTORY ferry_tools PROPERTIES COMPILE_DEFINITIONS
  "FERRY_PYTHON_VERSION=\"${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}\"")
