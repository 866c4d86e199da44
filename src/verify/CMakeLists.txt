target_sources(ferry_tools PRIVATE verify.cpp)
