target_sources(ferry_runtime PRIVATE lookalike.cpp npy.cpp unicode.cpp zip.cpp)
ferry_shrink(lookalike.cpp npy.cpp zip.cpp)

find_package(ZLIB REQUIRED)
target_link_libraries(ferry_runtime PRIVATE ZLIB::ZLIB)
