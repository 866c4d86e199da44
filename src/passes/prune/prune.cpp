#include "passes/prune/prune.h"

#include <algorithm>
#include <cmath>

#include "accuracy/stored_recipe.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "base/text.h"
#include "graph/onnx/io.h"
#include "graph/rewriter.h"
#include "os/cpus.h"
#include "passes/common/layer.h"
#include "passes/common/model_output.h"
#include "passes/prune/refit.h"
#include "passes/prune/stop.h"
#include "passes/simplify/simplify.h"

namespace ferry::passes {
namespace {

using namespace pruning;
using verification::Sample;

constexpr int most_curve_points = 20;

void refuse_if_quantized(const Module& module) {
  if (const Node* node = find_quantized_node(module)) {
    refuse("is quantized: it has {}; prune the float model, and then quantize the result",
           describe(*node));
  }
}

/// `module` must have its shapes inferred.
Channels channels_to_prune(const Module& module) {
  refuse_if_quantized(module);
  Channels channels = find_channels(module);
  if (!channels.bundles.empty()) return channels;
  if (channels.origins.empty()) {
    decline(
        "has nothing to prune: it has no Conv, ConvTranspose, Gemm or MatMul with "
        "constant float32 weights in its {}",
        counted(module.graph().nodes().size(), "node"));
  }
  const Channels::Origin& first = channels.origins.front();
  decline("has nothing to prune: it has {}, and none can lose channels; \"{}\" cannot because {}",
          counted(channels.origins.size(), "layer"), name_of(*first.layer), first.obstacle);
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
                     options.measure == "flops" ? "in arithmetic" : "on this machine");
}

Stop find_stop(const Plan& plan, const CostMeter& meter, double speedup,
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

Pruned prune_module(const Module& module, const verification::Judge& judge,
                    const PruneOptions& options) {
  const Channels channels = channels_to_prune(module);
  if (judge.is_generated()) {
    throw Declined("pruning needs real inputs to choose its channels; give some with --data");
  }
  const int threads = options.threads > 0 ? options.threads : default_threads();
  const verification::Engine engine = {options.provider, options.threads};
  const Tensors inputs = typical_inputs(judge);
  const CostMeter meter(module, channels, inputs, engine, options.measure == "flops");
  const CostMeter::Reading deepest = meter.measure(deepest_cut(channels), options.speedup);
  if (deepest.speedup < options.speedup && !options.force) {
    const auto fixed = std::ranges::count_if(
        channels.origins, [](const Channels::Origin& origin) { return !origin.obstacle.empty(); });
    decline("{}, with {} of its {} down to as little as a quarter of their channels; ask for less",
            shortfall(options, deepest.speedup), std::ssize(channels.origins) - fixed,
            counted(channels.origins.size(), "layer"));
  }

  const Samples samples(judge.calibration());
  const Statistics statistics(module, channels, samples.for_statistics, threads);
  const Plan plan(module, channels, statistics, meter, samples.for_trials, threads);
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
  report.bytes_before = graph::serialized_size(module);
  report.bytes_after = graph::serialized_size(result.module);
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
  graph::infer_shapes(copy);
  return copy;
}

}  // namespace

void check_options(const PruneOptions& options) {
  if (!(options.speedup > 1 && std::isfinite(options.speedup))) {
    refuse("the speed-up is {:g}, expected a factor above 1, such as 1.2", options.speedup);
  }
  if (options.measure != "time" && options.measure != "flops") {
    refuse("there is no measure \"{}\"; there are time and flops", options.measure);
  }
  if (options.curve_points < 1 || options.curve_points > most_curve_points) {
    refuse("the curve has {} points, expected 1 to {}", options.curve_points, most_curve_points);
  }
}

Pruned prune(const Module& simplified, const verification::Judge& judge,
             const PruneOptions& options, const std::string& name) {
  check_options(options);
  return about(name,
               [&] { return prune_module(with_inferred_shapes(simplified), judge, options); });
}

}  // namespace ferry::passes

namespace ferry {

PruneReport prune(const std::filesystem::path& input, const std::filesystem::path& output,
                  const PruneOptions& options) {
  // What is wrong with the options or the model is said before any long work.
  passes::check_options(options);
  loaded_provider(options.provider);
  const std::string name = input.string();
  graph::Module original = graph::read_onnx(input);
  const passes::ModelOutput destination(output, input, original, passes::ModelOutput::Step::lossy,
                                        passes::writer_for(options.accuracy));
  about(name, [&] { passes::refuse_if_quantized(original); });
  passes::Simplified simplified = passes::simplify(
      std::move(original), name, {.shapes = options.shapes, .threads = options.threads});
  about(name, [&] { passes::channels_to_prune(passes::with_inferred_shapes(simplified.module)); });

  verification::store_recipe(simplified.module, name,
                             verification::recipe_options_of(options.accuracy));
  const verification::Judge judge(simplified.module, options.accuracy, options.threads, name);
  passes::require_evidence(judge, options.force, name);
  auto [module, report] = passes::prune(simplified.module, judge, options, name);
  report.bytes_before = simplified.report.before.bytes;
  std::ranges::copy(simplified.report.warnings, std::back_inserter(report.warnings));
  std::ranges::copy(judge.warnings(), std::back_inserter(report.warnings));
  report.is_written = report.objections.empty() || options.force;
  if (report.is_written) report.bytes_after = destination.write(module);
  return std::move(report);
}

}  // namespace ferry
