# Each of files/ becomes a string in the generated header bundle/files.h.
set(header "#include <string_view>\n")
foreach(name IN ITEMS build-onnxruntime.sh README.txt self-test)
  file(READ files/${name} text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS files/${name})
  string(MAKE_C_IDENTIFIER ${name} variable)
  string(TOLOWER ${variable} variable)
  string(APPEND header "constexpr std::string_view ${variable}_template = R\"file(${text})file\";\n")
endforeach()
file(CONFIGURE OUTPUT generated/bundle/files.h @ONLY CONTENT "@header@")
set_source_files_properties(bundle.cpp TARGET_DIRECTORY ferry_tools PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

target_sources(ferry_tools PRIVATE
  answers.cpp
  bundle.cpp
  folder.cpp
  minimal.cpp
  onnxruntime.cpp
  report.cpp
  runtime.cpp
)
