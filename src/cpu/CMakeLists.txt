# The engine is linked into the plugin, and into its own tests.
add_library(ferry_engine STATIC
  ../base/machine.cpp
  engine.cpp
  kernels/activation.cpp
  kernels/depthwise.cpp
  kernels/elementwise.cpp
  kernels/gemm.cpp
  kernels/int8/convert.cpp
  kernels/int8/gather.cpp
  kernels/int8/gemm.cpp
  kernels/int8/winograd.cpp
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
  layers/int8/algorithms.cpp
  layers/int8/constant.cpp
  layers/int8/convert.cpp
  layers/int8/convolution.cpp
  layers/int8/filters.cpp
  layers/lower_convolution.cpp
  layers/lowering.cpp
  layers/planar.cpp
  layers/pool.cpp
  layers/slice.cpp
  layers/window.cpp
  layers/winograd.cpp
  layers/winograd_blocks.cpp
  plan/fuse.cpp
  plan/fuse_bytes.cpp
  plan/memory.cpp
  plan/network.cpp
  plan/partition.cpp
  plan/plan.cpp
  plan/team.cpp
  plan/workspace.cpp
)
target_include_directories(ferry_engine PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ferry_engine PRIVATE highway_headers Threads::Threads)
ferry_precompile(ferry_engine)
# int8 results must not depend on whether the CPU fuses a multiplication with an addition. And the
# integer product reads, as 32-bit elements, what was written as bytes and words.
target_compile_options(ferry_engine PRIVATE -ffp-contract=off -fno-strict-aliasing)
