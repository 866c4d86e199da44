target_sources(ferry_runtime PRIVATE manifest.cpp self_test.cpp)
ferry_shrink(*.cpp)
