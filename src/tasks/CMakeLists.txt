target_sources(ferry_runtime PRIVATE
  answer.cpp
  answer_json.cpp
  answer_output.cpp
  boxes.cpp
  detector_layout.cpp
  layout_choice.cpp
  masks.cpp
  matching.cpp
  model_recipe.cpp
  row_reader.cpp
  scores.cpp
  semantic_layout.cpp
  ultralytics.cpp
)
ferry_shrink(answer*.cpp *_layout.cpp layout_choice.cpp matching.cpp model_recipe.cpp ultralytics.cpp)
