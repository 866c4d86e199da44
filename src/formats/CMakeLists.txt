target_sources(ferry_runtime PRIVATE lookalike.cpp unicode.cpp)
target_link_libraries(ferry_runtime PRIVATE ferry_utfcpp)
ferry_shrink(lookalike.cpp npy.cpp zip.cpp)

if(FERRY_COMMAND)
  find_package(ZLIB REQUIRED)
  target_sources(ferry_tools PRIVATE npy.cpp zip.cpp)
  target_link_libraries(ferry_tools PRIVATE ZLIB::ZLIB)
endif()
