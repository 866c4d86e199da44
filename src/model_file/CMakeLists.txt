target_sources(ferry_runtime PRIVATE
  header.cpp
  input_check.cpp
  int8_survey.cpp
  model_file.cpp
  output_range.cpp
  rknn_file.cpp
  run_limits.cpp
)
ferry_shrink(*.cpp)
