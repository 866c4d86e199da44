#include "passes/quantize/calibration.h"

#include <cmath>
#include <map>
#include <mutex>

#include "base/error.h"
#include "compare/runner.h"
#include "data/interface.h"
#include "os/progress.h"
#include "passes/common/parallel.h"
#include "passes/common/patches.h"
#include "passes/quantize/waves.h"

namespace ferry::passes::quantization {
namespace {

using verification::Sample;

/// The patches that are tried for saturation.
constexpr std::size_t kept_patches = 256;

/// A value to watch, and the layers that read it.
struct Tap {
  const Value* value = nullptr;
  std::vector<const Layer*> layers;
};

bool has_patches(const Layer& layer) {
  return layer.kind == Layer::Kind::convolution || layer.kind == Layer::Kind::product;
}

bool needs_covariance(const Layer& layer, const Settings& settings) {
  return settings.compensates && !layer.shares_weight && has_patches(layer);
}

double statistics_bytes(const Tap& tap, const Settings& settings) {
  std::size_t bytes = 1 << 19;  // The histogram.
  for (const Layer* layer : tap.layers) {
    bytes += kept_patches * layer->groups * layer->depth * sizeof(float) +
             (needs_covariance(*layer, settings) ? Covariance::bytes_for(*layer) : 0);
  }
  return static_cast<double>(bytes);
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
    for (Reader& reader : readers_) {
      const Layer& layer = *reader.layer;
      if (!has_patches(layer)) continue;
      const auto seed = static_cast<unsigned>(index);
      reader.patches.append(
          sample_patches(layer, tensor, share_of(kept_patches, index, count), seed));
      reader.grids.resize(reader.patches.rows(), grid_over(range, false));
      if (!reader.covariance) continue;
      const std::size_t most = share_of(Covariance::enough_patches(layer), index, count);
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
      const bool is_static = input_scale && !layer.is_dynamic;
      rounded = round_to_nearest(layer, limit_for(layer, settings_),
                                 is_static ? input_scale : std::nullopt);
      if (reader.covariance) {
        reader.covariance->finish(multiplier_);
        compensate(rounded, layer, limit_for(layer, settings_), *reader.covariance, multiplier_);
        reader.covariance.reset();
      }
      if (is_static) std::ranges::fill(reader.grids, activation.grid);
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

using Taps =
    std::map<std::uint32_t, Tap>;  // By id, which is about the order in which they are made.

void observe(const Module& module, const std::vector<const Value*>& wave, const Taps& taps,
             std::span<const Sample> samples, const Settings& settings, Calibration& result) {
  const Multiplier multiplier;
  std::vector<Observer> observers;
  for (const Value* value : wave) {
    observers.emplace_back(taps.at(value->id()), settings, multiplier);
    result.activations[value];
  }
  watch(module, wave, samples, settings.threads,
        [&](std::size_t i, std::size_t sample, const Tensor& tensor) {
          if (!observers[i].add(tensor, sample, samples.size()))
            refuse_nan(module, samples[sample]);
        });
  Progress progress("tensors rounded");
  std::mutex mutex;
  std::size_t done = 0;
  in_parallel(wave.size(), settings.threads, [&](std::size_t i) {
    observers[i].finish(result);
    const std::lock_guard lock(mutex);
    progress.update(++done, wave.size());
  });
}

}  // namespace

Calibration calibrate(const Module& module, const std::vector<Layer>& layers,
                      const std::vector<const Value*>& watched, std::span<const Sample> samples,
                      const Settings& settings) {
  Calibration result;
  Taps taps;
  for (const Value* value : watched) taps[value->id()].value = value;
  for (const Layer& layer : layers) {
    auto& [rounded, saturates] = result.weights[layer.node];
    if ((layer.is_weight_only && !has_patches(layer)) || layer.is_nested()) {
      rounded = round_to_nearest(layer, limit_for(layer, settings));
      saturates = find_saturation(layer, rounded.values, Matrix(0, 1), {});
    } else {
      taps[layer.input->id()].value = layer.input;
      taps[layer.input->id()].layers.push_back(&layer);
    }
  }
  std::vector<Watched> all;
  for (const auto& [id, tap] : taps) all.push_back({tap.value, statistics_bytes(tap, settings)});
  for (const auto& wave : waves_of(all, module, samples.front().inputs()))
    observe(module, wave, taps, samples, settings, result);
  return result;
}

}  // namespace ferry::passes::quantization
