#include "passes/quantize/search.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "os/progress.h"

namespace ferry::passes::quantization {
namespace {

/// Below this share of the budget, more accuracy is worth nothing.
constexpr double negligible_share = 0.25;
/// Otherwise, 1% more time must buy this many percent less noise.
constexpr double exchange_rate = 8;

struct Bargain {
  std::size_t layer = 0;
  double saved = 0;
  double harm = 0;  ///< When it alone is int8.
};

/// On few samples, the error in a classifier's scores is steadier than its expected drop.
double harm_of(const Accuracy& accuracy) {
  return accuracy.top1 ? std::pow(10, -accuracy.snr_db / 10) : accuracy.budget_used;
}

class Searcher {
 public:
  explicit Searcher(const Search& search) : search_(search) {
    for (std::size_t i = 0; i < search.layers.size(); ++i) {
      if (search.cycles[i].saved() > 0) bargains_.push_back({i, search.cycles[i].saved()});
    }
    // A smaller file is then all that there is to gain.
    const bool saves_nothing = bargains_.empty();
    for (std::size_t i = 0; saves_nothing && i < search.layers.size(); ++i)
      bargains_.push_back({i, search.cycles[i].in_float});
  }

  Candidate run() {
    Candidate best = attempt(0);
    const bool is_good = search_.spares_bad_bargains ? best.accuracy.budget_used <= negligible_share
                                                     : best.accuracy.is_within_budget;
    if (is_good || bargains_.size() == 1 || !search_.judge.unchecked().empty()) return best;

    rank();
    spared_ = search_.spares_bad_bargains ? count_bad_bargains(harm_of(best.accuracy)) : 0;
    if (spared_ > 0) {
      Candidate candidate = attempt(spared_);
      if (candidate.accuracy.is_within_budget) return candidate;
    }
    if (best.accuracy.is_within_budget) return best;

    // The number added is doubled until it is enough, and then the gap is halved.
    std::size_t too_few = spared_, enough = bargains_.size();
    while (too_few + 1 < enough) {
      const std::size_t count = enough == bargains_.size()
                                    ? std::clamp(2 * too_few - spared_, too_few + 1, enough - 1)
                                    : (too_few + enough) / 2;
      Candidate candidate = attempt(count);
      (candidate.accuracy.is_within_budget ? enough : too_few) = count;
      if (candidate.accuracy.is_within_budget) best = std::move(candidate);
    }
    return best;
  }

 private:
  /// With the first `in_float` of the bargains left in float.
  Candidate attempt(std::size_t in_float) const {
    const std::vector<Layer>& layers = search_.layers;
    Candidate candidate;
    for (std::size_t i = 0; i < in_float; ++i) {
      candidate.float_layers.push_back({name_of(*layers[bargains_[i].layer].node),
                                        i < spared_ ? "it adds much error, and saves little time"
                                                    : "to keep within the budget"});
    }
    for (std::size_t i = 0; i < layers.size(); ++i) {
      const auto found = std::ranges::find(bargains_, i, &Bargain::layer);
      if (found == bargains_.end()) {
        candidate.float_layers.push_back({name_of(*layers[i].node), "it is no faster in int8"});
      } else if (std::cmp_greater_equal(found - bargains_.begin(), in_float)) {
        candidate.int8_layers.push_back(layers[i]);
      }
    }
    candidate.module = search_.write(candidate.int8_layers);
    candidate.accuracy = search_.judge.judge(about("the int8 model does not load", [&] {
      return open_runner(candidate.module, search_.engine);
    }));
    Progress::announce(
        fmt::format("with {} of {} layers in int8: {:.1f} dB, and {:.3g} of the budget",
                    candidate.int8_layers.size(), layers.size(), candidate.accuracy.snr_db,
                    candidate.accuracy.budget_used));
    return candidate;
  }

  /// Puts the most harm for the time saved first.
  void rank() {
    const std::size_t samples = std::clamp<std::size_t>(256 / bargains_.size(), 2, 16);
    Progress progress("layers tried alone");
    for (Bargain& bargain : bargains_) {
      progress.update(&bargain - bargains_.data(), bargains_.size());
      const Layer& layer = search_.layers[bargain.layer];
      // The reference engine copies no weights, and so opens at once.
      const verification::Runner runner = open_runner(
          search_.write({layer}), verification::Engine{.threads = search_.engine.threads});
      const Accuracy alone = search_.judge.probe(runner, samples);
      bargain.harm = harm_of(alone);
      log::detail(fmt::format("with only {} in int8: {:.1f} dB, and {:.3g} cycles saved",
                              name_of(*layer.node), alone.snr_db, bargain.saved));
    }
    std::ranges::stable_sort(bargains_, std::greater(),
                             [](const Bargain& each) { return each.harm / each.saved; });
  }

  std::size_t count_bad_bargains(double harm_of_all) const {
    double time = 0, harm = 0;
    for (const Cycles& each : search_.cycles) time += std::min(each.in_float, each.in_int8);
    for (const Bargain& each : bargains_) harm += each.harm;
    harm = std::max(harm, harm_of_all);  // The operators between layers add their own.
    std::size_t count = 0;
    for (; count + 1 < bargains_.size(); ++count) {
      const Bargain& next = bargains_[count];
      if (!(next.harm / harm > exchange_rate * next.saved / time)) break;
      harm -= next.harm;
      time += next.saved;
    }
    return count;
  }

  const Search& search_;
  std::vector<Bargain> bargains_;
  std::size_t spared_ = 0;
};

}  // namespace

Candidate choose_precisions(const Search& search) { return Searcher(search).run(); }

}  // namespace ferry::passes::quantization
