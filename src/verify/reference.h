// The check that every step makes before it writes a model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ferry/verify.h"
#include "graph/graph.h"
#include "verify/recording.h"
#include "verify/runner.h"
#include "verify/samples.h"
#include "verify/tolerance.h"

namespace ferry::verification {

/// Where a comparison first failed.
struct Mismatch {
  Tensors inputs;
  std::string output;
};

/// A model's answers on some samples. Its session is closed once they are known.
class Reference {
 public:
  /// Refuses data or shapes that do not suit the model. A model that cannot be run is no error.
  Reference(const graph::Module& original, const SampleSettings& settings, Engine engine = {},
            const std::string& name = "the model");

  /// Why nothing can be checked against this model; empty if it can.
  const std::string& unchecked() const { return recording_.failure; }

  /// Runs the candidate on the same samples and engine, and holds it to the original's precision.
  /// One that fails to load or to run differs.
  Comparison compare(const graph::Module& candidate) const;

  /// Brings a result into the form of the expected one, for an engine that has fewer forms.
  using Conform = Tensor (*)(const Tensor& actual, const Tensor& expected);

  /// The same for any runner and tolerance.
  Comparison compare(const Opener& open, Precision precision, std::optional<double> snr_db = {},
                     std::optional<Mismatch>* mismatch = nullptr, Conform conform = nullptr) const;

 private:
  bool is_within_own_noise(std::size_t answer, const std::string& output,
                           const Difference& difference) const;

  graph::Module original_;
  Engine engine_;
  Recording recording_;
  mutable std::optional<std::vector<Tensors>> nudged_outputs_;  // Made on the first mismatch.
};

}  // namespace ferry::verification
