#include "steps/exported_model.h"

#include <algorithm>

#include "analysis/read.h"
#include "base/error.h"
#include "compare/reference.h"
#include "compare/shipping.h"
#include "data/convert.h"
#include "data/interface.h"
#include "ir/onnx/io.h"
#include "passes/export/nearest.h"
#include "passes/export/settle.h"
#include "tasks/model_recipe.h"

namespace ferry::steps {
namespace {

using namespace passes;
using namespace verification;

ir::Module mended(ir::Module module) {
  pick_rows_as_pytorch(module);
  return module;
}

}  // namespace

ExportedModel::ExportedModel(const std::filesystem::path& path)
    : module_(mended(analysis::read_model(path))),
      agreement_(seeded(module_), {}),
      coverage_(agreement_.outputs()) {}

void ExportedModel::open() { runner_ = open_runner(agreement_.model(), {}); }

Tensors ExportedModel::run(const std::string& title, const Tensors& inputs) {
  constexpr std::size_t most_bytes = std::size_t{1} << 28;
  Tensors outputs = runner_(inputs);
  if (recorded_bytes_ > most_bytes) return outputs;
  Tensors kept;
  for (const auto& [name, input] : inputs) {
    recorded_bytes_ += kept.emplace(name, copy_of(input)).first->second.byte_size();
  }
  for (const auto& [name, output] : outputs) recorded_bytes_ += output.byte_size();
  Sample sample{title, [kept] { return kept; }};
  recording_.answers.push_back({std::move(sample), outputs});
  return outputs;
}

const OutputTraits& ExportedModel::traits(const std::string& output) const {
  const auto found = std::ranges::find(agreement_.outputs(), output, &OutputTraits::name);
  if (found == agreement_.outputs().end()) fail("its file has no output \"{}\"", output);
  return *found;
}

Difference ExportedModel::compare(const std::string& output, const Tensors& inputs,
                                  const Tensor& expected, const Tensor& actual) const {
  // ONNX Runtime computes some float64 operators in float32. In a quantization-aware model, one ulp
  // can move a value by a whole quantization step.
  const Precision precision = is_quantized(module_)
                                  ? Precision::int8
                                  : std::max(float_precision(module_), Precision::float32);
  Difference difference =
      Agreement::measure(traits(output), expected, actual, min_snr_db(precision));
  if (!difference.excess.empty() && agreement_.is_rounding(traits(output), inputs, difference)) {
    difference.excess.clear();
  }
  return difference;
}

std::string ExportedModel::settle_recipe(const std::string& name) {
  const ModelHeader header = header_of(module_, name);
  const std::optional<Recipe> recipe = find_recipe(header, {});
  if (!recipe) return "{}";
  std::string json = settled(*recipe, header, recording_).to_json();
  module_.info.set_metadata("ferry.recipe", json);
  return json;
}

std::vector<std::string> ExportedModel::check_default_run() {
  runner_ = nullptr;
  std::vector<std::string> warnings;
  verification::check_default_run(module_, Reference(module_, std::move(recording_)), warnings);
  return warnings;
}

std::uint64_t ExportedModel::write(const std::filesystem::path& path,
                                   const OutputWriter& writer) const {
  return ir::write_onnx(module_, path, ir::ExternalData::as_needed, writer);
}

}  // namespace ferry::steps
