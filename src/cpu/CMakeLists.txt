# The engine is linked into the runtime, the plugin, and its own tests.
add_library(ferry_engine STATIC
  ../os/${FERRY_SYSTEM}/pages.cpp
  ../os/machine.cpp
  ../os/thread_pool.cpp
  dense/arithmetic.cpp
  dense/attention.cpp
  dense/context.cpp
  dense/sampling.cpp
  dense/copies.cpp
  dense/elementwise.cpp
  dense/generators.cpp
  dense/indexing.cpp
  dense/integer_products.cpp
  dense/linear.cpp
  dense/movement.cpp
  dense/normalization.cpp
  dense/operator.cpp
  dense/recurrent.cpp
  dense/reductions.cpp
  dense/resize.cpp
  dense/sorting.cpp
  dense/windows.cpp
  engine.cpp
  kernels/activation.cpp
  kernels/bf16.cpp
  kernels/dense.cpp
  kernels/depthwise.cpp
  kernels/elementwise.cpp
  kernels/gemm.cpp
  kernels/gemm_table.cpp
  kernels/int8/convert.cpp
  kernels/int8/depthwise.cpp
  kernels/int8/gemm.cpp
  kernels/int8/im2col.cpp
  kernels/int8/mmla.cpp
  kernels/int8/rows.cpp
  kernels/int8/table.cpp
  kernels/int8/winograd.cpp
  kernels/normalize.cpp
  kernels/pool.cpp
  kernels/resample.cpp
  kernels/sparse.cpp
  kernels/stem.cpp
  kernels/transpose.cpp
  kernels/winograd.cpp
  layers/activation.cpp
  layers/arithmetic.cpp
  layers/attention.cpp
  layers/batch_normalization.cpp
  layers/concat.cpp
  layers/convolution.cpp
  layers/direct.cpp
  layers/filters.cpp
  layers/int8/algorithms.cpp
  layers/int8/constant.cpp
  layers/int8/convert.cpp
  layers/int8/convolution.cpp
  layers/int8/direct.cpp
  layers/int8/dynamic.cpp
  layers/int8/filters.cpp
  layers/layer_normalization.cpp
  layers/lower_attention.cpp
  layers/lower_conv_transpose.cpp
  layers/lower_convolution.cpp
  layers/lowering.cpp
  layers/matrices.cpp
  layers/matrix_product.cpp
  layers/moments.cpp
  layers/operators.cpp
  layers/pad.cpp
  layers/planar.cpp
  layers/pool.cpp
  layers/rearrange.cpp
  layers/reshape.cpp
  layers/resize.cpp
  layers/scale_channels.cpp
  layers/sizes.cpp
  layers/slice.cpp
  layers/sparse.cpp
  layers/stem.cpp
  layers/strided_view.cpp
  layers/tap_sum.cpp
  layers/window.cpp
  layers/winograd.cpp
  layers/winograd_blocks.cpp
  plan/blueprint.cpp
  plan/chain.cpp
  plan/fuse.cpp
  plan/fuse_int8.cpp
  plan/memory.cpp
  plan/network.cpp
  plan/outliers.cpp
  plan/padding.cpp
  plan/partition.cpp
  plan/plan.cpp
  plan/team.cpp
  plan/trace.cpp
  plan/workspace.cpp
  rewrite/decompose.cpp
  rewrite/fuse_dynamic.cpp
  rewrite/fuse_patterns.cpp
  rewrite/narrow_rows.cpp
  schedule/bridges.cpp
  schedule/expand_qlinear.cpp
  schedule/fuse_weights.cpp
  schedule/obstacles.cpp
  schedule/prepare.cpp
  schedule/schedule.cpp
)
target_include_directories(ferry_engine PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(ferry_engine PRIVATE ferry_core ferry_fmt ferry_highway Threads::Threads)
ferry_precompile(ferry_engine <fmt/format.h>)
# These plan, or only call kernels.
if(FERRY_SMALL)
  ferry_shrink(TARGET ferry_engine engine.cpp rewrite/*.cpp schedule/*.cpp
    dense/attention.cpp dense/generators.cpp dense/integer_products.cpp dense/linear.cpp
    dense/movement.cpp dense/normalization.cpp dense/operator.cpp dense/recurrent.cpp dense/resize.cpp
    layers/a*.cpp layers/batch_normalization.cpp layers/con*.cpp layers/l*.cpp layers/matri*.cpp
    layers/moments.cpp layers/operators.cpp layers/pool.cpp layers/res*.cpp layers/scale_channels.cpp
    layers/sizes.cpp layers/slice.cpp layers/st*.cpp layers/tap_sum.cpp layers/win*.cpp
    layers/int8/algorithms.cpp layers/int8/con*.cpp layers/int8/dynamic.cpp
    plan/blueprint.cpp plan/chain.cpp plan/fuse*.cpp plan/memory.cpp plan/network.cpp plan/p*.cpp
    plan/trace.cpp plan/workspace.cpp)
endif()
# On x86 g++ interleaves independent chains only when asked to.
set_source_files_properties(kernels/activation.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
# int8 results must not depend on whether the CPU fuses a multiplication with an addition. And the
# int8 GEMM reads, as 32-bit elements, what was written as 8- and 16-bit integers.
target_compile_options(ferry_engine PRIVATE -ffp-contract=off -fno-strict-aliasing)
