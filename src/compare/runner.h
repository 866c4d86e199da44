// A model that is ready to run, on whatever engine.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ferry/tensor.h"
#include "ir/graph.h"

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
Runner open_runner(const ir::Module& module, const Engine& engine,
                   const std::vector<const ir::Value*>& values = {});

/// A copy, without local functions, whose random operators all have a seed. They get the same one,
/// so that two models draw the same numbers however their nodes are named and ordered.
ir::Module seeded(const ir::Module& module);

bool has_random_operators(const ir::Module& module);

/// Shows each of the values on one sample, from the reference engine. It takes as many runs as
/// keep the memory in bounds, for which `module` should have its shapes inferred.
void visit_values(const ir::Module& module, const std::vector<const ir::Value*>& values,
                  const Tensors& inputs,
                  const std::function<void(const ir::Value&, const Tensor&)>& visit,
                  int threads = 0);

}  // namespace ferry::verification
