target_sources(ferry_tools PRIVATE convert.cpp toolkit.cpp)
