ferry_add_test(cpu_test
  SOURCES convolution_test.cpp engine_test.cpp kernel_test.cpp
  LIBRARIES ferry_engine
)
