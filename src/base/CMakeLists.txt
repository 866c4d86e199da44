target_sources(ferry_runtime PRIVATE
  byte_size.cpp
  difference.cpp
  elements.cpp
  log.cpp
  packing.cpp
  rows.cpp
  tensor.cpp
  text.cpp
)
ferry_shrink(byte_size.cpp log.cpp)
