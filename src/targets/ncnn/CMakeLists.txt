ferry_embed_texts(ferry_tools targets/ncnn/recipe_code.h TEXTS recipe_code=recipe_code.inc
                  FOR header.cpp)

target_sources(ferry_tools PRIVATE
  array.cpp
  array_layout.cpp
  array_math.cpp
  check/check.cpp
  check/conventions.cpp
  check/first_layer.cpp
  check/param.cpp
  check/process.cpp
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
  operators/recurrent.cpp
  operators/resize.cpp
  operators/windows.cpp
  optimize.cpp
  phone.cpp
  report.cpp
)
# g++ 15 reports this inside std::variant, wrongly.
if(WIN32)
  file(GLOB sources array_layout.cpp optimize.cpp operators/*.cpp)
  set_source_files_properties(${sources} TARGET_DIRECTORY ferry_tools
                              PROPERTIES COMPILE_OPTIONS -Wno-free-nonheap-object)
endif()
