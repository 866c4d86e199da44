#include "passes/quantize/search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/log.h"
#include "os/progress.h"

namespace ferry::passes::quantization {
namespace {

/// The layers' indices, by the harm that each does when it alone is int8, the worst first.
std::vector<std::size_t> rank_by_harm(const std::vector<Layer>& layers, const Writer& write,
                                      const verification::Judge& judge, int threads) {
  const std::size_t samples = std::clamp<std::size_t>(256 / layers.size(), 2, 16);
  std::vector<double> harm;
  Progress progress("layers");
  for (const Layer& layer : layers) {
    progress.update(harm.size(), layers.size());
    // The reference engine copies no weights, and so opens at once.
    const verification::Runner runner =
        open_runner(write({layer}), verification::Engine{.threads = threads});
    const Accuracy alone = judge.probe(runner, samples);
    // On so few samples, the error in a classifier's scores is steadier than its expected drop.
    harm.push_back(alone.top1 ? std::pow(10, -alone.snr_db / 10) : alone.budget_used);
    log::detail(fmt::format("with only {} in int8: {:.1f} dB", name_of(*layer.node), alone.snr_db));
  }
  std::vector<std::size_t> ranking(layers.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  std::ranges::stable_sort(ranking, std::greater(), [&](std::size_t i) { return harm[i]; });
  return ranking;
}

}  // namespace

Candidate fit_to_budget(const std::vector<Layer>& layers, const Writer& write,
                        const verification::Judge& judge, const verification::Engine& engine) {
  const auto attempt = [&](std::span<const std::size_t> in_float) {
    Candidate candidate;
    for (const std::size_t i : in_float) candidate.float_layers.push_back(layers[i]);
    for (std::size_t i = 0; i < layers.size(); ++i) {
      if (std::ranges::count(in_float, i) == 0) candidate.int8_layers.push_back(layers[i]);
    }
    candidate.module = write(candidate.int8_layers);
    candidate.accuracy = judge.judge(about("the int8 model does not load",
                                           [&] { return open_runner(candidate.module, engine); }));
    log::detail(fmt::format("with {} of {} layers in float, {:.3g} of the budget is used",
                            in_float.size(), layers.size(), candidate.accuracy.budget_used));
    return candidate;
  };
  Candidate best = attempt({});
  if (best.accuracy.is_within_budget || layers.size() == 1 || !judge.unchecked().empty()) {
    return best;
  }

  // The number in float is doubled until it is enough, and then the gap is halved.
  const std::vector<std::size_t> ranking = rank_by_harm(layers, write, judge, engine.threads);
  std::size_t too_few = 0, enough = layers.size();
  while (too_few + 1 < enough) {
    const std::size_t count = enough == layers.size()
                                  ? std::clamp<std::size_t>(2 * too_few, 1, enough - 1)
                                  : (too_few + enough) / 2;
    Candidate candidate = attempt(std::span(ranking).first(count));
    (candidate.accuracy.is_within_budget ? enough : too_few) = count;
    if (candidate.accuracy.is_within_budget) best = std::move(candidate);
  }
  return best;
}

}  // namespace ferry::passes::quantization
