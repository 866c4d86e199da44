if(FERRY_RUNTIME_ONLY)
  # The library's own objects for pictures: the rest of it would double CI's cross build.
  get_target_property(libraries ferry_runtime LINK_LIBRARIES)
  ferry_add_test(image_test SOURCES preprocess_test.cpp
    LIBRARIES "$<FILTER:$<TARGET_OBJECTS:ferry_runtime>,INCLUDE,\\.dir/(base|image)/>" ${libraries})
  target_include_directories(image_test PRIVATE ${PROJECT_SOURCE_DIR}/include)
else()
  ferry_add_test(image_test SOURCES fuzz_test.cpp preprocess_test.cpp LIBRARIES ferry::runtime)
endif()
