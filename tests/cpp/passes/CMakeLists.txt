ferry_add_test(noise_test SOURCES noise_test.cpp LIBRARIES ferry::tools)
