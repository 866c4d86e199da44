# The engine is linked into the plugin, and into its own tests.
add_library(ferry_engine STATIC
  ../base/machine.cpp
  engine.cpp
  kernels/activation.cpp
  kernels/depthwise.cpp
  kernels/elementwise.cpp
  kernels/gemm.cpp
  kernels/pool.cpp
  kernels/transpose.cpp
  kernels/winograd.cpp
  layers/activation.cpp
  layers/arithmetic.cpp
  layers/batch_normalization.cpp
  layers/concat.cpp
  layers/convolution.cpp
  layers/direct.cpp
  layers/filters.cpp
  layers/lowering.cpp
  layers/planar.cpp
  layers/pool.cpp
  layers/slice.cpp
  layers/window.cpp
  layers/winograd.cpp
  plan/fuse.cpp
  plan/memory.cpp
  plan/network.cpp
  plan/partition.cpp
  plan/plan.cpp
  plan/team.cpp
  plan/workspace.cpp
)
target_include_directories(ferry_engine PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ferry_engine PRIVATE highway_headers Threads::Threads)
