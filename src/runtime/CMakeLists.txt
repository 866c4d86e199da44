target_sources(ferry_runtime PRIVATE
  activation.cpp
  class_scores.cpp
  elements.cpp
  header.cpp
  input_check.cpp
  model.cpp
  model_file.cpp
  model_recipe.cpp
  ort.cpp
  picture_feeder.cpp
  providers.cpp
  session.cpp
)
target_link_libraries(ferry_runtime PRIVATE ort_headers)
