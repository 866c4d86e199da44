#include "model/text_feeder.h"

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/log.h"

namespace ferry {
namespace {

/// Enough rows for a GEMM to hide its weights, and few enough for the activations to stay in cache.
constexpr std::size_t tokens_in_batch = 512;

std::int64_t size_at(const TensorInfo& input, std::size_t axis) {
  return input.shape && input.shape->size() == 2 ? std::max<std::int64_t>((*input.shape)[axis], 0)
                                                 : 0;
}

/// A model of fixed length cuts texts there.
Recipe::Text fitted(Recipe::Text text, const ModelHeader& header) {
  for (const TensorInfo& input : header.inputs) {
    if (size_at(input, 1) > 0)
      text.max_length =
          static_cast<int>(std::min<std::int64_t>(text.max_length, size_at(input, 1)));
  }
  return text;
}

}  // namespace

TextFeeder::TextFeeder(const ModelHeader& header, const Recipe& recipe)
    : tokenizer_(about(header.name, [&] { return Tokenizer(fitted(recipe.text, header)); })) {
  const std::map<std::string_view, Role> roles = {
      {"input_ids", Role::ids},     {"attention_mask", Role::mask},
      {"input_mask", Role::mask},   {"token_type_ids", Role::types},
      {"segment_ids", Role::types}, {"position_ids", Role::positions}};
  for (const TensorInfo& input : header.inputs) {
    const auto found = roles.find(header.inputs.size() == 1 ? "input_ids" : input.name);
    const bool is_integer = input.type == ElementType::int64 || input.type == ElementType::int32;
    if (found == roles.end() || !is_integer || (input.shape && input.shape->size() != 2)) {
      refuse(
          "{}: input \"{}\" is {}, which a text cannot fill; expected input_ids, attention_mask, "
          "token_type_ids or position_ids, as integers of shape [batch,tokens]",
          header.name, input.name, describe(input));
    }
    inputs_.emplace_back(input, found->second);
    has_mask_ |= found->second == Role::mask;
    fixed_batch_ = std::max<std::size_t>(fixed_batch_, size_at(input, 0));
    fixed_length_ = std::max<std::size_t>(fixed_length_, size_at(input, 1));
  }
}

std::size_t TextFeeder::length_for(std::span<const Tokens* const> texts) const {
  if (fixed_length_ > 0) return fixed_length_;
  std::size_t longest = 0;
  for (const Tokens* text : texts) longest = std::max(longest, text->ids.size());
  return longest;
}

Tensors TextFeeder::make_batch(std::span<const Tokens* const> texts) const {
  const std::size_t rows = std::max(texts.size(), fixed_batch_), length = length_for(texts);
  const auto element = [&](Role role, const Tokens& text, std::size_t place) -> std::int32_t {
    if (place >= text.ids.size()) return role == Role::ids ? tokenizer_.padding_id() : 0;
    if (role == Role::ids) return text.ids[place];
    if (role == Role::types) return text.types[place];
    return role == Role::mask ? 1 : static_cast<std::int32_t>(place);
  };
  Tensors batch;
  for (const auto& [input, role] : inputs_) {
    Tensor& tensor = batch[input.name] =
        Tensor(input.type, {static_cast<std::int64_t>(rows), static_cast<std::int64_t>(length)});
    for (std::size_t i = 0; i < rows * length; ++i) {
      const std::int32_t value = element(role, *texts[i / length % texts.size()], i % length);
      if (input.type == ElementType::int64) {
        static_cast<std::int64_t*>(tensor.data())[i] = value;
      } else {
        static_cast<std::int32_t*>(tensor.data())[i] = value;
      }
    }
  }
  return batch;
}

std::vector<Tensors> TextFeeder::run_batch(const Run& run_model,
                                           std::span<const Tokens* const> texts) const {
  return split_outputs(run_model(make_batch(texts)), texts.size(),
                       std::max(texts.size(), fixed_batch_));
}

void TextFeeder::run(const Run& run_model, std::span<const Tokens> texts, const Take& take,
                     std::size_t most_rows) const {
  std::vector<const Tokens*> sorted;
  for (const Tokens& text : texts) sorted.push_back(&text);
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const Tokens* text) { return text->ids.size(); });
  if (fixed_batch_ > 0)
    most_rows = std::min(fixed_batch_, most_rows > 0 ? most_rows : fixed_batch_);
  for (std::span rest(sorted); !rest.empty();) {
    const std::size_t longest = rest.front()->ids.size();
    const std::size_t length = fixed_length_ > 0 ? fixed_length_ : longest;
    const std::size_t most =
        std::min(rest.size(), most_rows > 0 ? most_rows : tokens_in_batch / length);
    // Without a mask, padding would change the answer.
    const std::size_t shortest = fixed_length_ > 0 ? 0 : has_mask_ ? longest * 3 / 4 : longest;
    std::size_t count = 1;
    while (count < most && rest[count]->ids.size() >= shortest) ++count;
    std::vector<Outcome> outcomes;
    try {
      for (Tensors& row : run_batch(run_model, rest.first(count)))
        outcomes.push_back({std::move(row)});
    } catch (const Error& error) {
      if (count > 1) {
        log::detail(fmt::format("{}; running the texts one at a time", error.what()));
        most_rows = 1;
        continue;
      }
      outcomes.push_back({.error = error});
    }
    for (std::size_t i = 0; i < count; ++i) take(rest[i] - texts.data(), outcomes[i]);
    rest = rest.subspan(count);
  }
}

}  // namespace ferry
