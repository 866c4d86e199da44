#pragma once

#include <functional>
#include <span>

#include "model/image_feeder.h"
#include "text/tokenizer.h"

namespace ferry {

/// Feeds texts to a model by its recipe, whether its batch and its length are dynamic or fixed.
class TextFeeder {
 public:
  /// Refuses a model with an input that tokens cannot fill.
  TextFeeder(const ModelHeader& header, const Recipe& recipe);

  Tokens prepare(const TextView& text) const { return tokenizer_.encode(text); }

  /// The model's inputs for these texts, padded to one length. A fixed batch is filled up.
  Tensors make_batch(std::span<const Tokens* const> texts) const;

  using Run = std::function<Tensors(const Tensors&)>;
  using Take = std::function<void(std::size_t index, const Outcome&)>;

  /// Runs texts of like length together, and so in another order. One that fails costs no other.
  /// With `most_rows` 1 none is padded, so that outputs for each token have the text's length.
  void run(const Run& run_model, std::span<const Tokens> texts, const Take& take,
           std::size_t most_rows = 0) const;

 private:
  enum class Role { ids, mask, types, positions };

  std::size_t length_for(std::span<const Tokens* const> texts) const;
  std::vector<Tensors> run_batch(const Run& run_model, std::span<const Tokens* const> texts) const;

  std::vector<std::pair<TensorInfo, Role>> inputs_;
  std::size_t fixed_batch_ = 0;
  std::size_t fixed_length_ = 0;
  bool has_mask_ = false;
  Tokenizer tokenizer_;
};

}  // namespace ferry
