ferry_add_test(serve_test SOURCES serve_test.cpp LIBRARIES ferry::tools)

if(WIN32)
  return()
endif()

# `./dev test --full` runs it.
add_executable(serve_test_tsan EXCLUDE_FROM_ALL serve_test.cpp)
target_include_directories(serve_test_tsan PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
target_compile_options(serve_test_tsan PRIVATE -fsanitize=thread -O0 -g1)
target_link_options(serve_test_tsan PRIVATE -fsanitize=thread)
target_link_libraries(serve_test_tsan PRIVATE
  ferry_serve_tsan ferry::tools ferry_internal GTest::gtest_main)
set_target_properties(serve_test_tsan PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests EXPORT_COMPILE_COMMANDS OFF)
