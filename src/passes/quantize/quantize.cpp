#include "passes/quantize/quantize.h"

#include "base/error.h"
#include "data/interface.h"
#include "ir/onnx/io.h"
#include "passes/quantize/embeddings.h"
#include "passes/quantize/equalize.h"
#include "passes/quantize/operators.h"
#include "passes/quantize/search.h"
#include "passes/quantize/write.h"
#include "passes/simplify/simplify.h"

namespace ferry::passes {
namespace {

using namespace quantization;

/// A copy at an opset that has the operators needed, with its shapes inferred and all values named.
Module prepared(const Module& simplified, const verification::Judge& judge,
                const Settings& settings) {
  Module module = simplified.clone();
  const int opset = settings.mode == Mode::static_ranges ? 13 : 11;
  if (module.opset() < opset) {
    const SimplifyOptions options = {.opset = opset,
                                     .samples = {judge.calibration().front().inputs()},
                                     .threads = settings.threads};
    module = simplify(std::move(module), fmt::format("int8 needs opset {}", opset), options,
                      Purpose::to_work_on)
                 .module;
  }
  if (!settings.is_symmetric()) unfuse_embeddings(module);
  return verification::with_named_values(module);
}

Declined without_layers(const QuantizeReport& report) {
  if (report.float_layers.empty())
    return {
        "has nothing to quantize: no convolution, matrix product or recurrent layer with constant "
        "weights"};
  const QuantizeReport::FloatLayer& first = report.float_layers.front();
  return {fmt::format("none of its layers can be quantized; \"{}\" stays float: {}", first.layer,
                      first.reason)};
}

std::vector<const Value*> values_to_watch(const Module& module, const std::vector<Layer>& layers,
                                          const Settings& settings) {
  std::vector<const Value*> values = wholes_and_parts(module);
  if (settings.mode == Mode::static_ranges) {
    std::ranges::copy(quantizable_values(module, layers, settings), std::back_inserter(values));
  }
  return values;
}

QuantizeReport::Saturation count_saturation(const std::vector<Layer>& layers,
                                            const Placement& placement,
                                            const Calibration& calibration) {
  QuantizeReport::Saturation count;
  for (const Layer& layer : layers) {
    // ONNX Runtime runs a convolution in float unless its result is quantized.
    if (layer.node->is("Conv") && !layer.is_dynamic &&
        !placement.quantized.contains(&result_of(*layer.node)))
      continue;
    const Saturates saturates = calibration.weights.at(layer.node).saturates;
    if (layer.shares_weight || saturates == Saturates::never) continue;
    ++count.possible;
    if (saturates == Saturates::on_samples) ++count.seen;
  }
  return count;
}

OrDeclined<Quantized> quantize_with(const Module& original, const verification::Judge& judge,
                                    const QuantizeOptions& options, const Settings& settings) {
  const bool is_static = settings.mode == Mode::static_ranges;
  QuantizeReport report = {.mode = is_static ? "static" : "dynamic",
                           .target = options.target,
                           .ranges = is_static ? options.ranges : "",
                           .rounding = settings.compensates ? "compensated" : "nearest",
                           .weight_bits = settings.reduces_range ? 7 : 8,
                           .bytes_before = ir::serialized_size(original)};
  const std::vector<Layer> found =
      find_layers(original, settings, options.keep_float, report.float_layers);
  if (found.empty()) return without_layers(report);

  const Equalized equalized = equalize(original, found, judge.calibration(), settings);
  const Module& module = equalized.module;
  std::vector<Layer> layers = equalized.layers;
  const Calibration calibration = calibrate(
      module, layers, values_to_watch(module, layers, settings), judge.calibration(), settings);
  if (!judge.is_generated()) {
    for (const auto& sample : judge.calibration()) report.calibration_samples += sample.rows;
  }
  const Mixed mixed = find_mixed(module, calibration);
  report.mixed_tensors = mixed.names;
  std::erase_if(layers, [&](const Layer& layer) {
    if (layer.is_weight_only || !mixed.values.contains(layer.input)) return false;
    report.float_layers.push_back({name_of(*layer.node), "no one scale suits its input"});
    return true;
  });
  if (settings.rounds_every_result) {
    std::erase_if(layers, [&, exposed = find_exposed(module)](const Layer& layer) {
      const Value* result = &result_of(*layer.node);
      if (layer.is_weight_only || (!exposed.contains(result) && !mixed.values.contains(result)))
        return false;
      report.float_layers.push_back({name_of(*layer.node), "its result must stay float"});
      return true;
    });
  }
  if (layers.empty()) return without_layers(report);

  const auto placement_of = [&](const std::vector<Layer>& chosen) {
    return place(module, chosen, mixed.values, settings);
  };
  const auto write = [&](const std::vector<Layer>& chosen) {
    Module written = write_int8(module, chosen, placement_of(chosen), calibration, settings);
    drop_needless_factors(written, equalized);
    return written;
  };
  // A transformer's layers are much alike, and slow to try one by one.
  Candidate best = choose_precisions(
      {.layers = layers,
       .cycles = estimate_cycles(module, layers, judge.calibration().front().inputs()),
       .write = write,
       .judge = judge,
       .engine = {options.provider, options.threads},
       .spares_bad_bargains = is_static});
  std::ranges::move(best.float_layers, std::back_inserter(report.float_layers));
  report.int8_layers = best.int8_layers.size();
  report.bytes_after = ir::serialized_size(best.module);
  report.accuracy = std::move(best.accuracy);
  report.saturation =
      count_saturation(best.int8_layers, placement_of(best.int8_layers), calibration);
  return Quantized{std::move(best.module), std::move(report)};
}

}  // namespace

OrDeclined<Quantized> quantize(const Module& simplified, const verification::Judge& judge,
                               const QuantizeOptions& options, const std::string& name) {
  Settings settings = settings_of(options);
  return about(name, [&] {
    refuse_if_quantized(simplified);
    if (settings.mode == Mode::automatic) {
      settings.mode = suitable_mode(simplified, judge.calibration().front().inputs());
    }
    if (judge.is_generated()) {
      if (settings.mode == Mode::static_ranges) {
        refuse("static quantization needs real inputs to find its ranges; give some with --data");
      }
      settings.compensates = false;  // Random inputs say nothing of real ones.
    }
    return quantize_with(prepared(simplified, judge, settings), judge, options, settings);
  });
}

}  // namespace ferry::passes
