target_sources(ferry_core PRIVATE elements.cpp packing.cpp tensor.cpp)
target_sources(ferry_runtime PRIVATE
  byte_size.cpp
  difference.cpp
  log.cpp
  rows.cpp
  text.cpp
)
ferry_shrink(byte_size.cpp log.cpp)
