#include "passes/prune/refit.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "data/convert.h"
#include "ir/rewriter.h"
#include "os/progress.h"
#include "passes/common/covariance.h"
#include "passes/common/patches.h"
#include "passes/prune/replay.h"

namespace ferry::passes::pruning {
namespace {

/// Past this, the system is large, and usually underdetermined.
constexpr std::size_t deepest_layer = 4608;

/// A layer of the original, with the nodes that finish its sum.
struct Site {
  const Node* layer = nullptr;
  const Node* biased = nullptr;  ///< The layer, or an Add after it. Null if no bias fits.
  std::size_t bias_input = 2;
  const Value* result = nullptr;
  /// What a residual Add adds to the result. The layer is to make up for its error as well.
  const Value* shortcut = nullptr;
};

/// The other input of the Add that alone reads the value, if one does.
std::optional<ir::Use> added_to(const Value& value) {
  Node* add = value.only_user();
  if (!add || !add->is("Add")) return std::nullopt;
  return ir::Use{add, add->input(0) == &value ? 1U : 0U};
}

Site site_of(const Layer& layer) {
  const Node& node = *layer.node;
  Site site = {.layer = &node, .result = node.output()};
  if (!node.is("MatMul")) {
    if (layer.bias || !node.input(2)) site.biased = &node;
  } else if (const auto use = added_to(*site.result)) {
    const Tensor* bias = use->node->constant_input(use->index);
    if (bias && bias->shape() == Shape{static_cast<std::int64_t>(layer.channels)}) {
      site = {&node, use->node, use->index, use->node->output()};
    }
  }
  if (const auto use = added_to(*site.result)) {
    const Value& other = *use->node->input(use->index);
    if (other.is_available_at(node) && other.shape() == site.result->shape())
      site.shortcut = &other;
  }
  return site;
}

std::vector<Site> disturbed_sites(const Module& original, const Channels& channels,
                                  const Removed& removed) {
  std::set<const Value*> disturbed;
  for (const Reader& reader : channels.readers) {
    if (places_kept(reader.units, removed).size() < reader.units.size()) {
      disturbed.insert(reader.node->output());
    }
  }
  std::set<const Node*> layers;
  for (const Channels::Origin& origin : channels.origins) layers.insert(origin.layer);
  std::vector<Site> sites;
  for (const Node* node : original.graph().nodes()) {
    if (std::ranges::any_of(node->inputs(),
                            [&](const Value* v) { return disturbed.contains(v); })) {
      std::ranges::copy_if(node->outputs(), std::inserter(disturbed, disturbed.end()),
                           [](const Value* output) { return output != nullptr; });
    }
    if (!layers.contains(node) || node->is("ConvTranspose") ||
        !disturbed.contains(node->output())) {
      continue;
    }
    Site& site = sites.emplace_back(site_of(layer_of(*node)));
    if (!disturbed.contains(site.shortcut)) site.shortcut = nullptr;
  }
  return sites;
}

/// Ridge regression of a layer's output error on its input patches.
class Fit {
 public:
  Fit(const Layer& layer, const Multiplier& multiplier)
      : layer_(layer),
        multiplier_(multiplier),
        width_(layer.channels / layer.groups),
        covariance_(layer),
        crosses_(layer.groups, Matrix(layer.depth, width_)),
        missed_(layer.channels) {}

  void add(const Matrix& patches, const Matrix& missed) {
    const std::size_t count = patches.rows(), depth = layer_.depth;
    covariance_.add(patches, multiplier_);
    for (std::size_t i = 0; i < count; ++i)
      add_scaled(missed_.data(), missed[i], 1, missed_.size());
    for (std::size_t g = 0; g < layer_.groups; ++g) {
      multiplier_.add_product(crosses_[g], 0, 0, 1, patches.block(0, count, g * depth, depth),
                              missed.block(0, count, g * width_, width_));
    }
  }

  /// Adds the best changes to the weights and to the bias, which is empty if the layer has none.
  /// False if there are none that are finite.
  bool correct(std::span<float> weights, std::span<float> bias) {
    covariance_.finish(multiplier_);
    const auto count = static_cast<float>(covariance_.patch_count());
    const std::size_t depth = layer_.depth;
    for (std::size_t g = 0; g < layer_.groups; ++g) {
      const float* sums = covariance_.sums().data() + g * depth;
      const float* missed = missed_.data() + g * width_;
      Matrix system = covariance_.blocks()[g].products;
      Matrix& changes = crosses_[g];
      float total = 0;
      for (std::size_t i = 0; i < depth; ++i) total += system[i][i];
      for (std::size_t i = 0; i < depth; ++i) {
        const float floor = 1e-4f * (system[i][i] + total / static_cast<float>(depth));
        if (!bias.empty()) {
          add_scaled(system[i] + i, sums + i, -sums[i] / count, depth - i);
          add_scaled(changes[i], missed, -sums[i] / count, width_);
        }
        // The fewer patches per unknown, the stronger the pull towards the old weights.
        system[i][i] += system[i][i] * static_cast<float>(depth) / count + floor;
      }
      if (!multiplier_.factor(system)) return false;
      multiplier_.solve(system, changes);
      for (std::size_t c = 0; c < width_; ++c) {
        double left = missed[c];
        for (std::size_t i = 0; i < depth; ++i) {
          weights[layer_.weight_index(g * width_ + c, i)] += changes[i][c];
          left -= sums[i] * changes[i][c];
        }
        if (!std::isfinite(left)) return false;
        if (!bias.empty()) bias[g * width_ + c] += static_cast<float>(left) / count;
      }
    }
    return true;
  }

 private:
  const Layer& layer_;
  const Multiplier& multiplier_;
  std::size_t width_;  // The outputs of a group.
  Covariance covariance_;
  std::vector<Matrix> crosses_;  // For each group, the sums of patch[i] * missed[c].
  std::vector<float> missed_;
};

void apply(Fit& fit, const Site& site, const Layer& layer, Module& pruned) {
  Node& node = *twin_of(*site.layer, pruned);
  Node* biased = site.biased ? twin_of(*site.biased, pruned) : nullptr;
  const Value* old_bias = biased ? biased->input(site.bias_input) : nullptr;
  Tensor weights = verification::copy_of(*layer.weight->constant()), bias;
  if (old_bias) {
    bias = verification::copy_of(*old_bias->constant());
  } else if (biased) {
    bias = Tensor(ElementType::float32, {static_cast<std::int64_t>(layer.channels)});
    std::ranges::fill(bias.values<float>(), 0.0f);
  }
  if (!fit.correct(weights.values<float>(), bias.values<float>())) return;
  ir::Rewriter rewriter(pruned);
  rewriter.set_input(node, 1, rewriter.constant(node, weights, layer.weight->name()));
  if (!biased) return;
  rewriter.set_input(*biased, site.bias_input,
                     rewriter.constant(node, bias, old_bias ? old_bias->name() : "bias"));
}

}  // namespace

void refit(Module& pruned, const Module& original, const Channels& channels, const Removed& removed,
           std::span<const verification::Sample> samples, int threads) {
  const std::vector<Site> sites = disturbed_sites(original, channels, removed);
  const Multiplier multiplier;
  Replay before(samples, threads), after(samples, threads);
  Progress progress("layers");
  for (const Site& site : sites) {
    progress.update(&site - sites.data(), sites.size());
    const Layer layer = layer_of(*twin_of(*site.layer, pruned));
    if (layer.depth > deepest_layer) continue;
    const Track& track = channels.tracks.at(site.layer->output());
    const std::vector<std::size_t> kept = places_kept(track.units, removed);
    const std::size_t enough = std::clamp<std::size_t>(256 * layer.depth, 4096, 16384);
    const std::size_t share = (enough + samples.size() - 1) / samples.size();
    std::vector<const Value*> wanted = {site.result};
    if (site.shortcut) wanted.push_back(site.shortcut);
    // The same seed picks the same positions of the sum and of the patches.
    const auto sum_of = [&, terms = wanted.size()](const std::vector<Tensor>& values,
                                                   unsigned seed) {
      Matrix sum = sample_channels(values[0], track.axis, share, seed);
      if (terms == 1) return sum;
      add_scaled(sum[0], sample_channels(values[1], track.axis, share, seed)[0], 1,
                 sum.rows() * sum.columns());
      return sum;
    };

    std::vector<Matrix> targets;
    before.run(
        original, wanted,
        [&](std::size_t s, const std::vector<Tensor>& values) {
          targets.push_back(sum_of(values, s));
        },
        site.result->producer()->next());
    Fit fit(layer, multiplier);
    wanted.push_back(site.layer->input(0));
    after.run(
        pruned, wanted,
        [&](std::size_t s, const std::vector<Tensor>& values) {
          Matrix missed = sum_of(values, s);
          // After a choice among boxes, say, the two models need not even have as many rows.
          if (missed.rows() != targets[s].rows()) return;
          for (std::size_t i = 0; i < missed.rows(); ++i) {
            for (std::size_t c = 0; c < kept.size(); ++c) {
              missed[i][c] = targets[s][i][kept[c]] - missed[i][c];
            }
          }
          fit.add(sample_patches(layer, values.back(), share, s), missed);
        },
        layer.node);
    apply(fit, site, layer, pruned);
  }
}

}  // namespace ferry::passes::pruning
