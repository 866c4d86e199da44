// Lets one model stand in for another whose inputs and outputs are named or typed differently.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/generated_inputs.h"
#include "compare/runner.h"
#include "ir/graph.h"

namespace ferry::verification {

/// Pairs inputs and outputs by name, and those that are left over by their order.
class Pairing {
 public:
  /// Refuses a second model that needs an input for which the first has no partner.
  Pairing(const ir::Module& first, const ir::Module& second);

  /// The sizes that the second model fixes, by the first's inputs.
  const InputShapes& fixed_sizes() const { return fixed_sizes_; }
  const std::vector<std::string>& notes() const { return notes_; }

  Tensors second_inputs(const Tensors& first_inputs) const;
  const std::string& second_output(const std::string& first_output) const;

  /// The second model's runner, taking and giving what the first does. The pairing must outlive it.
  Runner adapt(Runner second) const;

 private:
  struct Pair {
    std::string first, second;
    std::optional<ElementType> first_type, second_type;
  };

  std::vector<Pair> pair_up(const std::vector<ir::Value*>& first,
                            const std::vector<ir::Value*>& second, std::string_view kind);

  std::vector<std::string> notes_;
  std::vector<Pair> inputs_, outputs_;
  InputShapes fixed_sizes_;
};

}  // namespace ferry::verification
