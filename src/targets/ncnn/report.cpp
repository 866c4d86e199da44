#include "targets/ncnn/report.h"

#include <fmt/ranges.h>

#include "base/byte_size.h"
#include "base/tensor.h"
#include "base/text.h"
#include "compare/report.h"

namespace ferry::ncnn {
namespace {

using Blobs = std::vector<ConvertReport::Blob>;

std::string line(std::string_view title, std::string_view text) {
  return fmt::format("{:<8}{}\n", title, printable(text));
}

std::string blobs_text(std::string_view title, const Blobs& blobs) {
  std::string text;
  for (const ConvertReport::Blob& blob : blobs) {
    std::string about = fmt::format("{} {}", blob.name, describe(blob.shape));
    if (blob.is_integer) about += ", of 32-bit integers";
    if (blob.name != blob.onnx_name) about += fmt::format(", renamed from \"{}\"", blob.onnx_name);
    text += line(title, about);
  }
  return text;
}

std::string int8_text(const ConvertReport& report) {
  if (report.int8_layers == 0) return "";
  std::string text = line(
      "int8", report.changed_scales == 0
                  ? fmt::format("{} layers, all with the model's own scales", report.int8_layers)
                  : fmt::format("{} layers; {} have new scales, since ncnn's are symmetric",
                                report.int8_layers, report.changed_scales));
  for (const OutputComparison& output : report.check.outputs) {
    const auto& top1 = output.top1_agreement;
    text += line(
        "cost",
        fmt::format("{} is {:.0f} dB from the quantized ONNX model{}", output.name, output.snr_db,
                    top1 ? fmt::format(", with the same top-1 on {:.1f}%", 100 * *top1) : ""));
  }
  return text;
}

std::string phone_text(const ConvertReport& report) {
  if (report.phone_check.verdict != Comparison::Verdict::agrees) return "";
  constexpr std::size_t most_named = 4;
  const std::span kept = report.float32_layers;
  std::string text = fmt::format("{:.0f} dB with 16-bit storage", report.phone_check.snr_db);
  if (!kept.empty()) {
    text += fmt::format(", once {} kept in float32: {}{}",
                        counted(kept.size(), "layer") + (kept.size() == 1 ? " is" : " are"),
                        fmt::join(kept.first(std::min(kept.size(), most_named)), ", "),
                        kept.size() > most_named ? ", ..." : "");
  }
  return line("phone", text + (report.allows_fp16_arithmetic ? "" : "; 16-bit arithmetic is off"));
}

std::string vulkan_text(const ConvertReport& report) {
  const std::optional<Comparison>& check = report.vulkan_check;
  return check ? line("vulkan", fmt::format("{:.0f} dB {}", check->snr_db, check->notes.front()))
               : "";
}

}  // namespace

std::string to_text(const ConvertReport& report) {
  std::vector<std::string> counts;
  counts.reserve(report.layers.size());
  for (const auto& [type, count] : report.layers)
    counts.push_back(fmt::format("{} {}", count, type));
  std::string text =
      blobs_text("input", report.inputs) + blobs_text("output", report.outputs) +
      line("layers", fmt::to_string(fmt::join(counts, ", "))) + int8_text(report) +
      phone_text(report) + vulkan_text(report) +
      line("wrote", fmt::format("{} ({})", fmt::join(report.files, ", "), size_text(report.bytes)));
  text += "\n";
  for (const std::string& note : report.check.notes) text += "note: " + printable(note) + "\n";
  const bool ran = report.check.verdict != Comparison::Verdict::unchecked;
  return text + (ran ? "in ncnn it " : "") + printable(verification::describe(report.check)) + "\n";
}

}  // namespace ferry::ncnn
