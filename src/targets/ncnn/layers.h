// Names for the numbers in a .param file, after ncnn's docs/developer-guide/operators.md.
#pragma once

#include <cstdint>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace ferry::ncnn {

using Ints = std::vector<std::int64_t>;
using Floats = std::vector<float>;

struct Setting {
  int key = 0;
  std::variant<std::int64_t, float, Ints, Floats, std::string> value;
};

using Settings = std::vector<Setting>;

/// A layer's parameter: `pooling::kernel_w(3)` is a Setting. It is typed because ncnn reads the
/// bits of "1" as a float without complaint.
template <typename T>
struct Key {
  int number;

  Setting operator()(T value) const {
    if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
      return {number, static_cast<std::int64_t>(value)};
    } else {
      return {number, std::move(value)};
    }
  }
};

using IntKey = Key<std::int64_t>;
using FloatKey = Key<float>;
using FlagKey = Key<bool>;
using TextKey = Key<std::string>;

/// Input, MemoryData and Reshape.
namespace extent {
inline constexpr IntKey w{0}, h{1}, c{2}, d{11};
inline constexpr TextKey expression{6};
inline constexpr std::int64_t copied = 0, remaining = -1;
}  // namespace extent

namespace any_layer {
inline constexpr IntKey disabled_features{31};
inline constexpr std::int64_t fp16_arithmetic = 1, fp16_storage = 2, bf16_storage = 4, vulkan = 16;
}  // namespace any_layer

/// Convolutions, deconvolutions and InnerProduct.
namespace weighted {
enum class Activation { none, relu, leaky_relu, clip, sigmoid, mish, hard_swish };
enum class Int8 { none = 0, float_output = 1, int8_output = 101 };
inline constexpr IntKey num_output{0};
inline constexpr Key<Int8> int8{8};
inline constexpr Key<Activation> activation{9};
inline constexpr Key<Floats> activation_parameters{10};
}  // namespace weighted

namespace convolution {
inline constexpr IntKey kernel_w{1}, dilation_w{2}, stride_w{3}, pad_left{4}, weight_count{6},
    group{7}, kernel_h{11}, dilation_h{12}, stride_h{13}, pad_top{14}, pad_right{15},
    pad_bottom{16};
inline constexpr FlagKey has_bias{5};
inline constexpr std::int64_t same_upper = -233, same_lower = -234;
}  // namespace convolution

namespace deconvolution {
inline constexpr IntKey output_pad_right{18}, output_pad_bottom{19};
}

namespace inner_product {
inline constexpr FlagKey has_bias{1};
inline constexpr IntKey weight_count{2};
}  // namespace inner_product

namespace gemm {
enum class Bias { none = -1, per_column = 4 };
inline constexpr FlagKey transposes_b{3}, constant_b{5}, constant_c{6};
inline constexpr IntKey columns{8}, depth{9};
inline constexpr Key<Bias> bias{10};
}  // namespace gemm

namespace attention {
inline constexpr IntKey width{0}, heads{1}, query_weight_count{2}, key_width{3}, value_width{4};
inline constexpr FlagKey has_mask{5};
inline constexpr FloatKey scale{6};
}  // namespace attention

namespace embed {
inline constexpr IntKey width{0}, rows{1}, weight_count{3};
}

/// LSTM and GRU.
namespace recurrent {
enum class Direction { forward, reverse, both };
inline constexpr IntKey num_output{0}, weight_count{1};
inline constexpr Key<Direction> direction{2};
}  // namespace recurrent

namespace grid_sample {
enum class Type { linear = 1, nearest, cubic };
enum class Padding { zeros = 1, border, reflection };
inline constexpr Key<Type> type{0};
inline constexpr Key<Padding> padding{1};
inline constexpr FlagKey aligns_corners{2};
}  // namespace grid_sample

namespace pooling {
enum class Type { max, average };
enum class PadMode { round_up, round_down, same_upper, same_lower };
inline constexpr Key<Type> type{0};
inline constexpr IntKey kernel_w{1}, stride_w{2}, pad_left{3}, kernel_h{11}, stride_h{12},
    pad_top{13}, pad_right{14}, pad_bottom{15};
inline constexpr FlagKey is_global{4}, counts_padding{6};
inline constexpr Key<PadMode> pad_mode{5};
}  // namespace pooling

namespace binary_op {
enum class Type { add, sub, mul, div, max, min, pow, reverse_sub, reverse_div };
inline constexpr Key<Type> type{0};
inline constexpr FlagKey has_scalar{1};
inline constexpr FloatKey scalar{2};
}  // namespace binary_op

namespace unary_op {
enum class Type {
  abs,
  neg,
  floor,
  ceil,
  square,
  sqrt,
  rsqrt,
  exp,
  log,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  reciprocal,
  round = 18,
  trunc,
};
inline constexpr Key<Type> type{0};
}  // namespace unary_op

namespace reduction {
enum class Type { sum = 0, mean = 3, max = 4, min = 5, product = 6 };
inline constexpr Key<Type> type{0};
inline constexpr FlagKey reduces_all{1}, keeps_axes{4}, axes_exclude_batch{5};
inline constexpr Key<Ints> axes{3};
}  // namespace reduction

/// Concat, Softmax, CumulativeSum and Tile.
namespace along {
inline constexpr IntKey axis{0};
}

namespace softmax {
inline constexpr FlagKey axis_excludes_batch{1};
}

namespace tile {
inline constexpr IntKey count{1};
}

namespace slices {
inline constexpr Key<Ints> sizes{0};
inline constexpr IntKey axis{1};
}  // namespace slices

namespace crop {
inline constexpr Key<Ints> starts{9}, ends{10}, axes{11};
inline constexpr TextKey start_expression{19}, end_expression{20}, axis_expression{21};
inline constexpr std::int64_t unset = -233;
}  // namespace crop

namespace flip {
inline constexpr Key<Ints> axes{0};
}

namespace permute {
inline constexpr IntKey order{0};  ///< The permutation's place in lexicographic order.
}

namespace shuffle_channel {
inline constexpr IntKey group{0};
}

/// PixelShuffle and Reorg.
namespace blocks {
enum class Order { channel_first, channel_last };
inline constexpr IntKey size{0};
inline constexpr Key<Order> order{1};
}  // namespace blocks

namespace padding {
enum class Type { constant, edge, reflect };
inline constexpr IntKey top{0}, bottom{1}, left{2}, right{3};
inline constexpr Key<Type> type{4};
inline constexpr FloatKey value{5};
}  // namespace padding

namespace interp {
enum class Type { nearest = 1, linear, cubic };
inline constexpr Key<Type> type{0};
inline constexpr FloatKey scale_h{1}, scale_w{2};
inline constexpr IntKey output_h{3}, output_w{4};
inline constexpr FlagKey aligns_corners{6};
inline constexpr TextKey size_expression{9};
}  // namespace interp

/// BatchNorm, LayerNorm and RMSNorm.
namespace norm {
inline constexpr IntKey size{0};
inline constexpr FloatKey epsilon{1};
inline constexpr FlagKey has_weights{2};
}  // namespace norm

namespace group_norm {
inline constexpr IntKey groups{0}, channels{1};
inline constexpr FloatKey epsilon{2};
}  // namespace group_norm

namespace lrn {
inline constexpr IntKey size{1};
inline constexpr FloatKey alpha{2}, beta{3}, bias{4};
}  // namespace lrn

/// ELU, CELU, SELU, HardSigmoid and HardSwish.
namespace curve {
inline constexpr FloatKey alpha{0}, beta{1};
}

namespace relu {
inline constexpr FloatKey slope{0};
}

namespace prelu {
inline constexpr IntKey slope_count{0};
}

namespace clip {
inline constexpr FloatKey min{0}, max{1};
}

namespace gelu {
inline constexpr FlagKey uses_tanh{0};
}

namespace threshold {
inline constexpr FloatKey level{0};
}

}  // namespace ferry::ncnn
