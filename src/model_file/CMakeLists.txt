target_sources(ferry_runtime PRIVATE
  header.cpp
  input_check.cpp
  int8_survey.cpp
  model_file.cpp
  ort_format.cpp
  output_range.cpp
  run_limits.cpp
  wire_origins.cpp
  wire_writer.cpp
)
ferry_shrink(header.cpp int8_survey.cpp model_file.cpp ort_format.cpp output_range.cpp run_limits.cpp
             wire_*.cpp)
