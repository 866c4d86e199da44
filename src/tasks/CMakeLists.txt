target_sources(ferry_runtime PRIVATE
  answer.cpp
  answer_output.cpp
  boxes.cpp
  classify.cpp
  detect.cpp
  detector_layout.cpp
  embed.cpp
  layout_choice.cpp
  masks.cpp
  matching.cpp
  model_recipe.cpp
  obb.cpp
  pose.cpp
  regress.cpp
  row_reader.cpp
  scores.cpp
  segment.cpp
  semantic_layout.cpp
  show.cpp
  task.cpp
  ultralytics.cpp
)
ferry_shrink(answer*.cpp classify.cpp detect.cpp embed.cpp regress.cpp row_reader.cpp show.cpp
             *_layout.cpp layout_choice.cpp matching.cpp model_recipe.cpp obb.cpp pose.cpp
             ultralytics.cpp)
