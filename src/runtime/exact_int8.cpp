#include "runtime/exact_int8.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/isa.h"
#include "base/log.h"
#include "runtime/ort.h"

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

}  // namespace

bool ort_int8_saturates() {
#ifdef __x86_64__
  // ORT has its own test, but that takes a CPU with VNNI for one without, and slows it for nothing.
  return !has_dot_product(supported_isas().back());
#else
  return false;
#endif
}

bool is_quantized(const ModelHeader& header) {
  return has_operator_with(header, "DequantizeLinear") || has_integer_layers(header);
}

ExactInt8::ExactInt8(const ModelHeader& header, Options::Optimization optimization)
    : header_(header),
      optimization_(optimization),
      mode_(ort_int8_saturates() && is_quantized(header) ? Mode::unsigned_weights
                                                         : Mode::unneeded) {}

void ExactInt8::add_to(const OrtLibrary& ort, OrtSessionOptions* session) const {
  if (mode_ == Mode::unneeded) return;
  const char* key =
      mode_ == Mode::in_float ? "session.disable_quant_qdq" : "session.x64quantprecision";
  ort.check(ort->AddSessionConfigEntry(session, key, "1"));
}

bool ExactInt8::recover() {
  if (mode_ != Mode::unsigned_weights) return false;
  mode_ = Mode::in_float;
  return true;
}

void ExactInt8::warn() const {
  if (mode_ == Mode::unneeded) return;
  if (mode_ == Mode::unsigned_weights) {
    const bool is_skipped =
        optimization_ < Options::Optimization::extended && has_integer_layers(header_);
    const bool is_missed = header_.operators.contains("QLinearMatMul") &&
                           header_.opsets.contains("") && header_.opsets.at("") >= 21;
    if (!is_skipped && !is_missed) return;
    return log::warning(fmt::format(
        "{}: on this CPU, which has no VNNI, ONNX Runtime's {} may saturate", header_.name,
        is_skipped ? "integer layers below extended optimization" : "QLinearMatMul of opset 21"));
  }
  log::warning(fmt::format(
      "{}: ONNX Runtime cannot load it in its exact int8 mode, which this CPU needs, so {}; "
      "`ferry quantize` writes models that it can",
      header_.name,
      has_integer_layers(header_) ? "its integer layers may saturate" : "it runs in float"));
}

}  // namespace ferry
