// Without VNNI, ONNX Runtime's x86 kernels for uint8 x int8 saturate at 16 bits, in silence.
#pragma once

#include "runtime/header.h"

struct OrtSessionOptions;

namespace ferry {

struct OrtLibrary;

/// Whether this CPU is one on which they do.
bool ort_int8_saturates();

/// Whether ONNX Runtime may run some of the model on those kernels.
bool is_quantized(const ModelHeader& header);

/// Keeps a quantized model's answers right on such a CPU.
class ExactInt8 {
 public:
  ExactInt8(const ModelHeader& header, Options::Optimization optimization);

  /// Has the optimizer store weights as uint8, whose kernels are slower and exact.
  void add_to(const OrtLibrary& ort, OrtSessionOptions* session) const;

  /// That step fails on some sound models, such as those whose layers share a zero point. This says
  /// whether to try again, with the layers between Q and DQ nodes computed in float.
  bool recover();

  /// After the session has opened, says what recovering has cost, or what the mode does not reach.
  void warn() const;

 private:
  enum class Mode { unneeded, unsigned_weights, in_float };

  const ModelHeader& header_;
  Options::Optimization optimization_;
  Mode mode_;
};

}  // namespace ferry
