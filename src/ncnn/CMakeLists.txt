# The code that every model's header holds becomes a string in the generated ncnn/recipe_code.h.
file(READ recipe_code.inc code)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS recipe_code.inc)
file(CONFIGURE OUTPUT generated/ncnn/recipe_code.h @ONLY CONTENT
  "#include <string_view>\nconstexpr std::string_view recipe_code = R\"code(@code@)code\";\n")
set_source_files_properties(header.cpp TARGET_DIRECTORY ferry_tools PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

target_sources(ferry_tools PRIVATE
  array.cpp
  array_layout.cpp
  array_math.cpp
  context.cpp
  convert.cpp
  files.cpp
  header.cpp
  lowering.cpp
  operators/activations.cpp
  operators/arithmetic.cpp
  operators/attention.cpp
  operators/indexing.cpp
  operators/linear.cpp
  operators/normalization.cpp
  operators/quantization.cpp
  operators/resize.cpp
  operators/windows.cpp
  optimize.cpp
  report.cpp
)
