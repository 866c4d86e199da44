find_package(GTest REQUIRED)
include(GoogleTest)

# Everything that the tests run. It is not part of `all`.
add_custom_target(tests)

# ferry_add_test(NAME SOURCES file... LIBRARIES target...)
function(ferry_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests/cpp)
  target_compile_definitions(${name} PRIVATE FERRY_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
  target_compile_options(${name} PRIVATE $<IF:$<BOOL:${FERRY_SANITIZE}>,-O0,-O1>)
  target_link_libraries(${name} PRIVATE ferry_internal GTest::gtest_main ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  add_dependencies(tests ${name})
endfunction()

add_subdirectory(cpp/base)
add_subdirectory(cpp/image)
add_subdirectory(cpp/cpu)
add_subdirectory(cpp/runtime)
add_subdirectory(cpp/graph)
