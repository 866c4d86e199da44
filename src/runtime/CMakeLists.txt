target_sources(ferry_runtime PRIVATE
  activation.cpp
  header.cpp
)
target_link_libraries(ferry_runtime PRIVATE ort_headers)
