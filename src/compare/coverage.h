// Two models that both give zeros agree on nothing. This tells whether outputs are worth comparing.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compare/output_traits.h"
#include "ferry/tensor.h"

namespace ferry::verification {

/// An output is blank while it has been empty, NaN, or the same for every input, although it
/// depends on the inputs.
class Coverage {
 public:
  explicit Coverage(const std::vector<OutputTraits>& outputs);

  /// Takes a model's answers to one sample. `is_real` is for the user's own data.
  void add(const Tensors& outputs, bool is_real);

  std::set<std::string> blank_outputs() const;

  /// Why a comparison of these answers would show nothing; empty if it would. A blank class or flag
  /// beside floats that vary is no such reason, since one class may well win on all noise.
  std::string why_empty() const;

  /// Names the outputs that are blank or cannot be compared, where `why_empty` does not.
  std::vector<std::string> notes() const;

 private:
  struct Seen {
    OutputTraits traits;
    std::optional<Tensor> first;  // The first with a finite element.
    bool holds_floats = false;
    bool was_filled = false;
    bool has_varied = false;
    int real_samples = 0;
    bool has_real_detail = false;

    bool is_blank() const;
    std::string describe() const;
  };

  std::vector<Seen> outputs_;
};

}  // namespace ferry::verification
