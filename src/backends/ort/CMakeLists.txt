target_sources(ferry_runtime PRIVATE
  about.cpp
  exact_int8.cpp
  old_releases.cpp
  ort.cpp
  ort_backend.cpp
  ort_values.cpp
  providers/bound_runner.cpp
  providers/discovery.cpp
  providers/engine_cache.cpp
  providers/libraries.cpp
  providers/library_names.cpp
  providers/load.cpp
  providers/nvidia.cpp
  providers/placement.cpp
  providers/qnn.cpp
  providers/setup.cpp
  providers/table.cpp
  providers/tensorrt.cpp
  providers/tuning.cpp
  providers/webgpu.cpp
  session.cpp
)
target_link_libraries(ferry_runtime PRIVATE ferry_ort)
ferry_shrink(about.cpp exact_int8.cpp old_releases.cpp ort.cpp session.cpp
             dry_run.cpp layer_times.cpp ort_backend.cpp save_optimized.cpp providers/*.cpp)

target_sources(ferry_tools PRIVATE layer_times.cpp)
if(NOT FERRY_RUNTIME_ONLY)
  target_sources(ferry_tools PRIVATE dry_run.cpp reference_session.cpp save_optimized.cpp)
  target_link_libraries(ferry_tools PRIVATE ferry_ort)
endif()

add_subdirectory(plugin)
