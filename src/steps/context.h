#pragma once

#include <optional>
#include <string>

#include "accuracy/accuracy.h"
#include "ferry/simplify.h"
#include "ir/graph.h"

namespace ferry::steps {

/// What the steps on one model share: the simplified model, the data, and the judge of accuracy.
class Context {
 public:
  /// A command times its one result. deploy races all the results afterwards, so there no step
  /// times its own.
  enum class Use { alone, chained };

  /// `name` stands for the model in messages.
  Context(std::string name, AccuracyOptions accuracy, int threads, Use use);

  /// The step before any other. It gives the model the recipe and the class names of the options.
  /// Of `options` it takes the shapes and the opset, and with `on_data` it is checked on the data.
  void simplify(ir::Module original, SimplifyOptions options, bool on_data);

  const std::string& name() const { return name_; }
  bool is_alone() const { return use_ == Use::alone; }
  ir::Module& simplified() { return simplified_; }
  const SimplifyReport& simplify_report() const { return simplify_report_; }

  /// What a result must be no slower than: the model as it came if it was kept, or else simplified.
  const ir::Module& baseline() const { return original_ ? *original_ : simplified_; }

  /// The data, for a check of this model that must agree.
  verification::SampleSettings samples_for(const ir::Module& module) const;

  /// The first call runs the simplified model on all the data.
  const verification::Judge& judge();

  /// For a lossy step. Alone, it fails if there is nothing to judge on, unless it is forced.
  const verification::Judge& require_judge(bool force);

  /// Those of simplifying and of the judge.
  std::vector<std::string> warnings() const;

 private:
  std::string name_;
  AccuracyOptions accuracy_;
  int threads_;
  Use use_;
  std::optional<ir::Module> original_;
  ir::Module simplified_;
  SimplifyReport simplify_report_;
  std::optional<verification::Judge> judge_;
};

}  // namespace ferry::steps
