target_sources(ferry_tools PRIVATE manifest.cpp self_test.cpp)
ferry_shrink(TARGET ferry_tools *.cpp)

find_package(ZLIB REQUIRED)
target_link_libraries(ferry_tools PRIVATE ZLIB::ZLIB)
