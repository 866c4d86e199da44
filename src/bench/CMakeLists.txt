target_sources(ferry_runtime PRIVATE
  bench.cpp
  generated_inputs.cpp
  layer_times.cpp
  peak_loops.cpp
  peaks.cpp
  timing.cpp
  workload.cpp
)
ferry_shrink(bench.cpp generated_inputs.cpp layer_times.cpp peaks.cpp workload.cpp)
