# The page's parts become one string in the generated header inspect/page.h.
foreach(part IN ITEMS page.html page.css layout.js page.js)
  file(READ page/${part} ${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${part})
endforeach()
string(CONFIGURE "${page.html}" page @ONLY)
file(CONFIGURE OUTPUT generated/inspect/page.h @ONLY CONTENT
  "#include <string_view>\nconstexpr std::string_view page_template = R\"page(@page@)page\";\n")

set_source_files_properties(json.cpp TARGET_DIRECTORY ferry_tools PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_sources(ferry_tools PRIVATE
  costs.cpp
  flops.cpp
  inspect.cpp
  json.cpp
  placement.cpp
  text.cpp
  warnings.cpp
)
