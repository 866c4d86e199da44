ferry_add_test(image_test SOURCES fuzz_test.cpp preprocess_test.cpp LIBRARIES ferry::runtime)
