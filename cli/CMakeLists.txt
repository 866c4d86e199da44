find_package(CLI11 2.4 REQUIRED)

add_executable(ferry
  bench.cpp
  command.cpp
  export.cpp
  flags.cpp
  inspect.cpp
  main.cpp
  preprocess.cpp
  run.cpp
  simplify.cpp
  verify.cpp
)
target_link_libraries(ferry PRIVATE ferry::runtime ferry::tools ferry_internal CLI11::CLI11)
# Nothing here is hot, and CLI11 takes three times as long to compile at -O2.
target_compile_options(ferry PRIVATE -O1)
