#include "passes/prune/cost.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <set>

#include "backends/ort/providers.h"
#include "base/error.h"
#include "base/log.h"
#include "bench/generated_inputs.h"
#include "bench/timing.h"
#include "data/interface.h"
#include "ir/rewriter.h"
#include "ir/tensors.h"
#include "os/progress.h"
#include "passes/common/layer.h"
#include "passes/prune/replay.h"

namespace ferry::passes::pruning {
namespace {

/// A bundle is timed whole and at this many of its cuts. The rest are interpolated.
constexpr std::size_t timed_cuts = 3;
constexpr int rounds = 7;
constexpr double seconds_per_timing = 2;

Module sized_for(const Module& module, const Tensors& inputs) {
  Module sized = verification::with_shapes(module, verification::shapes_of(inputs));
  ir::Rewriter rewriter(sized);
  for (const Node* node : sized.graph().nodes()) {
    Value* value = node->is_erased() ? nullptr : node->output();
    if (!value || value->constant() || value->is_output() || !value->shape()) continue;
    const std::optional<ir::Ints> numbers = value->integers();
    const std::optional<Shape> shape = to_numbers(*value->shape());
    if (!numbers || !shape) continue;
    if (const auto tensor = ir::from_integers(*value->type(), *shape, *numbers)) {
      rewriter.replace_with_constant(*value, *tensor);
    }
  }
  return sized;
}

/// Counts only convolutions and GEMMs.
double flops_of(const Module& module) {
  double products = 0;
  for (const Node* node : module.graph().nodes()) {
    const auto length = [&](std::size_t input, std::int64_t axis) {
      return static_cast<double>(node->input(input)->dim(axis).number().value_or(1));
    };
    if (node->is("Conv") || node->is("ConvTranspose")) {
      const Value& each = node->is("Conv") ? *node->output() : *node->input(0);
      products += known_size(each) * known_size(*node->input(1)) / std::max(1.0, length(1, 0));
    } else if (node->is("Gemm") || node->is("MatMul")) {
      products += known_size(*node->output()) * length(0, node->get_int("transA", 0) != 0 ? 0 : -1);
    }
  }
  return 2 * products;
}

/// Not zeros, which a kernel may skip.
Tensors noise_for(const Module& part) {
  InputShapes shapes;
  for (const Value* input : part.graph().required_inputs()) {
    const auto shape = input->shape() ? to_numbers(*input->shape()) : std::nullopt;
    if (!shape || !input->type()) fail("the size of one of its inputs depends on the data");
    shapes[input->name()] = *shape;
  }
  return generate_inputs(header_of(part, "a part"), shapes, Integers::zeros);
}

/// The minimum of several interleaved runs of each. On one thread and by the CPU's own clock,
/// other work on the machine hardly shows.
std::vector<double> least_times(const std::vector<std::function<void()>>& runs, bool by_cpu_clock) {
  std::vector<double> times(runs.size(), INFINITY);
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t i = 0; i < runs.size(); ++i) {
      const std::clock_t start = std::clock();
      const double wall = milliseconds_of(runs[i]);
      const double busy = 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
      times[i] = std::min({times[i], wall, by_cpu_clock && busy > 0 ? busy : wall});
    }
  }
  return times;
}

}  // namespace

CostMeter::CostMeter(const Module& module, const Channels& channels, const Tensors& inputs,
                     verification::Engine engine, bool counts_arithmetic)
    : module_(module),
      channels_(channels),
      inputs_(inputs),
      engine_(std::move(engine)),
      counts_arithmetic_(counts_arithmetic),
      sized_(sized_for(module, inputs)) {}

double CostMeter::flops(const Removed& removed) const {
  return flops_of(cut(sized_.clone(), channels_, removed));
}

Timing CostMeter::time(const Removed& removed) const {
  return time_both(module_, cut(module_.clone(), channels_, removed), inputs_, engine_,
                   seconds_per_timing);
}

CostMeter::Reading CostMeter::measure(const Removed& removed, double speedup) const {
  if (counts_arithmetic_) return {flops_of(sized_) / flops(removed)};
  const Timing timing = time_against(speedup, [&] { return time(removed); });
  return {timing.speedup(), timing};
}

// The bundle's nodes alone, since a saving of a hundredth cannot be told in the whole model's time.
Module CostMeter::part_without(const ChannelGroup& bundle, std::size_t count) const {
  Removed removed(channels_.unit_count);
  for (std::size_t i = 0; i < count; ++i) removed[bundle.units[i]] = true;
  Module whole = cut(sized_.clone(), channels_, removed);
  std::set<const Node*> members;
  for (const Node* node : bundle.nodes) members.insert(twin_of(*node, whole));
  members.erase(nullptr);
  const auto is_outside = [&](const ir::Use& use) { return !members.contains(use.node); };
  std::vector<const Value*> inputs, outputs;
  for (const Node* node : whole.graph().nodes()) {
    if (!members.contains(node)) continue;
    for (const Value* input : node->inputs()) {
      if (input && input->producer() && input->type() && !input->constant() &&
          !members.contains(input->producer()) && std::ranges::count(inputs, input) == 0) {
        inputs.push_back(input);
      }
    }
    std::ranges::copy_if(node->outputs(), std::back_inserter(outputs), [&](const Value* output) {
      return output && (output->is_output() || std::ranges::any_of(output->uses(), is_outside));
    });
  }
  return excerpt(whole, inputs, outputs);
}

std::vector<double> CostMeter::costs_of(const std::vector<Module>& parts) const {
  if (counts_arithmetic_) {
    std::vector<double> counts(parts.size());
    std::ranges::transform(parts, counts.begin(), flops_of);
    return counts;
  }
  const Provider& provider = loaded_provider(engine_.provider);
  const verification::Engine engine = {engine_.provider, 1};
  std::vector<std::function<void()>> runs;
  runs.reserve(parts.size());
  for (const Module& part : parts) {
    runs.emplace_back(
        [run = verification::open_runner(part, engine), inputs = noise_for(part)] { run(inputs); });
  }
  return least_times(runs, provider.hardware == "cpu");
}

std::vector<std::vector<double>> CostMeter::savings() const {
  double total = flops_of(sized_);
  if (!counts_arithmetic_) {
    const verification::Runner run = verification::open_runner(module_, {engine_.provider, 1});
    const bool by_cpu_clock = loaded_provider(engine_.provider).hardware == "cpu";
    total = least_times({[&] { run(inputs_); }}, by_cpu_clock).front();
  }
  std::vector<std::vector<double>> savings;
  Progress progress("timings");
  for (const ChannelGroup& bundle : channels_.bundles) {
    progress.update(savings.size(), channels_.bundles.size());
    const std::vector<std::size_t> cuts = cuts_of(bundle);
    std::vector<std::size_t> counts = {0};
    for (std::size_t i = 1; i <= timed_cuts; ++i) {
      const std::size_t count = cuts[(i * cuts.size() - 1) / timed_cuts];
      if (count > counts.back()) counts.push_back(count);
    }
    std::vector<Module> parts;
    parts.reserve(counts.size());
    for (const std::size_t count : counts) parts.push_back(part_without(bundle, count));
    std::vector<double> costs(parts.size());
    try {
      costs = costs_of(parts);
    } catch (const Error& error) {
      rethrow_if_ours(error);
      log::detail(fmt::format("{} is cut last, since it cannot be timed alone: {}",
                              describe(*bundle.nodes.front()), error.what()));
    }
    std::vector<double>& saved = savings.emplace_back();
    for (const std::size_t count : cuts) {
      const std::size_t i = std::ranges::lower_bound(counts, count) - counts.begin();
      const double cost = std::lerp(costs[i], costs[i - 1],
                                    double(counts[i] - count) / double(counts[i] - counts[i - 1]));
      saved.push_back(
          std::max((costs[0] - cost) / total, (saved.empty() ? 0 : saved.back()) + 1e-9));
    }
  }
  return savings;
}

}  // namespace ferry::passes::pruning
