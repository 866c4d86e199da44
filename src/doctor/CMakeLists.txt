# The tables become one string in the generated header doctor/compatibility_json.h.
file(READ compatibility.json tables)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS compatibility.json)
file(CONFIGURE OUTPUT generated/doctor/compatibility_json.h @ONLY CONTENT
  "#include <string_view>\nconstexpr std::string_view compatibility_json = R\"json(@tables@)json\";\n")
set_source_files_properties(compatibility.cpp TARGET_DIRECTORY ferry_runtime PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

target_sources(ferry_runtime PRIVATE
  board.cpp
  compatibility.cpp
  cures.cpp
  doctor.cpp
  host.cpp
  model_fit.cpp
  nvidia_faults.cpp
  nvidia_stack.cpp
  probe.cpp
  text.cpp
  trial.cpp
)
