// Timing and data checks, shared by the steps that must make a model faster.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "accuracy/accuracy.h"
#include "compare/runner.h"
#include "ferry/timing.h"
#include "ir/graph.h"

namespace ferry::passes {

/// Two timings of one model differ by about this much.
constexpr double timing_noise = 1.03;
/// Below this speed-up, a model is slower.
constexpr double least_speedup = 1 / timing_noise;

/// Generated inputs of the sizes that `ferry bench` uses, if the model runs on them. The samples
/// that are generated for a check are of the smallest sizes, whose times say little.
std::optional<Tensors> usual_inputs(const ir::Module& module, int threads);

/// The sample of the middle size among the first few.
Tensors typical_inputs(const verification::Judge& judge);

/// In alternation, for about 200 runs each, but no longer than `most_seconds` each.
Timing time_both(const ir::Module& before, const ir::Module& after, const Tensors& inputs,
                 const verification::Engine& engine, double most_seconds = 1);

/// The timing with the median speed-up; of two, the lower.
Timing median_of(std::vector<Timing> timings);

/// Calls `time` until three timings are on one side of the speed-up `bar`, and gives the median. So
/// neither a lucky timing nor an unlucky one decides. A first one that is far from the bar will do.
Timing time_against(double bar, const std::function<Timing()>& time);

/// For a lossy step. Fails if there is nothing to judge its result on, unless it is forced.
void require_evidence(const verification::Judge& judge, bool force, const std::string& name);

/// The options' data, for an exact check. Only the first few in-memory samples are taken.
verification::SampleSettings samples_for_checks(const ir::Module& module, const std::string& name,
                                                const AccuracyOptions& options);

}  // namespace ferry::passes
