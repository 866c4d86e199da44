// Running a part of a model.
#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "data/samples.h"
#include "passes/prune/channels.h"

namespace ferry::passes::pruning {

/// The nodes that make `outputs`, with each of `inputs` that they need as an input named by
/// `input_name`. The values may be those of any clone of the module.
Module excerpt(const Module& module, const std::vector<const Value*>& inputs,
               const std::vector<const Value*>& outputs);
std::string input_name(const Value& value);

/// Goes through a model a few nodes at a time, on all the samples. It keeps what the rest of the
/// model needs if that fits in memory, and otherwise starts again from where it last did.
class Replay {
 public:
  using Visit = std::function<void(std::size_t sample, const std::vector<Tensor>& wanted)>;

  Replay(std::span<const verification::Sample> samples, int threads);

  /// Shows the `wanted` values of each sample. If `resume_at` is one of the module's nodes, later
  /// calls may take a clone that differs from this module only from that node on.
  void run(const Module& module, const std::vector<const Value*>& wanted, const Visit& visit,
           const Node* resume_at = nullptr);

 private:
  std::span<const verification::Sample> samples_;
  int threads_;
  std::vector<const Value*> held_values_;
  std::vector<Tensors> held_;  // For each sample, by input_name.
};

}  // namespace ferry::passes::pruning
