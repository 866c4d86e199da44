// The check that every step makes before it writes a model.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ferry/model.h"
#include "ferry/verify.h"
#include "verify/samples.h"

namespace ferry::graph {
class Model;
}

namespace ferry::verify {

/// A model's answers on some samples, from ONNX Runtime with its optimizer off. The session is
/// closed once they are known, so that no two are ever open together.
class Reference {
 public:
  /// Refuses data or shapes that do not suit the model. A model that cannot be run is no error.
  Reference(const graph::Model& original, const SampleSettings& settings);

  /// Why nothing can be checked against this model; empty if it can.
  const std::string& unchecked() const { return unchecked_; }

  /// Runs the candidate on the same samples. One that fails to load or to run differs.
  Comparison compare(const graph::Model& candidate) const;

 private:
  std::string unchecked_;
};

}  // namespace ferry::verify
