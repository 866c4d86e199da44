#include "compare/pairing.h"

#include <algorithm>

#include "base/error.h"
#include "data/convert.h"
#include "data/interface.h"
#include "model_file/input_check.h"

namespace ferry::verification {
namespace {

using ir::Value;

std::optional<ElementType> type_of(const Value& value) {
  const auto info = declared_info(value);
  return info ? std::optional(info->type) : std::nullopt;
}

Tensor as_type(const Tensor& tensor, std::optional<ElementType> type) {
  return type ? converted(tensor, *type) : tensor;
}

}  // namespace

Pairing::Pairing(const ir::Module& first, const ir::Module& second) {
  inputs_ = pair_up(first.graph().required_inputs(), second.graph().required_inputs(), "input");
  outputs_ = pair_up(first.graph().outputs(), second.graph().outputs(), "output");

  const ModelHeader first_header = header_of(first, "");
  for (const Value* input : second.graph().required_inputs()) {
    const auto pair = std::ranges::find(inputs_, input->name(), &Pair::second);
    if (pair == inputs_.end()) {
      refuse("takes an input \"{}\", but the first model takes {}; compare models with like inputs",
             input->name(), describe(first_header.inputs));
    }
    const auto theirs = declared_info(*input);
    if (!pair->first_type || !theirs || !theirs->shape) continue;
    const TensorInfo& ours = input_named(first_header, pair->first);
    const auto can_agree = [](std::int64_t a, std::int64_t b) { return a < 0 || b < 0 || a == b; };
    if (ours.shape && !std::ranges::equal(*ours.shape, *theirs->shape, can_agree)) {
      refuse("input \"{}\" takes {}, but the first model's takes {}; no sample suits both",
             input->name(), describe(*theirs), describe(ours));
    }
    if (ours.shape && std::ranges::equal(*ours.shape, *theirs->shape, std::greater_equal()))
      continue;
    fixed_sizes_[pair->first] = *theirs->shape;
    notes_.push_back(fmt::format("the second model's input \"{}\" takes only {}", input->name(),
                                 describe(*theirs)));
  }
}

std::vector<Pairing::Pair> Pairing::pair_up(const std::vector<Value*>& first,
                                            const std::vector<Value*>& second,
                                            std::string_view kind) {
  std::vector<Pair> pairs;
  const auto add = [&](const Value& a, const Value& b) {
    const Pair& pair = pairs.emplace_back(Pair{a.name(), b.name(), type_of(a), type_of(b)});
    if (pair.first_type && pair.second_type && pair.first_type != pair.second_type) {
      notes_.push_back(fmt::format("{} \"{}\" is {} in the first model and {} in the second", kind,
                                   a.name(), to_string(*pair.first_type),
                                   to_string(*pair.second_type)));
    }
  };
  std::vector<const Value*> first_rest;
  std::vector<const Value*> second_rest(second.begin(), second.end());
  for (const Value* value : first) {
    const auto namesake = std::ranges::find(second, value->name(), &Value::name);
    if (namesake == second.end()) {
      first_rest.push_back(value);
    } else {
      add(*value, **namesake);
      std::erase(second_rest, *namesake);
    }
  }
  for (std::size_t i = 0; i < second_rest.size(); ++i) {
    const std::string& name = second_rest[i]->name();
    if (first_rest.size() != second_rest.size()) {
      notes_.push_back(fmt::format("only the second model has {} \"{}\"", kind, name));
      continue;
    }
    notes_.push_back(fmt::format("{} \"{}\" of the second model stands for \"{}\"", kind, name,
                                 first_rest[i]->name()));
    add(*first_rest[i], *second_rest[i]);
  }
  return pairs;
}

Tensors Pairing::second_inputs(const Tensors& first_inputs) const {
  Tensors inputs;
  for (const Pair& pair : inputs_) {
    inputs[pair.second] = as_type(first_inputs.at(pair.first), pair.second_type);
  }
  return inputs;
}

const std::string& Pairing::second_output(const std::string& first_output) const {
  return std::ranges::find(outputs_, first_output, &Pair::first)->second;
}

Runner Pairing::adapt(Runner second) const {
  return [this, run = std::move(second)](const Tensors& inputs) {
    const Tensors theirs = run(second_inputs(inputs));
    Tensors outputs;
    for (const Pair& pair : outputs_) {
      const auto found = theirs.find(pair.second);
      if (found != theirs.end()) outputs[pair.first] = as_type(found->second, pair.first_type);
    }
    return outputs;
  };
}

}  // namespace ferry::verification
