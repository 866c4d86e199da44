find_package(ZLIB REQUIRED)
ferry_add_test(base_test SOURCES base_test.cpp npy_test.cpp ${FERRY_SYSTEM}_test.cpp
               LIBRARIES ferry::tools ZLIB::ZLIB)
