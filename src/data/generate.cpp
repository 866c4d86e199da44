#include "data/generate.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "base/elements.h"
#include "base/error.h"
#include "base/log.h"
#include "base/tensor.h"
#include "data/other_scales.h"
#include "data/sizes.h"
#include "data/values.h"
#include "image/preprocess.h"
#include "ir/tensors.h"
#include "tasks/model_recipe.h"

namespace ferry::verification {
namespace {

using Sizes = DynamicAxes::Sizes;

constexpr double most_elements = 1 << 26;

bool has_nan(const Tensors& outputs) {
  return std::ranges::any_of(outputs, [](const auto& output) {
    return std::ranges::any_of(to_doubles(output.second), [](double x) { return std::isnan(x); });
  });
}

double element_count(const InputShapes& shapes) {
  double total = 0;
  for (const auto& [name, shape] : shapes) {
    double product = 1;
    for (const std::int64_t size : shape) product *= static_cast<double>(size);
    total += product;
  }
  return total;
}

std::int64_t recipe_side(const ModelHeader& header) {
  try {
    const std::optional<Recipe> recipe = image_recipe(header, {});
    return recipe ? preprocessed_shape(640, 640, *recipe)[2] : 0;
  } catch (const Error&) {
    return 0;  // A damaged recipe matters only to images.
  }
}

class Search {
 public:
  Search(const ir::Module& module, const ModelHeader& header, const Generation& wanted,
         Trial& trial)
      : maker_(module), header_(header), wanted_(wanted), trial_(trial) {}

  /// False if the model accepts no guess.
  bool run(const DynamicAxes& axes, int count) {
    for (const Sizes& sizes : axes.guesses(recipe_side(header_))) {
      if (!try_styles(axes.shapes(sizes))) continue;
      vary(axes, sizes);
      // Values may be refused for being what they are, so allow for some misses.
      for (int turn = 0; kept_ < count && turn < 2 * count; ++turn) {
        try_sample(accepted_[turn % accepted_.size()], style_);
      }
      return true;
    }
    return false;
  }

  const std::string& first_refusal() const { return first_refusal_; }

 private:
  /// NaN hides a fault, so a style that gives none is used too, and from then on.
  bool try_styles(const InputShapes& shapes) {
    for (const Style style : {Style::varied, Style::positive, Style::zeros}) {
      const std::optional<Tensors> outputs = try_sample(shapes, style);
      if (!outputs) continue;
      const bool is_clean = !has_nan(*outputs);
      if (accepted_.empty() || is_clean) style_ = style;
      accepted_ = {shapes};
      if (is_clean || style != Style::varied) break;
    }
    return !accepted_.empty();
  }

  void vary(const DynamicAxes& axes, const Sizes& first) {
    std::set<std::size_t> unvaried;
    for (std::size_t i = 0; i < axes.count(); ++i) unvaried.insert(i);
    std::set<Sizes> tried;
    for (const Sizes& sizes : axes.variations(first)) {
      const auto is_changed = [&](std::size_t axis) { return sizes[axis] != first[axis]; };
      if (std::ranges::none_of(unvaried, is_changed) || !tried.insert(sizes).second) continue;
      if (!try_sample(axes.shapes(sizes), style_)) continue;
      accepted_.push_back(axes.shapes(sizes));
      std::erase_if(unvaried, is_changed);
    }
    for (const std::size_t axis : unvaried) {
      trial_.note(fmt::format("\"{}\" is declared dynamic, but the model ran only with it at {}",
                              axes.name(axis), first[axis]));
    }
  }

  std::optional<Tensors> try_sample(const InputShapes& shapes, Style style) {
    const bool is_first = first_refusal_.empty() && kept_ == 0;
    try {
      // The first sizes are the smallest, so only a model's own fixed ones make them large.
      if (is_first) first_count_ = element_count(shapes);
      if (element_count(shapes) > std::min(4 * first_count_ + most_elements, 16 * most_elements)) {
        fail("inputs of {:.3g} elements are too large to generate", element_count(shapes));
      }
      // A sample that was refused gives its seed to the next, so that kept ones take turns.
      Tensors inputs = maker_.make(header_, shapes, style, kept_);
      for (const auto& [name, tensor] : wanted_.fixed) inputs[name] = tensor;
      for (const auto& [name, pattern] : wanted_.patterns) {
        if (ir::is_float(pattern.type()) && pattern.size() > 0 && shapes.contains(name) &&
            shapes.at(name).size() == pattern.shape().size()) {
          inputs[name] = tiled(pattern, shapes.at(name));
        }
      }
      Tensors outputs = trial_.run(inputs);
      const std::string title =
          title_for(shapes) + (wanted_.patterns.empty() ? "" : ", from the data");
      trial_.keep({title, [inputs] { return inputs; }}, outputs);
      ++kept_;
      return outputs;
    } catch (const Error& error) {
      // A lack of memory may be the doing of these numbers, as when they are taken for sizes.
      if (error.kind() == Error::Kind::internal) throw;
      log::detail(fmt::format("the model refuses {}: {}", title_for(shapes), error.what()));
      if (first_refusal_.empty()) first_refusal_ = error.what();
      return std::nullopt;
    }
  }

  ValueMaker maker_;
  const ModelHeader& header_;
  const Generation& wanted_;
  Trial& trial_;
  Style style_ = Style::varied;
  std::vector<InputShapes> accepted_;
  int kept_ = 0;
  double first_count_ = 0;
  std::string first_refusal_;
};

}  // namespace

std::string title_for(const InputShapes& shapes) {
  constexpr std::size_t most_shown = 4;
  std::vector<std::string> parts;
  for (const auto& [name, shape] : shapes) {
    if (parts.size() == most_shown) {
      parts.emplace_back("...");
      break;
    }
    parts.push_back(name + " " + describe(shape));
  }
  return parts.empty() ? "no inputs" : fmt::format("generated {}", fmt::join(parts, ", "));
}

std::string generate_samples(const ir::Module& module, const ModelHeader& header,
                             const Generation& wanted, Trial& trial) {
  const InputShapes& pinned = wanted.pinned;
  Search search(module, header, wanted, trial);
  for (const std::size_t guessed_rank : {2, 4, 3, 1, 0}) {
    std::vector<TensorInfo> inputs = header.inputs;
    bool is_guess = false;
    for (TensorInfo& input : inputs) {
      if (input.shape) continue;
      const bool is_pinned = pinned.contains(input.name);
      input.shape = Shape(is_pinned ? pinned.at(input.name).size() : guessed_rank, -1);
      is_guess |= !is_pinned;
    }
    if (search.run(DynamicAxes(inputs, pinned), wanted.count)) return "";
    if (!is_guess) break;
  }
  return search.first_refusal();
}

}  // namespace ferry::verification
