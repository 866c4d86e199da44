ferry_add_test(runtime_test SOURCES runtime_test.cpp LIBRARIES ferry::tools)

if(WIN32)
  return()
endif()

# pytest runs them.
foreach(example camera classify)
  add_executable(${example} EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/${example}.cpp)
  target_link_libraries(${example} PRIVATE ferry::runtime)
  set_target_properties(${example} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  add_dependencies(tests ${example})
endforeach()
