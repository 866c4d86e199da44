find_package(CLI11 2.4 REQUIRED)

add_executable(ferry
  bench.cpp
  command.cpp
  flags.cpp
  help.cpp
  main.cpp
  preprocess.cpp
  run.cpp
  self_test.cpp
  serve.cpp
)
target_link_libraries(ferry PRIVATE ferry::tools ferry_internal CLI11::CLI11)
ferry_precompile(ferry <filesystem> <fmt/format.h> <fmt/ranges.h>)
# Nothing here is hot, and CLI11 takes three times as long to compile at -O2.
target_compile_options(ferry PRIVATE -O1)

if(FERRY_ONNXRUNTIME)
  target_sources(ferry PRIVATE doctor.cpp)
  target_compile_definitions(ferry PRIVATE FERRY_ONNXRUNTIME)
endif()

if(FERRY_RUNTIME_ONLY)
  target_compile_definitions(ferry PRIVATE FERRY_RUNTIME_ONLY)
  target_compile_options(ferry PRIVATE -Os)
  return()
endif()

target_sources(ferry PRIVATE
  bundle.cpp
  convert.cpp
  deploy.cpp
  export.cpp
  inspect.cpp
  optimize.cpp
  option_flags.cpp
  prune.cpp
  quantize.cpp
  simplify.cpp
  verify.cpp
)
