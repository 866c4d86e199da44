target_sources(ferry_runtime PRIVATE lookalike.cpp npy.cpp unicode.cpp zip.cpp)
ferry_shrink(lookalike.cpp npy.cpp zip.cpp)

find_package(ZLIB REQUIRED)
target_link_libraries(ferry_runtime PRIVATE ZLIB::ZLIB)

find_path(UTFCPP_INCLUDE_DIR utf8.h REQUIRED)
target_include_directories(ferry_runtime SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})
