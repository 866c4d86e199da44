# A bundle has no room for a second copy of the engine beside ONNX Runtime.
if(FERRY_RUNTIME_ONLY)
  target_sources(ferry_runtime PRIVATE not_built.cpp)
  return()
endif()

target_sources(ferry_runtime PRIVATE
  fuse_weights.cpp
  native_backend.cpp
  prepare.cpp
  schedule.cpp
)
target_link_libraries(ferry_runtime PRIVATE ferry_dense)
