ferry_add_test(cpu_test
  SOURCES convolution_test.cpp emulator.cpp engine_test.cpp int8_test.cpp kernel_test.cpp
  LIBRARIES ferry_engine
)
# The scalar loops must round as the kernels do.
target_compile_options(cpu_test PRIVATE -ffp-contract=off)
