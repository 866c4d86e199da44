target_sources(ferry_runtime PRIVATE
  file.cpp
  log.cpp
  lookalike.cpp
  tensor.cpp
  text.cpp
  unicode.cpp
)
