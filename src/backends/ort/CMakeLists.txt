target_sources(ferry_runtime PRIVATE
  exact_int8.cpp
  input_history.cpp
  ort.cpp
  ort_values.cpp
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
  session.cpp
  session_options.cpp
  small_models.cpp
)
target_link_libraries(ferry_runtime PRIVATE ort_headers)
ferry_shrink(exact_int8.cpp input_history.cpp ort.cpp session_options.cpp small_models.cpp
             providers/*.cpp)

add_subdirectory(plugin)
