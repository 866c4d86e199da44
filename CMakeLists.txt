cmake_minimum_required(VERSION 3.25)
project(ferry VERSION 0.1.0 LANGUAGES CXX)

option(BUILD_TESTING "Configure the tests, which need GoogleTest" ON)
option(FERRY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(FERRY_TIFF "Decode TIFF, which takes 3 MB of libraries" ON)
option(FERRY_RUNTIME_ONLY "Build only what a board runs: no ferry::tools and no Python module" OFF)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)

add_subdirectory(src)
add_subdirectory(cli)
if(NOT FERRY_RUNTIME_ONLY)
  add_subdirectory(python)
endif()

include(cmake/Install.cmake)

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
