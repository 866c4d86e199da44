target_sources(ferry_runtime PRIVATE
  activation.cpp
  header.cpp
  model_recipe.cpp
)
target_link_libraries(ferry_runtime PRIVATE ort_headers)
