find_package(CLI11 2.4 REQUIRED)

if(WIN32)
  set(command ferry_dll)
  add_library(ferry_dll SHARED)
else()
  set(command ferry)
  add_executable(ferry ../src/os/posix/main.cpp)
endif()

target_sources(${command} PRIVATE
  bench.cpp
  command.cpp
  embedding_matrix.cpp
  flags.cpp
  help.cpp
  main.cpp
  preprocess.cpp
  run.cpp
  self_test.cpp
  serve.cpp
)
target_link_libraries(${command} PRIVATE ferry::tools ferry_internal CLI11::CLI11)
ferry_precompile(${command} <filesystem> <fmt/format.h> <fmt/ranges.h>)
# Nothing here is hot, and CLI11 takes three times as long to compile at -O2.
target_compile_options(${command} PRIVATE -O1)

if(FERRY_SMALL)
  target_compile_options(${command} PRIVATE -Os)
endif()

if(FERRY_ONNXRUNTIME)
  target_sources(${command} PRIVATE doctor.cpp)
  set_property(SOURCE main.cpp APPEND PROPERTY COMPILE_DEFINITIONS FERRY_ONNXRUNTIME)
endif()

if(FERRY_RUNTIME_ONLY)
  set_property(SOURCE main.cpp bench.cpp APPEND PROPERTY COMPILE_DEFINITIONS FERRY_RUNTIME_ONLY)
  return()
endif()

target_sources(${command} PRIVATE
  bundle.cpp
  convert.cpp
  deploy.cpp
  eval.cpp
  export.cpp
  inspect.cpp
  optimize.cpp
  option_flags.cpp
  prune.cpp
  quantize.cpp
  simplify.cpp
  verify.cpp
)
