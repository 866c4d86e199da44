cmake_minimum_required(VERSION 3.25)
project(ferry VERSION 0.1.0 LANGUAGES CXX)

option(FERRY_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

include(cmake/Settings.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(src)
add_subdirectory(cli)
add_subdirectory(python)

enable_testing()
add_subdirectory(tests)
