target_sources(ferry_runtime PRIVATE
  activation.cpp
  bench/bench.cpp
  bench/difference.cpp
  bench/generated_inputs.cpp
  bench/layer_times.cpp
  bench/timing.cpp
  bench/workload.cpp
  class_scores.cpp
  exact_int8.cpp
  header.cpp
  input_check.cpp
  model.cpp
  model_file.cpp
  model_recipe.cpp
  ort.cpp
  ort_format.cpp
  picture_feeder.cpp
  pipeline/input_files.cpp
  pipeline/run_files.cpp
  providers.cpp
  session.cpp
  version.cpp
)
target_sources(ferry_runtime PRIVATE self_test/manifest.cpp self_test/self_test.cpp)
target_link_libraries(ferry_runtime PRIVATE ort_headers)
