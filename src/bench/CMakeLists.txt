target_sources(ferry_tools PRIVATE
  bench.cpp
  generated_inputs.cpp
  isolated_run.cpp
  layer_times.cpp
  peak_loops.cpp
  peaks.cpp
  timing.cpp
  workload.cpp
)
ferry_shrink(TARGET ferry_tools bench.cpp generated_inputs.cpp isolated_run.cpp layer_times.cpp peaks.cpp
             workload.cpp)
