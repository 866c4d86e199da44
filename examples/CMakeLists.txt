# A project of its own, as yours would be:
#   cmake -S examples -B out -DCMAKE_PREFIX_PATH=<where ferry is installed> && cmake --build out
cmake_minimum_required(VERSION 3.16)
project(ferry_examples LANGUAGES CXX)

find_package(ferry 0.1 REQUIRED)

add_executable(classify classify.cpp)
target_link_libraries(classify PRIVATE ferry::runtime)

add_executable(camera camera.cpp)
target_link_libraries(camera PRIVATE ferry::runtime)

include(CheckLanguage)
check_language(C)
if(CMAKE_C_COMPILER)
  enable_language(C)
  add_executable(classify_c classify.c)
  target_link_libraries(classify_c PRIVATE ferry::runtime)
endif()

if(TARGET ferry::tools)
  add_executable(simplify simplify.cpp)
  target_link_libraries(simplify PRIVATE ferry::tools)
endif()

find_package(OpenCV QUIET COMPONENTS core imgcodecs)
if(OpenCV_FOUND)
  add_executable(opencv opencv.cpp)
  target_link_libraries(opencv PRIVATE ferry::runtime opencv_core opencv_imgcodecs)
endif()

# On Windows, the manifest makes a program's arguments UTF-8, as ferry's text is.
if(WIN32)
  get_directory_property(programs BUILDSYSTEM_TARGETS)
  foreach(program IN LISTS programs)
    ferry_copy_dlls(${program})
    target_sources(${program} PRIVATE utf8.manifest)
  endforeach()
endif()
