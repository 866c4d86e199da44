#include "backends/ort/exact_int8.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/ort/ort.h"
#include "base/error.h"
#include "base/log.h"
#include "model_file/ort_format.h"
#include "model_file/run_limits.h"
#include "os/isa.h"

namespace ferry {
namespace {

bool has_operator_with(const ModelHeader& header, std::string_view word) {
  return std::ranges::any_of(header.operators, [&](const auto& entry) {
    return entry.first.find(word) != std::string::npos;
  });
}

bool has_integer_layers(const ModelHeader& header) {
  const auto has = [&](std::string_view word) { return has_operator_with(header, word); };
  return has("QLinear") || has("Integer") || has("::QGemm") || has("::QAttention") ||
         has("::DynamicQuantize");
}

/// Calls `action` with the model's bytes.
auto with_bytes_of(const ModelFile& file, const auto& action) {
  return file.path().empty() ? action(file.bytes()) : action(MappedFile(file.path()).bytes());
}

Int8Survey survey_of(const ModelFile& file) {
  const bool has_integers = has_integer_layers(file.header());
  if (!has_integers && !has_operator_with(file.header(), "DequantizeLinear")) return {};
  return with_bytes_of(file, [&](Bytes bytes) -> Int8Survey {
    if (!is_ort_format(bytes)) return survey_int8(bytes, file.path().parent_path());
    return {.has_wide_tensors = has_integers && ort_model_has_wide_int8(bytes)};
  });
}

}  // namespace

bool ort_int8_saturates() {
#ifdef __x86_64__
  // ORT has its own test, but that takes a CPU with VNNI for one without, and slows it for nothing.
  return !has_dot_product(supported_isas().back());
#else
  return false;
#endif
}

bool can_saturate(const ModelFile& file) { return survey_of(file).has_wide_tensors; }

void ask_for_exact_int8(const OrtLibrary& ort, OrtSessionOptions* session) {
  ort.check(ort->AddSessionConfigEntry(session, "session.x64quantprecision", "1"));
}

ExactInt8::ExactInt8(const ModelFile& file, Options::Optimization optimization,
                     bool has_own_kernels)
    : file_(file), survey_(ort_int8_saturates() ? survey_of(file) : Int8Survey()) {
  if (!survey_.has_wide_tensors) return;
  if (has_own_kernels || with_bytes_of(file, is_ort_format)) {
    refuse(
        "{}: its int8 weights would saturate {} on this CPU, which has no VNNI; {}, or quantize it "
        "again with `ferry quantize`",
        file.header().name, has_own_kernels ? "in that provider" : "in the .ort format",
        has_own_kernels ? "use --provider ferry" : "run its .onnx file");
  }
  mode_ = Mode::unsigned_weights;
  optimization = std::min(optimization, RunLimits::of(file.header()).optimization);
  if (survey_.needs_rewriting || optimization < Options::Optimization::extended) {
    replace_mixed_products();
  }
}

void ExactInt8::replace_mixed_products() {
  if (survey_.has_mixed_products) replacement_ = with_bytes_of(file_, without_mixed_products);
}

void ExactInt8::add_to(const OrtLibrary& ort, OrtSessionOptions* session) const {
  const auto set = [&](const char* key, const std::string& value) {
    ort.check(ort->AddSessionConfigEntry(session, key, value.c_str()));
  };
  if (mode_ == Mode::unsigned_weights) ask_for_exact_int8(ort, session);
  if (mode_ == Mode::in_float) set("session.disable_quant_qdq", "1");
  if (!replacement_.empty() && !file_.header().external_files.empty()) {
    set("session.model_external_initializers_file_folder_path",
        absolute(file_.path()).parent_path());
  }
}

bool ExactInt8::recover() {
  if (mode_ != Mode::unsigned_weights) return false;
  mode_ = Mode::in_float;
  replace_mixed_products();
  return true;
}

void ExactInt8::warn() const {
  if (mode_ != Mode::in_float || !has_operator_with(file_.header(), "DequantizeLinear")) return;
  log::warning(fmt::format(
      "{}: ONNX Runtime cannot load it in its exact int8 mode, which this CPU needs, so its layers "
      "between Q and DQ nodes run in float; `ferry quantize` writes models that it can",
      file_.header().name));
}

}  // namespace ferry
