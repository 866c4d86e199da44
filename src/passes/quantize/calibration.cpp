#include "passes/quantize/calibration.h"

#include <cmath>
#include <map>

#include "base/error.h"
#include "compare/runner.h"
#include "data/interface.h"
#include "ir/builder.h"
#include "os/progress.h"
#include "passes/common/parallel.h"
#include "passes/common/patches.h"

namespace ferry::passes::quantization {
namespace {

using verification::Sample;

/// A model whose statistics and activations take more goes through the samples several times.
constexpr double most_bytes = 768 << 20;
/// The patches that are tried for saturation.
constexpr std::size_t kept_patches = 256;

/// A value to watch, and the layers that read it.
struct Tap {
  const Value* value = nullptr;
  std::vector<const Layer*> layers;
};

bool needs_covariance(const Layer& layer, const Settings& settings) {
  return settings.compensates && !layer.shares_weight;
}

/// What has been seen of one tap.
class Observer {
 public:
  Observer(const Tap& tap, const Settings& settings, const Multiplier& multiplier)
      : value_(*tap.value), settings_(settings), multiplier_(multiplier) {
    for (const Layer* layer : tap.layers) {
      Reader& reader =
          readers_.emplace_back(Reader{layer, Matrix(0, layer->groups * layer->depth)});
      if (needs_covariance(*layer, settings)) reader.covariance.emplace(*layer);
    }
  }

  /// Takes in sample number `index` of `count`. False if it holds NaN.
  bool add(const Tensor& tensor, std::size_t index, std::size_t count) {
    const Range range = histogram_.add(tensor.values<float>());
    if (std::isnan(range.low) || std::isnan(range.high)) return false;
    if (std::isinf(range.magnitude())) return true;
    const auto share_of = [&](std::size_t total) {
      return (index + 1) * total / count - index * total / count;
    };
    for (Reader& reader : readers_) {
      const Layer& layer = *reader.layer;
      const auto seed = static_cast<unsigned>(index);
      reader.patches.append(sample_patches(layer, tensor, share_of(kept_patches), seed));
      reader.grids.resize(reader.patches.rows(), grid_over(range, false));
      if (!reader.covariance) continue;
      const std::size_t most = share_of(Covariance::enough_patches(layer));
      reader.covariance->add(sample_patches(layer, tensor, most, seed), multiplier_);
    }
    return true;
  }

  /// The entries are in `result` already, so observers may finish at once.
  void finish(Calibration& result) {
    Calibration::Activation& activation = result.activations.at(&value_);
    activation.range = histogram_.range();
    std::optional<float> input_scale;
    if (settings_.mode == Mode::static_ranges && std::isfinite(activation.range.magnitude())) {
      activation.grid = choose_quant_params(value_, histogram_, settings_);
      input_scale = activation.grid.scale;
    }
    for (Reader& reader : readers_) {
      const Layer& layer = *reader.layer;
      auto& [rounded, saturates] = result.weights.at(layer.node);
      rounded = round_to_nearest(layer, settings_.largest_weight, input_scale);
      if (reader.covariance) {
        reader.covariance->finish(multiplier_);
        compensate(rounded, layer, settings_.largest_weight, *reader.covariance, multiplier_);
        reader.covariance.reset();
      }
      if (input_scale) std::ranges::fill(reader.grids, activation.grid);
      saturates = find_saturation(layer, rounded.values, reader.patches, reader.grids);
    }
  }

 private:
  struct Reader {
    const Layer* layer;
    Matrix patches;
    std::vector<QuantParams> grids;  // For each patch, as dynamic quantization would choose it.
    std::optional<Covariance> covariance;
  };

  const Value& value_;
  const Settings& settings_;
  const Multiplier& multiplier_;
  Histogram histogram_;
  std::vector<Reader> readers_;
};

bool has_nan(const Tensor& tensor) {
  return tensor.type() == ElementType::float32 &&
         std::ranges::any_of(tensor.values<float>(), [](float x) { return std::isnan(x); });
}

[[noreturn]] void refuse_nan(const Module& module, const Sample& sample) {
  const Tensors inputs = sample.inputs();
  for (const auto& [name, tensor] : inputs) {
    if (has_nan(tensor)) refuse("{}: input \"{}\" holds NaN; leave it out", sample.title, name);
  }
  const Module sized = verification::with_shapes(module, verification::shapes_of(inputs));
  std::vector<const Value*> values;
  for (const Node* node : sized.graph().nodes()) {
    std::ranges::copy_if(node->outputs(), std::back_inserter(values), [](const Value* value) {
      return value && value->type() == ElementType::float32;
    });
  }
  verification::visit_values(sized, values, inputs, [&](const Value& value, const Tensor& tensor) {
    if (!has_nan(tensor)) return;
    refuse("{} gives NaN on {}, and int8 has no NaN; fix the model, or leave that sample out",
           describe(*value.producer()), sample.title);
  });
  refuse("an activation holds NaN on {}, and int8 has no NaN", sample.title);
}

/// Cuts the taps into runs that each fit in memory.
std::vector<std::vector<Tap>> waves_of(const std::map<std::uint32_t, Tap>& taps,
                                       const Module& module, const Tensors& inputs,
                                       const Settings& settings) {
  Module sized = verification::with_shapes(module, verification::shapes_of(inputs));
  std::vector<std::vector<Tap>> waves;
  double bytes = 0;
  for (const auto& [id, tap] : taps) {
    constexpr std::int64_t size_if_unknown = 1 << 20;
    const auto& shape = ir::Builder::twin(sized, *tap.value).shape();
    const auto size = (shape ? product(*shape).number() : std::nullopt).value_or(size_if_unknown);
    double cost = 2.0 * sizeof(float) * static_cast<double>(size) + (1 << 19);
    for (const Layer* layer : tap.layers) {
      cost += static_cast<double>(
          kept_patches * layer->groups * layer->depth * sizeof(float) +
          (needs_covariance(*layer, settings) ? Covariance::bytes_for(*layer) : 0));
    }
    if (waves.empty() || bytes + cost > most_bytes) {
      waves.emplace_back();
      bytes = 0;
    }
    bytes += cost;
    waves.back().push_back(tap);
  }
  return waves;
}

void observe(const Module& module, const std::vector<Tap>& wave, std::span<const Sample> samples,
             const Settings& settings, Calibration& result) {
  const Multiplier multiplier;
  std::vector<const Value*> values;
  std::vector<Observer> observers;
  for (const Tap& tap : wave) {
    values.push_back(tap.value);
    observers.emplace_back(tap, settings, multiplier);
    result.activations[tap.value];
  }
  const analysis::Session session(module, values, settings.threads);
  Progress progress("samples");
  for (std::size_t s = 0; s < samples.size(); ++s) {
    progress.update(s, samples.size());
    const std::vector<Tensor> tensors = session.run(samples[s].inputs());
    std::vector<char> is_sound(wave.size());
    in_parallel(wave.size(), settings.threads, [&](std::size_t i) {
      is_sound[i] = static_cast<char>(observers[i].add(tensors[i], s, samples.size()));
    });
    if (std::ranges::count(is_sound, 0) > 0) refuse_nan(module, samples[s]);
  }
  in_parallel(wave.size(), settings.threads, [&](std::size_t i) { observers[i].finish(result); });
}

}  // namespace

Calibration calibrate(const Module& module, const std::vector<Layer>& layers,
                      const std::vector<const Value*>& watched, std::span<const Sample> samples,
                      const Settings& settings) {
  Calibration result;
  std::map<std::uint32_t, Tap> taps;  // By id, which is about the order in which they are made.
  for (const Value* value : watched) taps[value->id()].value = value;
  for (const Layer& layer : layers) {
    auto& [rounded, saturates] = result.weights[layer.node];
    if (layer.kind == Layer::Kind::table || layer.is_nested()) {
      rounded = round_to_nearest(layer, settings.largest_weight, std::nullopt);
      saturates = find_saturation(layer, rounded.values, Matrix(0, 1), {});
    } else {
      taps[layer.input->id()].value = layer.input;
      taps[layer.input->id()].layers.push_back(&layer);
    }
  }
  for (const std::vector<Tap>& wave : waves_of(taps, module, samples.front().inputs(), settings)) {
    observe(module, wave, samples, settings, result);
  }
  return result;
}

}  // namespace ferry::passes::quantization
