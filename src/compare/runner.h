// A model that is ready to run, on whatever engine.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ferry/tensor.h"
#include "graph/graph.h"

namespace ferry::verification {

using Runner = std::function<Tensors(const Tensors& inputs)>;

/// Opens a runner. Each is closed before the next is opened, so that one model's memory is enough.
using Opener = std::function<Runner()>;

struct Engine {
  /// ONNX Runtime's CPU provider with its optimizer off.
  static constexpr const char* reference = "reference";

  std::string provider = reference;  ///< Any other runs the model as ferry::Model does.
  int threads = 0;
  std::map<std::string, std::string> provider_options;
  std::string device;
  bool is_quiet = false;  ///< Says nothing of where the nodes run.
};

/// Gives `values` by name, or else the graph's outputs. The runner does not refer to the module.
Runner open_runner(const graph::Module& module, const Engine& engine,
                   const std::vector<const graph::Value*>& values = {});

/// A copy, without local functions, whose random operators all have a seed. They get the same one,
/// so that two models draw the same numbers however their nodes are named and ordered.
graph::Module seeded(const graph::Module& module);

bool has_random_operators(const graph::Module& module);

/// Shows each of the values on one sample, from the reference engine. It takes as many runs as
/// keep the memory in bounds, for which `module` should have its shapes inferred.
void visit_values(const graph::Module& module, const std::vector<const graph::Value*>& values,
                  const Tensors& inputs,
                  const std::function<void(const graph::Value&, const Tensor&)>& visit,
                  int threads = 0);

}  // namespace ferry::verification
