ferry_add_test(runtime_test SOURCES runtime_test.cpp LIBRARIES ferry::tools)

if(WIN32)
  return()
endif()

# pytest runs it.
add_executable(classify EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/classify.cpp)
target_link_libraries(classify PRIVATE ferry::runtime)
set_target_properties(classify PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
add_dependencies(tests classify)
