// Without VNNI, the uint8 x int8 kernels of ONNX Runtime and OpenVINO on x86 silently saturate at
// 16 bits.
#pragma once

#include <string>

#include "model_file/int8_survey.h"
#include "model_file/model_file.h"

struct OrtSessionOptions;

namespace ferry {

struct OrtLibrary;

/// Whether this CPU is one on which they do.
bool ort_int8_saturates();

/// Whether the model would saturate on such a CPU, if nothing were done about it.
bool can_saturate(const ModelFile& file);

/// Has ONNX Runtime's optimizer store weights as uint8, whose kernels are slower and exact.
void ask_for_exact_int8(const OrtLibrary& ort, OrtSessionOptions* session);

/// Keeps a quantized model's answers right on this CPU.
class ExactInt8 {
 public:
  /// Refuses a model that cannot be kept from saturating. `has_own_kernels` is for a provider that
  /// runs int8 on this CPU by itself, and saturates as ONNX Runtime does.
  ExactInt8(const ModelFile& file, Options::Optimization optimization, bool has_own_kernels);

  void add_to(const OrtLibrary& ort, OrtSessionOptions* session) const;

  /// The model to open in place of the file's; empty if that will do.
  Bytes replacement() const { return as_bytes(replacement_); }

  /// The exact mode fails on some sound models, such as those whose layers share a zero point. This
  /// says whether to try again, with the layers between Q and DQ nodes computed in float.
  bool recover();

  /// After the session has opened, says what recovering has cost.
  void warn() const;

 private:
  enum class Mode { unneeded, unsigned_weights, in_float };

  void replace_mixed_products();

  const ModelFile& file_;
  Mode mode_ = Mode::unneeded;
  Int8Survey survey_;
  std::string replacement_;
};

}  // namespace ferry
