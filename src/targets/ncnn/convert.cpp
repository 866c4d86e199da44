#include "targets/ncnn/convert.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "analysis/read.h"
#include "base/error.h"
#include "base/log.h"
#include "compare/tolerance.h"
#include "data/interface.h"
#include "data/sources.h"
#include "ir/onnx/io.h"
#include "ir/rewriter.h"
#include "os/file.h"
#include "os/mapped_file.h"
#include "os/output.h"
#include "os/paths.h"
#include "os/temporary_folder.h"
#include "passes/export/nearest.h"
#include "passes/simplify/interface.h"
#include "passes/simplify/simplify.h"
#include "targets/ncnn/check/check.h"
#include "targets/ncnn/check/conventions.h"
#include "targets/ncnn/header.h"
#include "targets/ncnn/lowering.h"
#include "targets/ncnn/phone.h"
#include "tasks/model_recipe.h"

namespace ferry::ncnn {
namespace {

namespace fs = std::filesystem;
using ir::Module;

constexpr std::size_t most_data = 1000;
constexpr int oldest_opset_with_shapes = 7, opset_to_upgrade_to = 11;

/// Checks that every file can be written, before any work is done.
void check_destination(const Destination& to, const OutputWriter& writer) {
  std::error_code ignored;
  const auto resolved = [&](const fs::path& path) {
    return resolved_path(link_target(path), ignored);
  };
  if (resolved(to.param) == resolved(to.bin)) {
    refuse("{} is named for both the .param and the .bin", to.param.string());
  }
  for (const fs::path& path : {to.param, to.bin, to.header}) {
    if (!path.empty()) writer.check(path);
  }
  ir::check_holds_no_weights(to.bin);
  if (fs::is_regular_file(to.header, ignored) &&
      !as_text(MappedFile(to.header).bytes()).starts_with(header_mark)) {
    refuse("{} exists, and ferry did not write it; move it, or choose another prefix",
           to.header.string());
  }
}

/// Gives the model the interface that was asked for, with a batch of 1. Returns the `--shape`
/// arguments that do so.
std::vector<std::string> set_interface(Module& module, const ConvertOptions& options) {
  passes::cut_at(module, options.outputs);
  passes::freeze_initializers(module);
  passes::set_input_shapes(module, options.shapes);
  std::vector<std::string> batches;
  for (const auto& [name, shape] : verification::single_batch(module)) {
    batches.push_back(fmt::format("{}:{}", name, fmt::join(shape, ",")));
  }
  passes::set_input_shapes(module, batches);
  batches.insert(batches.begin(), options.shapes.begin(), options.shapes.end());
  return batches;
}

/// A blob is traced to its value by name, and simplifying leaves some values without one.
void name_values(Module& module) {
  ir::Rewriter rewriter(module);
  for (const Node* node : module.graph().nodes()) {
    for (Value* output : node->outputs()) {
      if (output && output->name().empty()) {
        rewriter.rename(*output, fmt::format("ferry/{}_{}", node->op(), output->id()));
      }
    }
  }
}

std::vector<ConvertReport::Blob> describe_ends(const Network& network,
                                               const std::vector<Network::End>& ends) {
  std::vector<ConvertReport::Blob> described;
  for (const Network::End& end : ends) {
    const Blob& blob = network.blobs[end.blob];
    Shape shape;
    for (const Dim& size : blob.dims) shape.push_back(size.number().value_or(-1));
    described.push_back({end.onnx_name, blob.name, shape, blob.index_limit != 0});
  }
  return described;
}

void describe_network(const Network& network, ConvertReport& report) {
  report.inputs = describe_ends(network, network.inputs);
  report.outputs = describe_ends(network, network.outputs);
  for (const Layer& layer : network.layers) {
    ++report.layers[layer.type];
    report.int8_layers += layer.input_scale != 0 ? 1 : 0;
    report.changed_scales += layer.changes_scales ? 1 : 0;
    if (layer.needs_float32) report.float32_layers.push_back(layer.name);
    if ((layer.disabled_features & any_layer::fp16_arithmetic) != 0)
      report.allows_fp16_arithmetic = false;
  }
}

/// Fails if ncnn's answers differ, or if nothing could be compared and that was not asked for.
Comparison require_agreement(verification::NcnnChecker& checker, const std::string& name,
                             bool force) {
  VerifyReport report;
  checker.check(report);
  using enum Comparison::Verdict;
  if (report.comparison.verdict == unchecked && !force) {
    fail("{}: the result could not be checked, so nothing was written: {}; --force writes it", name,
         report.comparison.reason);
  }
  if (report.comparison.verdict != differs) return report.comparison;
  std::string message = report.comparison.reason;
  if (const auto& first = report.first_difference) {
    message += fmt::format("\n  the first wrong layer is {} \"{}\", which makes \"{}\": {}",
                           first->op, first->node, first->value, first->reason);
  }
  for (const std::string& note : report.comparison.notes) message += "\n  note: " + note;
  fail("{}: in ncnn it gives other answers, so nothing was written:\n  {}", name, message);
}

/// Runs the network in ncnn, as a PC does and as a phone does, and makes it right for both.
void check(Network& network, const Module& original, const Module& simplified,
           const std::string& name, const ConvertOptions& options, ConvertReport& report) {
  const TemporaryFolder folder;
  const Destination trial = {folder.path() / "model.param", folder.path() / "model.bin"};
  const auto write_trial = [&](bool as_on_phone) {
    write_file(trial.param, {as_bytes(param_text(network))});
    write_file(trial.bin, {as_bytes(bin_bytes(network, options.fp16, as_on_phone))});
  };
  write_trial(/*as_on_phone=*/false);
  verification::NcnnChecker checker(original,
                                    {.param = trial.param,
                                     .bin = trial.bin,
                                     .samples = {.data = options.data,
                                                 .given = options.samples,
                                                 .recipe = options.recipe,
                                                 .most_data = most_data,
                                                 .adds_noise = false},
                                     .engine = {.threads = options.threads},
                                     .min_snr_db = options.min_snr_db,
                                     .namesake = &simplified},
                                    name);
  report.check = require_agreement(checker, name, options.force);
  if (report.check.verdict != Comparison::Verdict::agrees) return;

  log::detail("running it with 16-bit storage");
  report.phone_check = keep_float32_where_needed(network, [&] {
    write_trial(/*as_on_phone=*/true);
    return checker.check_on_phone(trial.param, trial.bin);
  });
  if (report.phone_check.verdict == Comparison::Verdict::differs) {
    fail_internally("{}: with every layer in float32, it still differs: {}", name,
                    report.phone_check.reason);
  }
  if (!options.vulkan) return;
  log::detail("running it on Vulkan");
  write_trial(/*as_on_phone=*/false);
  const Comparison& vulkan =
      report.vulkan_check.emplace(checker.check_on_vulkan(trial.param, trial.bin));
  if (vulkan.verdict == Comparison::Verdict::differs)
    fail(
        "{}: on ncnn's Vulkan path it gives other answers, so nothing was written; leave out "
        "--vulkan, and run it on the CPU:\n  {}",
        name, vulkan.reason);
}

}  // namespace

ConvertReport convert(const fs::path& input, const Destination& destination,
                      const ConvertOptions& options) {
  if (options.to != "ncnn") refuse("cannot convert to \"{}\"; expected ncnn or rknn", options.to);
  if (!options.soc.empty() || options.int8 || options.max_drop != 1)
    refuse(
        "--soc, --int8 and --max-drop are for --to rknn; for ncnn, run `ferry quantize --target "
        "ncnn` first");
  if (options.threads < 0) refuse("threads is {}, expected 0 or more", options.threads);
  if (options.min_snr_db && !(*options.min_snr_db >= 0)) {
    refuse("the least SNR is {} dB, expected 0 or more", *options.min_snr_db);
  }
  const std::string name = input.string();
  Module source = analysis::read_model(input);
  OutputWriter writer;
  verification::protect_model(writer, input, source);
  verification::protect_data(writer, options.data, options.recipe);
  check_destination(destination, writer);
  const ModelHeader header = header_of(source, name);
  const std::optional<Recipe> recipe = image_recipe(header, {.recipe = options.recipe});
  const std::vector<std::string> labels = find_labels(header, {.recipe = options.recipe});

  Module original = source.clone();
  const SimplifyOptions simplifying = {
      .shapes = about(name, [&] { return set_interface(original, options); }),
      .opset = source.opset() < oldest_opset_with_shapes ? opset_to_upgrade_to : 0,
      .outputs = options.outputs,
      .data = options.data,
      .samples = options.samples,
      .recipe = options.recipe,
      .threads = options.threads};
  Module simplified =
      passes::simplify(std::move(source), name, simplifying, passes::Purpose::to_work_on).module;
  passes::restore_nearest_resizes(simplified);
  name_values(simplified);

  Network network;
  ConvertReport report;
  try {
    network = about(name, [&] { return lower(simplified); });
    fuse_layers(network);
    prepare_for_writing(network);
    log::detail("running it in ncnn");
    check(network, original, simplified, name, options, report);
  } catch (const Error& error) {
    rethrow_if_ours(error);
    if (!verification::is_quantized(original)) throw;
    throw Error(fmt::format("{}\n  ncnn takes only some int8 models; `ferry quantize --target "
                            "ncnn` writes its form from the float one",
                            error.what()),
                error.kind());
  }
  describe_network(network, report);
  if (report.check.verdict == Comparison::Verdict::unchecked) {
    report.warnings.push_back(
        fmt::format("the result is unchecked: {}. `ferry verify {} {}` checks it later",
                    report.check.reason, name, destination.param.string()));
  }

  const std::string param = param_text(network);
  const std::string bin = bin_bytes(network, options.fp16);
  report.files = {destination.param.string(), destination.bin.string()};
  report.bytes = param.size() + bin.size();
  std::vector<OutputFile> files = {{destination.bin, {as_bytes(bin)}},
                                   {destination.param, {as_bytes(param)}}};
  std::string code;
  if (!destination.header.empty()) {
    code = header_text(destination.header.stem().string(), report, recipe, labels);
    files.push_back({destination.header, {as_bytes(code)}});
    report.files.push_back(destination.header.string());
  }
  writer.write(files);
  return report;
}

}  // namespace ferry::ncnn
