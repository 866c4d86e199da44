// The check that every step makes before it writes a model.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compare/agreement.h"
#include "compare/recording.h"
#include "compare/runner.h"
#include "compare/tolerance.h"
#include "data/samples.h"
#include "ferry/verify.h"
#include "ir/graph.h"

namespace ferry::verification {

/// Where a comparison first failed.
struct Mismatch {
  Tensors inputs;
  std::string output;
};

/// The tolerances for comparing another engine's outputs with the model's.
struct Terms {
  Precision precision = Precision::float32;
  std::optional<double> stated_snr_db;  ///< The user's. It leaves no allowance for rounding.
  bool is_across_engines = false;       ///< See least_snr_db_across_engines.
  bool skips_non_finite = false;        ///< Engines differ in how far a NaN spreads.
  std::size_t most_samples = SIZE_MAX;  ///< Besides rescaled ones for blank outputs.
  /// Brings a result into the form of the expected one, for an engine that has fewer forms.
  Tensor (*conform)(const Tensor& actual, const Tensor& expected) = nullptr;

  double snr_db() const;
};

/// A model's answers on some samples. Its session is closed once they are known.
class Reference {
 public:
  /// Refuses data or shapes that do not suit the model. A model that cannot be run is no error.
  Reference(const ir::Module& original, const SampleSettings& settings, const Engine& engine = {},
            const std::string& name = "the model");

  /// From answers that the reference engine has given already.
  Reference(const ir::Module& original, Recording recording);

  bool has_run() const { return !recording_.answers.empty(); }
  /// Why a comparison with this model cannot pass: it did not run, or its outputs were blank.
  const std::string& unchecked() const { return recording_.failure; }

  /// Runs the candidate on the same samples and engine, and holds it to the original's precision.
  /// One that fails to load or to run differs, but ferry's own failure is thrown.
  Comparison compare(const ir::Module& candidate) const;

  /// The same for any runner and terms.
  Comparison compare(const Opener& open, const Terms& terms,
                     std::optional<Mismatch>* mismatch = nullptr) const;

  const Engine& engine() const { return engine_; }

 private:
  struct Excess {
    const Answer* answer;
    const OutputTraits* output;
    Difference difference;
  };

  /// Fills in the figures of `result`.
  std::vector<Excess> measure(const Runner& run, const Terms& terms, Comparison& result) const;

  Engine engine_;
  Agreement agreement_;
  Recording recording_;
};

}  // namespace ferry::verification
