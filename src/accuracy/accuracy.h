// The one accuracy budget, for every step that trades accuracy for speed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "compare/runner.h"
#include "data/samples.h"
#include "ferry/accuracy.h"
#include "ir/graph.h"

namespace ferry::verification {

/// Holds the original's answers, which are computed once, and judges candidates against them.
class Judge {
 public:
  /// Reads the data, runs the original on it, and sets a part aside for judging.
  /// A sample that cannot be read or run, or that gives NaN, is left out with a warning;
  /// data of which nothing is left is refused. With no data, inputs are generated.
  Judge(const ir::Module& original, const AccuracyOptions& options, int threads = 0,
        const std::string& name = "the model");
  ~Judge();

  /// All have been read once without fault. Images are read anew by each `inputs()`.
  std::span<const Sample> calibration() const;
  std::span<const Sample> judged() const;  ///< The same ones, where there is only one.
  std::vector<Sample> all() const;         ///< Both parts.
  bool is_generated() const;

  /// The recipe's, or `classify` if the data's labels show that.
  std::optional<Recipe::Task> task() const;
  /// Class names from the data's folders or table, if the model had none and agrees with them.
  const std::vector<std::string>& names_from_data() const;

  /// Why the original's answers show nothing, as when they are all zero. No candidate is within the
  /// budget then. Empty if they do.
  const std::string& unchecked() const;

  /// What was left out or not understood, for the user to see.
  const std::vector<std::string>& warnings() const;

  /// Runs a candidate on the judged samples, or on `most` of them. One that fails is past the
  /// budget; only ferry's own failure is thrown.
  Accuracy judge(const Runner& candidate, std::size_t most = SIZE_MAX) const;

  /// The same on at most `most` of the calibration samples. For searches, such as ranking layers,
  /// which must not overfit the held-out samples.
  Accuracy probe(const Runner& candidate, std::size_t most) const;

 private:
  struct State;
  std::unique_ptr<const State> state_;
};

}  // namespace ferry::verification
