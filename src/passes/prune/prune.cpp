#include "passes/prune/prune.h"

#include <algorithm>
#include <cmath>

#include "analysis/shapes.h"
#include "base/error.h"
#include "base/text.h"
#include "ir/onnx/io.h"
#include "ir/rewriter.h"
#include "os/cpus.h"
#include "passes/common/layer.h"
#include "passes/prune/refit.h"
#include "passes/prune/stop.h"
#include "passes/simplify/simplify.h"

namespace ferry::passes {
namespace {

using namespace pruning;
using verification::Sample;

constexpr int most_curve_points = 20;

enum class Measure { time, flops };

Measure measure_of(const PruneOptions& options) {
  if (options.measure == "time") return Measure::time;
  if (options.measure == "flops") return Measure::flops;
  refuse("there is no measure \"{}\"; there are time and flops", options.measure);
}

/// `module` must have its shapes inferred.
OrDeclined<Channels> channels_to_prune(const Module& module) {
  refuse_pruning_if_quantized(module);
  Channels channels = find_channels(module);
  if (!channels.bundles.empty()) return channels;
  if (channels.origins.empty()) {
    return Declined{
        fmt::format("has nothing to prune: it has no Conv, ConvTranspose, Gemm or MatMul with "
                    "constant float32 weights in its {}",
                    counted(module.graph().nodes().size(), "node"))};
  }
  const Channels::Origin& first = channels.origins.front();
  return Declined{fmt::format(
      "has nothing to prune: it has {}, and none can lose channels; \"{}\" cannot because {}",
      counted(channels.origins.size(), "layer"), name_of(*first.layer), first.obstacle)};
}

/// The trials that weigh the layers get samples of their own, if there are enough. On those that
/// the statistics came from, a wide layer would seem to lose nothing.
struct Samples {
  explicit Samples(std::span<const Sample> all) {
    constexpr std::size_t most_for_trials = 12;
    const std::size_t count = std::min(most_for_trials, all.size() / 4);
    for (std::size_t i = 0; i < all.size(); ++i) {
      const bool is_for_trials = (i + 1) * count / all.size() > i * count / all.size();
      (is_for_trials ? for_trials : for_statistics).push_back(all[i]);
    }
    if (for_trials.empty()) for_trials = for_statistics;
  }

  std::vector<Sample> for_statistics, for_trials;
};

std::uint64_t parameters_of(const Module& module) {
  std::uint64_t count = 0;
  for (const Value* value : module.graph().initializers()) {
    if (value->constant() && value->type() == ElementType::float32)
      count += value->constant()->size();
  }
  return count;
}

std::vector<PruneReport::Layer> layers_of(const Channels& channels, const Removed& removed) {
  std::vector<PruneReport::Layer> layers;
  for (const auto& [layer, obstacle] : channels.origins) {
    const Units& units = channels.tracks.at(layer->output()).units;
    layers.push_back({name_of(*layer), units.size(), places_kept(units, removed).size(), obstacle});
  }
  return layers;
}

std::string shortfall(const PruneOptions& options, double most) {
  return fmt::format("a speed-up of {:g} is out of reach: the deepest cut gives {:.2f} {}",
                     options.speedup, most,
                     measure_of(options) == Measure::flops ? "in arithmetic" : "on this machine");
}

Stop find_stop(const PruningPlan& plan, const CostMeter& meter, double speedup,
               const CostMeter::Reading& deepest) {
  const Choose choose = [&](double share) { return plan.choose(share); };
  const Stop last = {choose(INFINITY), deepest};
  if (meter.is_exact()) {
    return stop_by_counting(speedup, last, choose, [&](const Choice& choice) {
      return meter.measure(choice.removed, speedup).speedup;
    });
  }
  return stop_by_timing(speedup, last, choose,
                        [&](const Choice& choice) { return meter.time(choice.removed); });
}

OrDeclined<Pruned> prune_module(const Module& module, const verification::Judge& judge,
                                const PruneOptions& options) {
  const OrDeclined<Channels> found = channels_to_prune(module);
  if (!found) return found.declined();
  if (judge.is_generated()) return Declined{pruning_needs_data};
  const Channels& channels = *found;
  const int threads = options.threads > 0 ? options.threads : default_threads();
  const verification::Engine engine = {options.provider, options.threads};
  const Tensors inputs = typical_inputs(judge);
  const CostMeter meter(module, channels, inputs, engine, measure_of(options) == Measure::flops);
  const CostMeter::Reading deepest = meter.measure(deepest_cut(channels), options.speedup);
  if (deepest.speedup < options.speedup && !options.force) {
    const auto fixed = std::ranges::count_if(
        channels.origins, [](const Channels::Origin& origin) { return !origin.obstacle.empty(); });
    return Declined{fmt::format(
        "{}, with {} of its {} down to as little as a quarter of their channels; ask for less",
        shortfall(options, deepest.speedup), std::ssize(channels.origins) - fixed,
        counted(channels.origins.size(), "layer"))};
  }
  const Samples samples(judge.calibration());
  const Statistics statistics(module, channels, samples.for_statistics, threads);
  const PruningPlan plan(module, channels, statistics, meter, samples.for_trials, threads);
  const Stop stop = find_stop(plan, meter, options.speedup, deepest);

  Pruned result = {.report = {.measure = options.measure, .speedup_wanted = options.speedup}};
  PruneReport& report = result.report;
  const double flops_before = meter.flops(Removed(channels.unit_count));
  const auto add_point = [&](const Stop& at) {
    const Removed& removed = at.choice.removed;
    result.module = statistics.cut_and_compensate(removed);
    refit(result.module, module, channels, removed, judge.calibration(), threads);
    report.curve.push_back({at.reading.speedup, meter.flops(removed) / flops_before,
                            parameters_of(result.module),
                            judge.judge(verification::open_runner(result.module, engine))});
  };
  // The points on the way are at about even steps of speed.
  double last = 0;
  for (int point = 1; point < options.curve_points && stop.reading.speedup > 1; ++point) {
    const double speedup = 1 + (stop.reading.speedup - 1) * point / options.curve_points;
    const Choice choice =
        plan.choose(stop.choice.saving * (1 - 1 / speedup) / (1 - 1 / stop.reading.speedup));
    if (choice.saving <= last || choice.saving >= stop.choice.saving) continue;
    last = choice.saving;
    add_point({choice, meter.measure(choice.removed, speedup)});
  }
  add_point(stop);
  if (edits_computed_sizes(channels)) {
    result.module = simplify(std::move(result.module), "once pruned",
                             {.samples = {inputs}, .threads = options.threads}, Purpose::to_work_on)
                        .module;
  }

  report.speedup = stop.reading.speedup;
  for (const Sample& sample : judge.calibration()) report.calibration_samples += sample.rows;
  report.layers = layers_of(channels, stop.choice.removed);
  report.parameters_before = parameters_of(module);
  report.parameters_after = parameters_of(result.module);
  report.bytes_before = ir::serialized_size(module);
  report.bytes_after = ir::serialized_size(result.module);
  report.accuracy = report.curve.back().accuracy;
  report.timing = stop.reading.timing ? *stop.reading.timing : meter.time(stop.choice.removed);
  if (!report.accuracy.is_within_budget) {
    report.objections.push_back("it is past the budget: " + report.accuracy.reason);
  }
  if (report.speedup < options.speedup)
    report.objections.push_back(shortfall(options, report.speedup));
  if (!meter.is_exact() && report.speedup > 1.15 * options.speedup) {
    report.warnings.push_back(fmt::format(
        "the cut goes to {:.2f}x, since no lighter one reached {:g}x in every timing; if this "
        "machine was busy, try again when it is idle, or use --measure flops",
        report.speedup, options.speedup));
  }
  return result;
}

Module with_inferred_shapes(const Module& module) {
  Module copy = module.clone();
  analysis::infer_shapes(copy);
  return copy;
}

}  // namespace

void check_options(const PruneOptions& options) {
  if (!(options.speedup > 1 && std::isfinite(options.speedup))) {
    refuse("the speed-up is {:g}, expected a factor above 1, such as 1.2", options.speedup);
  }
  measure_of(options);
  if (options.curve_points < 1 || options.curve_points > most_curve_points) {
    refuse("the curve has {} points, expected 1 to {}", options.curve_points, most_curve_points);
  }
}

void refuse_pruning_if_quantized(const Module& module) {
  if (const Node* node = find_quantized_node(module)) {
    refuse("is quantized: it has {}; prune the float model, and then quantize the result",
           describe(*node));
  }
}

std::optional<Declined> why_not_prune(const Module& simplified) {
  const Module module = with_inferred_shapes(simplified);
  const OrDeclined<Channels> channels = channels_to_prune(module);
  return channels ? std::nullopt : std::optional(channels.declined());
}

OrDeclined<Pruned> prune(const Module& simplified, const verification::Judge& judge,
                         const PruneOptions& options, const std::string& name) {
  check_options(options);
  return about(name,
               [&] { return prune_module(with_inferred_shapes(simplified), judge, options); });
}

}  // namespace ferry::passes
