target_sources(ferry_runtime PRIVATE answers.cpp boundary.cpp images.cpp model.cpp recipes.cpp)
ferry_shrink(*.cpp)
