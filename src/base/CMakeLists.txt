target_sources(ferry_runtime PRIVATE
  file.cpp
  log.cpp
  tensor.cpp
  text.cpp
)
