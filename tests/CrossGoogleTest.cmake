# GoogleTest for another CPU, compiled from the sources that Debian and Ubuntu package.
set(FERRY_GTEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's sources, for a cross build")
set(gtest ${FERRY_GTEST_SOURCE}/googletest)

if(EXISTS ${gtest}/src/gtest-all.cc)
  add_library(cross_gtest STATIC EXCLUDE_FROM_ALL ${gtest}/src/gtest-all.cc ${gtest}/src/gtest_main.cc)
  target_include_directories(cross_gtest SYSTEM PUBLIC ${gtest}/include PRIVATE ${gtest})
  target_compile_options(cross_gtest PRIVATE -O0 -w -fno-lto)
  target_link_libraries(cross_gtest PUBLIC Threads::Threads)
else()
  # The runtime builds without it, so only building a test fails.
  add_custom_target(cross_gtest_is_missing
    COMMAND ${CMAKE_COMMAND} -E echo "${FERRY_GTEST_SOURCE} is missing: install the package \
googletest, or put a clone of GoogleTest there. Then delete ${PROJECT_BINARY_DIR}/build.ninja."
    COMMAND ${CMAKE_COMMAND} -E false
    VERBATIM)
  add_library(cross_gtest INTERFACE)
  add_dependencies(cross_gtest cross_gtest_is_missing)
endif()
add_library(GTest::gtest_main ALIAS cross_gtest)
