#include "passes/prune/statistics.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "analysis/run.h"
#include "base/error.h"
#include "ir/rewriter.h"
#include "ir/tensors.h"
#include "os/progress.h"
#include "passes/common/covariance.h"
#include "passes/common/parallel.h"
#include "passes/common/patches.h"

namespace ferry::passes::pruning {
namespace {

using Places = std::vector<std::size_t>;

constexpr std::size_t most_pixels = 16384;

/// The reader's channels at some of the pixels, a row for each.
Matrix sample_input(const Reader& reader, const Tensor& input, std::size_t most, unsigned seed) {
  const Shape& shape = input.shape();
  const std::int64_t outer = std::reduce(shape.begin(), shape.begin() + reader.input_axis,
                                         std::int64_t{1}, std::multiplies());
  const std::size_t count = reader.units.size();
  const auto all = static_cast<std::int64_t>(count * reader.groups);
  if (input.size() == 0) return {0, count};
  const auto inner = static_cast<std::int64_t>(input.size()) / outer / all;
  const Matrix rows = sample_channels(ir::reshaped(input, {outer, all, inner}), 1, most, seed);
  return rows.block(0, rows.rows(), reader.group * count, count);
}

/// Calls `visit(channel, term, place in the weight)` for each of the reader's weights.
template <typename Visit>
void for_each_weight(const Reader& reader, const Tensor& weight, const Visit& visit) {
  const std::size_t outer = reader.weight_axis == 0 ? 1 : weight.shape()[0] / reader.groups;
  const std::size_t count = reader.units.size();
  const std::size_t inner = weight.size() / reader.groups / outer / count;
  std::size_t place = reader.group * outer * count * inner;
  for (std::size_t o = 0; o < outer; ++o) {
    for (std::size_t channel = 0; channel < count; ++channel) {
      for (std::size_t i = 0; i < inner; ++i) visit(channel, o * inner + i, place++);
    }
  }
}

/// A row for each channel, of all the weights that multiply it.
Matrix weights_of(const Reader& reader) {
  const Tensor& weight = *reader.node->constant_input(1);
  const std::span<const float> numbers = weight.values<float>();
  Matrix rows(reader.units.size(), weight.size() / reader.groups / reader.units.size());
  for_each_weight(reader, weight, [&](std::size_t channel, std::size_t term, std::size_t place) {
    rows[channel][term] = numbers[place];
  });
  return rows;
}

/// No `columns` means all.
Matrix select(const Matrix& matrix, const Places& rows, const Places& columns = {}) {
  Matrix part(rows.size(), columns.empty() ? matrix.columns() : columns.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const float* from = matrix[rows[i]];
    if (columns.empty()) std::copy_n(from, matrix.columns(), part[i]);
    for (std::size_t j = 0; j < columns.size(); ++j) part[i][j] = from[columns[j]];
  }
  return part;
}

/// With few pixels per channel, correlations arise by chance, so the off-diagonal is shrunk.
Matrix moments_of(const Covariance& covariance, std::vector<float>& variances) {
  const std::size_t count = covariance.sums().size();
  const auto pixels = static_cast<double>(std::max<std::size_t>(1, covariance.patch_count()));
  const double belief = pixels / (pixels + static_cast<double>(count));
  const auto mean = [&](std::size_t i) { return covariance.sums()[i] / pixels; };
  Matrix moments(count, count);
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t j = 0; j < count; ++j) moments[i][j] = mean(i) * mean(j);
  }
  double total = 0;
  for (const auto& [group, first, products] : covariance.blocks()) {
    for (std::size_t i = first; i < first + products.rows(); ++i) {
      for (std::size_t j = i; j < first + products.rows(); ++j) {
        const double together = products[i - first][j - first] / pixels - mean(i) * mean(j);
        moments[j][i] = moments[i][j] += i == j ? together : belief * together;
        if (i == j) variances.push_back(std::max(0.0, together));
      }
      total += moments[i][i];
    }
  }
  // Keeps it positive definite in float32, even with constant or dead channels.
  for (std::size_t i = 0; i < count; ++i) {
    moments[i][i] += 1e-3 * moments[i][i] + 1e-7 * total / static_cast<double>(count) + 1e-20;
  }
  return moments;
}

Matrix inverse_of(const Matrix& moments, const Multiplier& multiplier) {
  Matrix factor = moments, inverse(moments.rows(), moments.rows());
  const bool is_factored = multiplier.factor(factor);
  for (std::size_t i = 0; i < moments.rows(); ++i) {
    inverse[i][i] = is_factored ? 1 : 1 / moments[i][i];
  }
  if (is_factored) multiplier.solve(factor, inverse);
  return inverse;
}

float squared_length(const float* row, std::size_t count) {
  return std::transform_reduce(row, row + count, row, 0.0f);
}

/// One reader as it loses a bundle's channels, as in Optimal Brain Surgeon: with P the inverse of
/// the moments, the loss of channel c costs |w[c]|^2 / P[c][c] once the others have made up for it.
class Surgeon {
 public:
  Surgeon(Matrix inverse, Matrix weights, double output_variance, const Multiplier& multiplier)
      : inverse_(std::move(inverse)),
        weights_(std::move(weights)),
        scale_(1 / std::max(output_variance, 1e-30)),
        multiplier_(multiplier),
        shares_(0, inverse_.columns()),
        lost_(0, weights_.columns()) {
    for (std::size_t c = 0; c < inverse_.rows(); ++c) {
      diagonal_.push_back(inverse_[c][c]);
      lengths_.push_back(squared_length(weights_[c], weights_.columns()));
    }
  }

  /// By the weights as they were a few removals ago.
  double cost_of(std::size_t channel) const {
    return scale_ * lengths_[channel] / diagonal_[channel];
  }

  /// Returns what it cost. P and the weights each lose a term of rank one.
  double remove(std::size_t channel) {
    const std::size_t count = inverse_.columns(), terms = weights_.columns();
    const float scale = 1 / std::sqrt(diagonal_[channel]);
    Matrix share(1, count), lost(1, terms);
    add_scaled(share[0], inverse_[channel], scale, count);
    add_scaled(lost[0], weights_[channel], scale, terms);
    for (std::size_t k = 0; k < shares_.rows(); ++k) {
      add_scaled(share[0], shares_[k], -shares_[k][channel] * scale, count);
      add_scaled(lost[0], lost_[k], -shares_[k][channel] * scale, terms);
    }
    is_gone_[channel] = true;
    for (std::size_t c = 0; c < count; ++c) {
      float& part = share[0][c];
      if (is_gone_[c]) part = 0;
      diagonal_[c] = std::max(diagonal_[c] - part * part, 1e-4f * diagonal_[c]);
    }
    shares_.append(share);
    lost_.append(lost);
    if (shares_.rows() * batches >= count) catch_up();
    return scale_ * squared_length(lost[0], terms);
  }

 private:
  /// The rank-one updates are batched, since one GEMM is far faster than many.
  static constexpr std::size_t batches = 32;

  void catch_up() {
    multiplier_.add_product(inverse_, 0, 0, -1, shares_, shares_);
    multiplier_.add_product(weights_, 0, 0, -1, shares_, lost_);
    shares_ = Matrix(0, shares_.columns());
    lost_ = Matrix(0, lost_.columns());
    for (std::size_t c = 0; c < lengths_.size(); ++c) {
      if (!is_gone_[c]) lengths_[c] = squared_length(weights_[c], weights_.columns());
    }
  }

  Matrix inverse_, weights_;
  double scale_;
  const Multiplier& multiplier_;
  Matrix shares_, lost_;  // The terms that the two have yet to lose.
  std::vector<float> diagonal_, lengths_;
  std::vector<bool> is_gone_ = std::vector<bool>(inverse_.rows());
};

struct Seat {
  std::size_t surgeon, channel;
};

/// `seats` has the channels of each of the bundle's units.
Ranking rank(const ChannelGroup& bundle, std::vector<Surgeon>& surgeons,
             const std::vector<std::vector<Seat>>& seats) {
  Ranking ranking = {.error = {0}};
  Places left(bundle.units.size());
  std::iota(left.begin(), left.end(), 0);
  for (std::size_t most = cuts_of(bundle).back(); most > 0; --most) {
    const auto cheapest = std::ranges::min_element(left, {}, [&](std::size_t unit) {
      double cost = 0;
      for (const Seat& seat : seats[unit]) cost += surgeons[seat.surgeon].cost_of(seat.channel);
      return cost;
    });
    double error = ranking.error.back();
    for (const Seat& seat : seats[*cheapest]) {
      error += surgeons[seat.surgeon].remove(seat.channel);
    }
    ranking.order.push_back(bundle.units[*cheapest]);
    ranking.error.push_back(error);
    left.erase(cheapest);
  }
  return ranking;
}

}  // namespace

Statistics::Statistics(const Module& module, const Channels& channels,
                       std::span<const verification::Sample> samples, int threads)
    : module_(module), channels_(channels), threads_(threads) {
  const std::vector<Reader>& readers = channels.readers;
  std::vector<const Value*> inputs;
  Places input_of;
  std::vector<std::optional<Covariance>> covariances;
  for (const Reader& reader : readers) {
    input_of.push_back(std::ranges::find(inputs, reader.node->input(0)) - inputs.begin());
    if (input_of.back() == inputs.size()) inputs.push_back(reader.node->input(0));
    covariances.emplace_back(Layer{.depth = reader.units.size()});
  }
  if (readers.empty()) return;
  const analysis::Session session(module, inputs, threads);
  const std::size_t share = (most_pixels + samples.size() - 1) / samples.size();
  Progress progress("samples");
  for (std::size_t s = 0; s < samples.size(); ++s) {
    progress.update(s, samples.size());
    const std::vector<Tensor> tensors = session.run(samples[s].inputs());
    in_parallel(readers.size(), threads, [&](std::size_t r) {
      const Matrix pixels = sample_input(readers[r], tensors[input_of[r]], share, s);
      if (!std::isfinite(squared_length(pixels[0], pixels.rows() * pixels.columns()))) {
        refuse("the input of {} is not finite on {}; fix the model, or leave that sample out",
               describe(*readers[r].node), samples[s].title);
      }
      covariances[r]->add(pixels, multiplier_);
    });
  }
  variances_.resize(readers.size());
  for (std::size_t r = 0; r < readers.size(); ++r) {
    covariances[r]->finish(multiplier_);
    moments_.push_back(moments_of(*covariances[r], variances_[r]));
    covariances[r].reset();
  }
}

std::vector<Ranking> Statistics::rank_units() const {
  const std::vector<Reader>& readers = channels_.readers;
  std::vector<Matrix> inverses(readers.size(), Matrix(0, 1));
  in_parallel(readers.size(), threads_,
              [&](std::size_t r) { inverses[r] = inverse_of(moments_[r], multiplier_); });

  std::vector<Ranking> rankings(channels_.bundles.size());
  in_parallel(rankings.size(), threads_, [&](std::size_t b) {
    const ChannelGroup& bundle = channels_.bundles[b];
    std::vector<Surgeon> surgeons;
    std::vector<std::vector<Seat>> seats(bundle.units.size());
    for (std::size_t r = 0; r < readers.size(); ++r) {
      Places own;
      for (std::size_t c = 0; c < readers[r].units.size(); ++c) {
        const auto found = std::ranges::lower_bound(bundle.units, readers[r].units[c]);
        if (found == bundle.units.end() || *found != readers[r].units[c]) continue;
        seats[found - bundle.units.begin()].push_back({surgeons.size(), own.size()});
        own.push_back(c);
      }
      if (own.empty()) continue;
      const Matrix weights = weights_of(readers[r]);
      double variance = 0;
      for (std::size_t c = 0; c < weights.rows(); ++c) {
        variance += variances_[r][c] * squared_length(weights[c], weights.columns());
      }
      surgeons.emplace_back(select(inverses[r], own, own), select(weights, own), variance,
                            multiplier_);
    }
    rankings[b] = rank(bundle, surgeons, seats);
  });
  return rankings;
}

Module Statistics::cut_and_compensate(const Removed& removed) const {
  std::map<const Node*, Tensor> changed;
  for (std::size_t r = 0; r < moments_.size(); ++r) {
    const Reader& reader = channels_.readers[r];
    Places kept, lost, row_of;
    for (std::size_t c = 0; c < reader.units.size(); ++c) {
      row_of.push_back(kept.size());
      (removed[reader.units[c]] ? lost : kept).push_back(c);
    }
    if (lost.empty()) continue;
    Matrix factor = select(moments_[r], kept, kept), shares = select(moments_[r], kept, lost);
    if (!multiplier_.factor(factor)) continue;
    multiplier_.solve(factor, shares);
    const Matrix weights = weights_of(reader);
    Matrix result = select(weights, kept);
    multiplier_.add_product(result, 0, 0, 1, shares.transposed(), select(weights, lost));

    const Tensor& old = *reader.node->constant_input(1);
    const auto [entry, is_new] = changed.try_emplace(reader.node, old.type(), old.shape());
    const std::span<float> numbers = entry->second.values<float>();
    if (is_new) std::ranges::copy(old.values<float>(), numbers.begin());
    for_each_weight(reader, old, [&](std::size_t channel, std::size_t term, std::size_t place) {
      if (!removed[reader.units[channel]]) numbers[place] = result[row_of[channel]][term];
    });
  }
  Module module = module_.clone();
  ir::Rewriter rewriter(module);
  for (const Reader& reader : channels_.readers) {
    if (reader.group > 0 || !changed.contains(reader.node)) continue;
    Node& node = *twin_of(*reader.node, module);
    rewriter.set_input(node, 1,
                       rewriter.constant(node, changed.at(reader.node), node.input(1)->name()));
  }
  return cut(std::move(module), channels_, removed);
}

}  // namespace ferry::passes::pruning
