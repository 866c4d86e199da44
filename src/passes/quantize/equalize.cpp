#include "passes/quantize/equalize.h"

#include <algorithm>
#include <map>

#include "base/log.h"
#include "ir/builder.h"
#include "passes/common/parallel.h"
#include "passes/quantize/channel_scales.h"
#include "passes/quantize/operators.h"
#include "passes/quantize/waves.h"
#include "passes/quantize/weight_writer.h"

namespace ferry::passes::quantization {
namespace {

using Factors = std::vector<float>;

/// Equalizing takes away the room above most channels, which unseen inputs may need.
constexpr double least_gain_db = 1.5;
/// A dynamic grid clips nothing, so typical sizes are all that it needs.
constexpr std::size_t most_dynamic_samples = 16;

bool has_own_constant(const Node& node, std::size_t index, std::size_t size) {
  const Tensor* constant = node.constant_input(index);
  return constant && constant->size() == size && node.input(index)->only_user();
}

/// A tensor that layers read, and what can be done about its channels.
struct Site {
  const Value* value = nullptr;
  std::vector<const Layer*> readers;
  /// The values from this one back to the result of a node whose weights can take the factors.
  /// Empty if a Mul is needed.
  std::vector<const Value*> path;
  ChannelScales scales;

  std::size_t channels() const { return readers[0]->groups * readers[0]->group_inputs(); }
  bool has_channels_last() const { return readers[0]->kind == Layer::Kind::product; }
};

bool can_take_factors(const Node& node, const Site& site) {
  const std::size_t channels = site.channels();
  const bool has_channels_last =
      node.is("Gemm") || node.is("MatMul") || node.is("LayerNormalization");
  if ((!has_channels_last && !node.is("Conv")) || has_channels_last != site.has_channels_last() ||
      (node.input(2) && !has_own_constant(node, 2, channels))) {
    return false;
  }
  if (node.is("LayerNormalization")) {
    return node.get_int("axis", -1) == -1 && has_own_constant(node, 1, channels);
  }
  return why_not_a_layer(node).empty() && node.input(1)->only_user() &&
         layer_of(node).channels == channels;
}

/// Whether f(x * s) is f(x) * s, for a positive s for each channel.
bool commutes_with_factors(const Node& node, const Site& site) {
  if (node.is("Relu") || node.is("LeakyRelu")) return true;
  return !site.has_channels_last() &&
         (node.is("MaxPool") || node.is("AveragePool") || node.is("GlobalAveragePool"));
}

std::vector<const Value*> path_to_weights(const Site& site) {
  if (site.value->is_output() || site.value->uses().size() != site.readers.size()) return {};
  std::vector<const Value*> path{site.value};
  while (const Node* node = path.back()->producer()) {
    if (can_take_factors(*node, site)) return path;
    if (!commutes_with_factors(*node, site) || !node->input(0)->only_user()) break;
    path.push_back(node->input(0));
  }
  return {};
}

/// Whether a Mul on it breaks up no stretch of int8 operators, except a narrow one: a MobileNet's
/// shortcut, which has no Relu.
bool may_multiply(const Site& site, const Settings& settings) {
  if (site.readers[0]->is_dynamic) return true;
  const Node* node = site.value->producer();
  if (!settings.fuses_activations || !node) return false;
  if (!node->is("Add")) return node->is("Clip") || is_made_in_float(*site.value);
  return std::ranges::none_of(site.value->uses(), [](const ir::Use& use) {
    return moves_elements(*use.node) || use.node->is("Concat");
  });
}

std::vector<Site> find_sites(const std::vector<Layer>& layers, const Settings& settings) {
  std::map<std::uint32_t, Site> by_id;
  for (const Layer& layer : layers) {
    if (layer.is_weight_only || layer.is_nested() || !layer.weight->only_user()) continue;
    Site& site = by_id[layer.input->id()];
    site.value = layer.input;
    if (site.readers.empty() || site.has_channels_last() == (layer.kind == Layer::Kind::product))
      site.readers.push_back(&layer);
  }
  std::vector<Site> sites;
  for (auto& [id, site] : by_id) {
    site.path = path_to_weights(site);
    if (site.channels() > 1 && (!site.path.empty() || may_multiply(site, settings)))
      sites.push_back(std::move(site));
  }
  return sites;
}

void choose_scales(std::vector<Site>& sites, const Module& module,
                   std::span<const verification::Sample> samples, const Settings& settings) {
  constexpr double bytes_for_a_channel = 4096;
  std::vector<Watched> watched;
  watched.reserve(sites.size());
  for (const Site& site : sites)
    watched.push_back({site.value, bytes_for_a_channel * static_cast<double>(site.channels())});
  std::span<Site> left = sites;
  for (const auto& wave : waves_of(watched, module, samples.front().inputs())) {
    std::vector<ChannelStatistics> statistics;
    for (const Site& site : left.first(wave.size())) statistics.emplace_back(*site.readers[0]);
    watch(module, wave, samples, settings.threads,
          [&](std::size_t i, std::size_t sample, const Tensor& tensor) {
            statistics[i].add(tensor, sample, samples.size());
          });
    in_parallel(wave.size(), settings.threads, [&](std::size_t i) {
      left[i].scales = choose_channel_scales(statistics[i], left[i].readers, settings);
    });
    left = left.subspan(wave.size());
  }
}

class Scaler {
 public:
  explicit Scaler(Module& module) : module_(module), rewriter_(module) {}

  Value& twin(const Value& value) { return ir::Builder::twin(module_, value); }
  Node& twin(const Node& node) { return twin_of(module_, node); }

  /// Gives the Mul's result, or null if it needs none.
  const Value* apply(const Site& site) {
    Factors inverses = site.scales.divisors;
    for (float& each : inverses) each = 1 / each;
    for (const Layer* reader : site.readers)
      scale_inputs(twin(*reader->node), site.scales.divisors);
    if (site.path.empty()) return multiply(site, inverses);
    scale_outputs(*twin(*site.path.back()).producer(), inverses);
    for (const Value* value : site.path) {
      // Its numbers have changed, so it must not be compared by name with the original's.
      ir::Builder::set_name(*twin(*value).producer(), name_of(*value->producer()));
      rewriter_.rename(twin(*value), value->name() + "_equalized");
    }
    return nullptr;
  }

  void undo(Value& scaled) {
    const Node& multiply = *scaled.producer();
    const std::span<const float> factors = multiply.constant_input(1)->values<float>();
    for (const ir::Use& use : std::vector(scaled.uses())) {
      scale_inputs(*use.node, factors);
      rewriter_.set_input(*use.node, 0, multiply.input(0));
    }
  }

 private:
  /// `factor_at` takes the index of an element.
  void scale(Node& node, std::size_t input, const auto& factor_at) {
    const Tensor& before = *node.constant_input(input);
    Tensor after(ElementType::float32, before.shape());
    const float* from = before.values<float>().data();
    float* to = after.values<float>().data();
    for (std::size_t i = 0; i < before.size(); ++i) to[i] = from[i] * factor_at(i);
    const std::string name = node.input(input)->name();
    rewriter_.set_input(node, input, rewriter_.constant(node, std::move(after), name));
  }

  void scale_inputs(Node& node, std::span<const float> factors) {
    const Layer layer = layer_of(node);
    const std::size_t group_size = layer.channels / layer.groups * layer.depth;
    scale(node, 1, [&](std::size_t i) {
      if (layer.axis == 1) return factors[i / (layer.channels * layer.taps)];
      return factors[i / group_size * layer.group_inputs() + i % layer.depth / layer.taps];
    });
  }

  void scale_outputs(Node& node, const Factors& factors) {
    const bool in_rows = !node.is("LayerNormalization") && layer_of(node).axis == 0;
    const std::size_t run = in_rows ? layer_of(node).depth : 1;
    scale(node, 1, [&](std::size_t i) { return factors[i / run % factors.size()]; });
    if (node.input(2)) scale(node, 2, [&](std::size_t i) { return factors[i]; });
  }

  const Value* multiply(const Site& site, const Factors& factors) {
    Shape shape(site.readers[0]->weight->constant()->shape().size() - 1, 1);
    shape[0] = std::ssize(factors);
    Node& first = twin(*site.readers[0]->node);
    const std::string& name = site.value->name();
    Value* constant = rewriter_.constant(first, tensor_of(factors, shape), name + "_factors");
    Value* scaled = rewriter_.add(first, "Mul", {&twin(*site.value), constant});
    rewriter_.rename(*scaled, name + "_equalized");
    for (const Layer* reader : site.readers) rewriter_.set_input(twin(*reader->node), 0, scaled);
    return scaled;
  }

  Module& module_;
  ir::Rewriter rewriter_;
};

}  // namespace

Equalized equalize(const Module& module, const std::vector<Layer>& layers,
                   std::span<const verification::Sample> samples, const Settings& settings) {
  std::vector<Site> sites = find_sites(layers, settings);
  std::vector<verification::Sample> used;
  const std::size_t count = settings.mode == Mode::static_ranges
                                ? samples.size()
                                : std::min(samples.size(), most_dynamic_samples);
  used.reserve(count);
  for (std::size_t i = 0; i < count; ++i) used.push_back(samples[i * samples.size() / count]);
  choose_scales(sites, module, used, settings);

  Equalized result{module.clone()};
  Scaler scaler(result.module);
  for (const Site& site : sites) {
    if (site.scales.gain_db < least_gain_db) continue;
    log::detail(
        fmt::format("equalizing {} gains {:.1f} dB", site.value->name(), site.scales.gain_db));
    if (const Value* scaled = scaler.apply(site)) result.scaled.push_back(scaled);
  }
  for (const Layer& original : layers) {
    Layer& layer = result.layers.emplace_back(layer_of(twin_of(result.module, *original.node)));
    layer.shares_weight = original.shares_weight;
    layer.is_weight_only = original.is_weight_only;
    layer.is_dynamic = original.is_dynamic;
  }
  return result;
}

void drop_needless_factors(Module& clone, const Equalized& equalized) {
  Scaler scaler(clone);
  for (const Value* original : equalized.scaled) {
    Value& scaled = scaler.twin(*original);
    const auto is_float = [](const ir::Use& use) {
      return use.node->constant_input(1) &&
             (use.node->op().starts_with("Conv") || use.node->is("Gemm") || use.node->is("MatMul"));
    };
    if (std::ranges::all_of(scaled.uses(), is_float)) scaler.undo(scaled);
  }
}

}  // namespace ferry::passes::quantization
