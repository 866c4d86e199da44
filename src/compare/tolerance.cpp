#include "compare/tolerance.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "base/difference.h"
#include "base/elements.h"
#include "base/tensor.h"
#include "data/interface.h"
#include "ir/tensors.h"

namespace ferry::verification {
namespace {

using ir::Node;
using ir::Value;

struct Level {
  std::string_view name;
  double min_snr_db;
};

// float32's is above the 74 dB that one trip through float16 leaves.
constexpr auto levels = std::to_array<Level>(
    {{"float64", 140}, {"float32", 80}, {"float16", 40}, {"bfloat16", 25}, {"int8", 15}});

constexpr double exact_integers_from_db = 60;

std::optional<Precision> precision_of(std::optional<ElementType> type) {
  if (type == ElementType::float64) return Precision::float64;
  if (type == ElementType::float32) return Precision::float32;
  if (type == ElementType::float16) return Precision::float16;
  if (type == ElementType::bfloat16) return Precision::bfloat16;
  return std::nullopt;
}

std::string place_of(std::size_t index, const Tensor& tensor, std::size_t number_count) {
  index /= number_count / tensor.size();  // A complex element has two numbers.
  Shape place = tensor.shape();
  for (auto size = place.rbegin(); size != place.rend(); ++size) {
    const auto length = static_cast<std::size_t>(*size);
    *size = static_cast<std::int64_t>(index % length);
    index /= length;
  }
  return describe(place);
}

/// The element whose error most exceeds share * (|expected| + mean |expected|), if any does.
std::string worst_element(const Tensor& expected, const Tensor& actual, double share) {
  const std::vector<double> wanted = to_doubles(expected);
  const std::vector<double> got = to_doubles(actual);
  double mean = 0;
  for (const double number : wanted) {
    if (std::isfinite(number)) mean += std::abs(number) / static_cast<double>(wanted.size());
  }
  double worst_excess = 0;
  std::size_t worst = 0;
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] == got[i] || (std::isnan(wanted[i]) && std::isnan(got[i]))) continue;
    const double error = std::abs(wanted[i] - got[i]);
    const double excess = std::isfinite(error) ? error - share * (std::abs(wanted[i]) + mean)
                                               : std::numeric_limits<double>::infinity();
    if (excess <= worst_excess) continue;
    worst_excess = excess;
    worst = i;
  }
  if (worst_excess == 0) return "";
  return fmt::format("element {} is {:.7g}, expected {:.7g}",
                     place_of(worst, expected, wanted.size()), got[worst], wanted[worst]);
}

std::size_t count_unequal(const Tensor& expected, const Tensor& actual) {
  const std::size_t width = bits_per_element(expected.type()) / 8;
  const auto* wanted = static_cast<const std::uint8_t*>(expected.data());
  const auto* got = static_cast<const std::uint8_t*>(actual.data());
  std::size_t count = 0;
  for (std::size_t at = 0; at < expected.byte_size(); at += width) {
    count += std::equal(wanted + at, wanted + at + width, got + at) ? 0 : 1;
  }
  return count;
}

std::string integer_excess(const Tensor& expected, const Tensor& actual, std::size_t count) {
  const std::string example = worst_element(expected, actual, 0);
  return fmt::format("{} of {} elements differ{}{}", count, expected.size(),
                     example.empty() ? "" : "; ", example);
}

}  // namespace

std::string_view to_string(Precision precision) {
  return levels.at(static_cast<std::size_t>(precision)).name;
}

double min_snr_db(Precision precision) {
  return levels.at(static_cast<std::size_t>(precision)).min_snr_db;
}

Precision float_precision(const ir::Module& module) {
  std::optional<Precision> coarsest;
  const ir::Graph& graph = module.graph();
  for (const auto* ends : {&graph.inputs(), &graph.outputs()}) {
    for (const Value* value : *ends) {
      const auto info = declared_info(*value);
      if (info) coarsest = std::max(coarsest, precision_of(info->type));
    }
  }
  for (const Node* node : graph.all_nodes()) {
    for (const Value* input : node->inputs()) {
      if (input && (input->initializer() || input->constant())) {
        coarsest = std::max(coarsest, precision_of(input->type()));
      }
    }
  }
  return coarsest.value_or(Precision::float32);
}

bool is_quantized(const ir::Module& module) {
  return std::ranges::any_of(module.graph().all_nodes(), [](const Node* node) {
    const std::string& op = node->op();
    return op.find("uantize") != std::string::npos || op.starts_with("QLinear") ||
           op.ends_with("Integer") || op == "MatMulNBits";
  });
}

Precision precision_across_engines(const ir::Module& module) {
  return is_quantized(module) ? Precision::int8 : float_precision(module);
}

Difference compare_tensors(const Tensor& expected, const Tensor& actual, double min_snr_db) {
  if (ir::identical(expected, actual)) return {.snr_db = most_decibels};
  const OutputError error = measure_error({{"", expected}}, {{"", actual}});
  Difference difference{error.largest, error.snr_db};
  const double share = std::pow(10, -min_snr_db / 20);
  const ElementType type = expected.type();
  if (type != actual.type() || expected.shape() != actual.shape()) {
    difference.excess = fmt::format("it is {}, expected {}", describe(actual), describe(expected));
  } else if (ir::is_integer(type) || type == ElementType::boolean) {
    const bool is_exact = min_snr_db >= exact_integers_from_db;
    const bool holds_levels = bits_per_element(type) == 8;  // As a quantized model's scores do.
    if (!is_exact && holds_levels && error.snr_db >= min_snr_db) return difference;
    const std::size_t count = count_unequal(expected, actual);
    difference.unequal_share = static_cast<double>(count) / static_cast<double>(expected.size());
    if (difference.unequal_share > (is_exact ? 0 : share)) {
      difference.excess = integer_excess(expected, actual, count);
    }
  } else {
    difference.excess = worst_element(expected, actual, 10 * share);
    if (difference.excess.empty() && error.snr_db < min_snr_db) {
      difference.excess =
          fmt::format("SNR is {:.1f} dB, expected {:g} or more", error.snr_db, min_snr_db);
    }
  }
  return difference;
}

Top1 compare_top1(const Tensor& expected, const Tensor& actual) {
  const Shape& shape = expected.shape();
  if (shape != actual.shape() || shape.size() < 2 || shape[1] < 2 ||
      std::cmp_not_equal(shape[0] * shape[1], expected.size()) || !ir::is_float(expected.type())) {
    return {};
  }
  const std::vector<double> wanted = to_doubles(expected);
  const std::vector<double> got = to_doubles(actual);
  const auto best = [&](const std::vector<double>& scores, std::int64_t row) {
    const auto start = scores.begin() + row * shape[1];
    return std::max_element(start, start + shape[1]) - start;
  };
  Top1 top1{.rows = expected.size() / shape[1]};
  for (std::int64_t row = 0; std::cmp_less(row, top1.rows); ++row) {
    top1.equal += best(wanted, row) == best(got, row) ? 1 : 0;
  }
  return top1;
}

}  // namespace ferry::verification
