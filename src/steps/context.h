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
  /// `alone` is a command, whose step times its result. `chained` is deploy, which times last.
  enum class Use { alone, chained };

  /// `name` stands for the model in messages.
  Context(std::string name, AccuracyOptions accuracy, int threads, Use use);

  /// Must be called first. Applies the shapes and opset in `options`, and stores the recipe and
  /// class names in the model. With `on_data`, the result is checked on the user's data.
  void simplify(ir::Module original, SimplifyOptions options, bool on_data);

  const std::string& name() const { return name_; }
  bool is_alone() const { return use_ == Use::alone; }
  ir::Module& simplified() { return simplified_; }
  const SimplifyReport& simplify_report() const { return simplify_report_; }

  /// The timing baseline: the original model if it was kept, or else the simplified one.
  const ir::Module& baseline() const { return original_ ? *original_ : simplified_; }

  /// The samples for an exact check of this model.
  verification::SampleSettings samples_for(const ir::Module& module) const;

  /// The first call runs the simplified model on all the data.
  const verification::Judge& judge();

  /// For a lossy step. Alone, it fails if there is nothing to judge on, unless it is forced.
  const verification::Judge& require_judge(bool force);

  /// The simplifier's warnings and the judge's.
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
