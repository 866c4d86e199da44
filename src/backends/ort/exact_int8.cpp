#include "backends/ort/exact_int8.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/ort/ort.h"
#include "backends/ort/session.h"
#include "base/error.h"
#include "base/log.h"
#include "ir/onnx/io.h"
#include "ir/ort_format/reader.h"
#include "model_file/run_limits.h"
#include "os/cpu_info.h"
#include "os/paths.h"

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

Int8Survey survey_of(const ModelFile& file) {
  const bool has_integers = has_integer_layers(file.header());
  if (!has_integers && !has_operator_with(file.header(), "DequantizeLinear")) return {};
  if (!ir::is_ort_format(file.bytes())) return survey_int8(file.outline(), file.path());
  const auto is_wide = [](const ir::Value* weight) {
    return is_wide_int8(*weight->initializer(), {});
  };
  return {.has_wide_tensors =
              has_integers && std::ranges::any_of(file.outline().graph().initializers(), is_wide)};
}

}  // namespace

bool ort_int8_saturates() {
#ifdef __x86_64__
  // ORT's own check misses VNNI on some CPUs, and slows them for nothing.
  return !has_dot_product(this_cpu().isa);
#else
  return false;
#endif
}

bool can_saturate(const ModelFile& file) { return survey_of(file).has_wide_tensors; }

void ask_for_exact_int8(const OrtLibrary& ort, OrtSessionOptions* session) {
  set_config(ort, session, "session.x64quantprecision", "1");
}

ExactInt8::ExactInt8(const ModelFile& file, Options::Optimization optimization,
                     bool has_own_kernels)
    : file_(file), survey_(ort_int8_saturates() ? survey_of(file) : Int8Survey()) {
  if (!survey_.has_wide_tensors) return;
  if (has_own_kernels || ir::is_ort_format(file.bytes())) {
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
  if (!survey_.has_mixed_products) return;
  ir::Module module = file_.outline().clone();
  remove_mixed_products(module);
  replacement_ = serialize_onnx(module);
}

void ExactInt8::add_to(const OrtLibrary& ort, OrtSessionOptions* session) const {
  if (mode_ == Mode::unsigned_weights) ask_for_exact_int8(ort, session);
  if (mode_ == Mode::in_float) set_config(ort, session, "session.disable_quant_qdq", "1");
  if (!replacement_.empty() && !file_.header().external_files.empty()) {
    set_config(ort, session, "session.model_external_initializers_file_folder_path",
               absolute_path(file_.path()).parent_path().string());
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
