ferry_add_test(image_test SOURCES preprocess_test.cpp LIBRARIES ferry::tools)
# It is slow under qemu, and needs TIFF.
if(NOT FERRY_RUNTIME_ONLY)
  target_sources(image_test PRIVATE fuzz_test.cpp)
endif()
