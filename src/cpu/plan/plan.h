#pragma once

#include <functional>

#include "cpu/plan/network.h"

namespace ferry::cpu {

/// Everything that can be decided before a run, for one size of input: fusions, algorithms, tasks
/// and addresses.
struct Plan {
  struct Label {
    std::string name;
    std::string op;
    std::shared_ptr<const Layer> layer;  ///< Its job may point into it.
  };

  struct Result {
    Integers shape;
    Integers integers;  ///< The contents, for an int64 output.
  };

  /// For each input, a count and then that many numbers: its shape, or its elements if they are
  /// integers.
  Integers signature;
  int threads = 1;

  std::vector<Job> jobs;
  std::vector<Label> labels;  ///< One for each job.
  std::vector<Result> results;
  Index scratch_bytes = 0;  ///< For each thread.

  /// The caller's tensors, to be set before each run. The jobs hold the addresses of these entries.
  std::vector<const void*> inputs;
  std::vector<void*> outputs;

  /// `reserve(bytes)` gives the memory for the tensors between the layers. Throws if the network
  /// cannot take inputs of this size.
  Plan(const Network& network, Integers sizes, const Machine& machine, int thread_count,
       const std::function<std::byte*(std::size_t)>& reserve);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() = default;
};

}  // namespace ferry::cpu
