target_sources(ferry_runtime PRIVATE
  bench/bench.cpp
  bench/difference.cpp
  bench/generated_inputs.cpp
  bench/layer_times.cpp
  bench/peak_loops.cpp
  bench/peaks.cpp
  bench/timing.cpp
  bench/workload.cpp
  exact_int8.cpp
  header.cpp
  input_check.cpp
  input_history.cpp
  int8_survey.cpp
  model.cpp
  model_file.cpp
  model_recipe.cpp
  ort.cpp
  ort_format.cpp
  ort_values.cpp
  output_range.cpp
  picture_feeder.cpp
  pipeline/input_files.cpp
  pipeline/run_files.cpp
  providers/bound_runner.cpp
  providers/discovery.cpp
  providers/engine_cache.cpp
  providers/libraries.cpp
  providers/load.cpp
  providers/nvidia.cpp
  providers/placement.cpp
  providers/setup.cpp
  providers/table.cpp
  providers/tensorrt.cpp
  providers/tuning.cpp
  rows.cpp
  run_limits.cpp
  session.cpp
  session_options.cpp
  small_models.cpp
  tasks/answer.cpp
  tasks/answer_json.cpp
  tasks/answer_output.cpp
  tasks/boxes.cpp
  tasks/detector_layout.cpp
  tasks/layout_choice.cpp
  tasks/masks.cpp
  tasks/matching.cpp
  tasks/row_reader.cpp
  tasks/scores.cpp
  tasks/semantic_layout.cpp
  tasks/ultralytics.cpp
  version.cpp
  wire_origins.cpp
)
target_sources(ferry_runtime PRIVATE self_test/manifest.cpp self_test/self_test.cpp)
target_link_libraries(ferry_runtime PRIVATE ort_headers)
ferry_shrink(exact_int8.cpp header.cpp input_history.cpp int8_survey.cpp model_file.cpp
             model_recipe.cpp ort.cpp ort_format.cpp output_range.cpp run_limits.cpp
             session_options.cpp small_models.cpp wire_origins.cpp
             bench/bench.cpp bench/generated_inputs.cpp bench/layer_times.cpp bench/peaks.cpp
             bench/workload.cpp pipeline/*.cpp providers/*.cpp self_test/*.cpp tasks/answer*.cpp
             tasks/*_layout.cpp tasks/layout_choice.cpp tasks/matching.cpp tasks/ultralytics.cpp)
