#include "targets/rknn/convert.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "accuracy/accuracy_report.h"
#include "analysis/read.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "base/tensor.h"
#include "base/text.h"
#include "compare/tolerance.h"
#include "data/sources.h"
#include "model_file/input_check.h"
#include "model_file/rknn_file.h"
#include "os/mapped_file.h"
#include "os/platform.h"
#include "steps/context.h"
#include "steps/model_output.h"
#include "targets/ncnn/check/conventions.h"
#include "targets/rknn/toolkit.h"

namespace ferry::rknn {
namespace {

constexpr int newest_opset = 19, oldest_opset = 12;

void check_options(const ConvertOptions& options, const AccuracyOptions& accuracy) {
  if (is_windows()) refuse("Rockchip's toolkit runs only on Linux; convert there, or in WSL");
  if (options.soc.empty()) refuse("name the board's chip, as in --soc rk3588");
  if (options.vulkan || options.min_snr_db)
    refuse("--vulkan and --min-snr are for ncnn; for rknn, --max-drop sets the budget");
  if (options.int8 && options.fp16) refuse("give --int8 or --fp16, not both");
  if (options.int8 && accuracy.data.empty() && accuracy.samples.empty())
    refuse("int8 needs samples of your inputs; give some with --data");
}

/// Those that were asked for, and else a batch of 1. The NPU takes no other dynamic axis.
std::vector<std::string> fixed_shapes(const ir::Module& module, std::vector<std::string> shapes) {
  for (const auto& [name, shape] : verification::single_batch(module)) {
    const auto names_it = [&, &input = name](const std::string& given) {
      return given.starts_with(input + ':') || given.find(':') == std::string::npos;
    };
    if (std::ranges::none_of(shapes, names_it))
      shapes.push_back(fmt::format("{}:{}", name, fmt::join(shape, ",")));
  }
  return shapes;
}

void check_interface(const ModelHeader& header) {
  using enum ElementType;
  for (const auto* ends : {&header.inputs, &header.outputs}) {
    for (const TensorInfo& end : *ends) {
      if (has_dynamic_axis(end)) {
        refuse("{}: \"{}\" is {}, and the NPU takes only fixed shapes; {}", header.name, end.name,
               describe(end),
               ends == &header.inputs ? fmt::format("give them with --shape {}:1,...", end.name)
                                      : "cut the model before the size varies, with --outputs");
      }
      if (std::ranges::count(std::array{float32, int8, uint8, int32, int64}, end.type) == 0)
        refuse("{}: \"{}\" is {}; for the NPU, make it float32 or an integer", header.name,
               end.name, describe(end));
    }
  }
}

std::vector<ConvertReport::Blob> blobs_of(const std::vector<TensorInfo>& ends) {
  std::vector<ConvertReport::Blob> blobs;
  blobs.reserve(ends.size());
  for (const TensorInfo& end : ends)
    blobs.push_back({end.name, end.name, *end.shape, end.type != ElementType::float32});
  return blobs;
}

}  // namespace

ConvertReport convert(const std::filesystem::path& input, const std::filesystem::path& file,
                      const ConvertOptions& options, const AccuracyOptions& accuracy) {
  check_options(options, accuracy);
  const std::string name = input.string();
  ir::Module source = analysis::read_model(input);
  OutputWriter writer = steps::writer_for(accuracy);
  verification::protect_model(writer, input, source);
  writer.check(file);
  writer.check(description_path(file));
  const bool is_quantized = verification::is_quantized(source);

  const int opset = std::clamp<int>(source.opset(), oldest_opset, newest_opset);
  const SimplifyOptions simplifying = {.shapes = fixed_shapes(source, options.shapes),
                                       .opset = opset == source.opset() ? 0 : opset,
                                       .outputs = options.outputs};
  steps::Context context(name, accuracy, options.threads, steps::Context::Use::alone);
  context.simplify(std::move(source), simplifying, /*on_data=*/false);
  ModelHeader header = header_of(context.simplified(), name);
  check_interface(header);
  Toolkit toolkit(header.metadata[soc_key] = options.soc);
  const verification::Judge& judge = context.require_judge(options.force);

  std::filesystem::path built;
  try {
    built = toolkit.build(
        context.simplified(),
        judge.calibration().first(options.int8 && !is_quantized ? judge.calibration().size() : 0));
  } catch (const Error& error) {
    rethrow_if_ours(error);
    fail("{}: {}; cut the model before that with --outputs, and do the rest in your program", name,
         error.what());
  }
  ConvertReport report{.files = {file.string(), description_path(file).string()},
                       .inputs = blobs_of(header.inputs),
                       .outputs = blobs_of(header.outputs),
                       .warnings = context.warnings(),
                       .soc = options.soc,
                       .precision = options.int8 || is_quantized ? "int8" : "fp16"};
  const Accuracy& loss = report.accuracy.emplace(
      judge.judge([&](const Tensors& inputs) { return toolkit.simulate(inputs); }));
  if (!judge.unchecked().empty()) {
    report.check.reason = judge.unchecked();
    report.warnings.push_back("the result is unchecked: " + judge.unchecked());
  } else if (loss.is_within_budget) {
    report.check = {.verdict = Comparison::Verdict::agrees, .snr_db = loss.snr_db};
  } else {
    fail(
        "{}: in Rockchip's simulator, {} is past the budget: {}; nothing was written. Raise "
        "--max-drop{}",
        name, report.precision, loss.reason, options.int8 ? ", or leave out --int8" : "");
  }

  const MappedFile model(built);
  report.bytes = model.bytes().size();
  writer.write({{file, {model.bytes()}},
                {description_path(file), {as_bytes(describe_rknn(header, model.bytes()))}}});
  return report;
}

std::string to_text(const ConvertReport& report) {
  std::string text;
  const auto add = [&](std::string_view title, const std::string& line) {
    text += fmt::format("{:<8}{}\n", title, printable(line));
  };
  for (const auto& blob : report.inputs) add("input", blob.name + ' ' + describe(blob.shape));
  for (const auto& blob : report.outputs) add("output", blob.name + ' ' + describe(blob.shape));
  add("wrote", fmt::format("{} ({}, {} for the {})", fmt::join(report.files, ", "),
                           size_text(report.bytes), report.precision, report.soc));
  if (report.check.verdict != Comparison::Verdict::agrees) return text;
  return text + "\nin Rockchip's simulator it is within the budget: " +
         printable(verification::describe(report.accuracy.value())) + '\n';
}

}  // namespace ferry::rknn
