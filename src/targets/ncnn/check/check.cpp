#include "targets/ncnn/check/check.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/elements.h"
#include "base/error.h"
#include "compare/reference.h"
#include "data/convert.h"
#include "data/interface.h"
#include "os/mapped_file.h"
#include "targets/ncnn/check/conventions.h"
#include "targets/ncnn/check/first_layer.h"

namespace ferry::verification {
namespace {

using Names = std::vector<std::string>;
using Blobs = std::map<std::string, std::string>;  ///< By their ONNX names.

/// By name, and those that are left over by their order.
Blobs pair_up(const std::vector<ir::Value*>& values, Names spare, const NcnnParam& param,
              NcnnNames& names, std::string_view kind, Names& notes) {
  const std::string listed = fmt::format("\"{}\"", fmt::join(spare, "\", \""));
  const bool takes_any_blob = kind == "output";
  Blobs blobs;
  Names unnamed;
  for (const ir::Value* value : values) {
    const std::string& name = value->name();
    if (blobs.contains(name)) continue;
    std::string& blob = blobs[name] = names.claim(name);
    if (!param.has(blob)) blob = name;
    if (std::erase(spare, blob) == 0 && !(takes_any_blob && param.has(blob)))
      unnamed.push_back(name);
  }
  if (unnamed.size() > spare.size() || (!takes_any_blob && unnamed.size() != spare.size())) {
    refuse("its {}s are {}, but the ONNX model has {}; were the two made from one model?", kind,
           listed, blobs.size());
  }
  // pnnx numbers them in the model's order, which need not be the file's.
  const auto is_numbered = [](const std::string& x) {
    return x.starts_with("out") || x.starts_with("in");
  };
  if (std::ranges::all_of(spare, is_numbered)) {
    std::ranges::sort(spare, {}, [](const std::string& x) { return std::pair(x.size(), x); });
  }
  for (std::size_t i = 0; i < unnamed.size(); ++i) {
    blobs[unnamed[i]] = spare[i];
    notes.push_back(
        fmt::format("{} \"{}\" is taken to be blob \"{}\"", kind, unnamed[i], spare[i]));
  }
  return blobs;
}

/// The sizes that the Input layers give to the model's dynamic axes.
InputShapes declared_sizes(const ir::Module& model, const NcnnParam& param, const Blobs& inputs) {
  constexpr int w = 0, h = 1, c = 2, d = 11;
  InputShapes shapes;
  for (const TensorInfo& input : header_of(model, "").inputs) {
    if (!input.shape) continue;
    const auto& settings = param.producer(inputs.at(input.name)).settings;
    const std::size_t rank = ncnn_dims(ir::to_dims(*input.shape)).size();
    const std::array keys = {w, h, rank == 4 ? d : c, c};
    Shape& shape = shapes[input.name] = *input.shape;
    for (std::size_t i = 0; i < std::min(rank, shape.size()); ++i) {
      std::int64_t& size = shape[shape.size() - 1 - i];
      if (size >= 0 || !settings.contains(keys[i])) continue;
      const std::string& text = settings.at(keys[i]);
      std::from_chars(text.data(), text.data() + text.size(), size);
      if (size <= 0) size = -1;
    }
  }
  return shapes;
}

Tensors ncnn_inputs(const Tensors& inputs, const Blobs& blobs, const NcnnParam& param) {
  Tensors result;
  for (const auto& [name, blob] : blobs) {
    const Tensor& tensor = inputs.at(name);
    result[blob] =
        from_doubles(param.holds_indices(blob) ? ElementType::int32 : ElementType::float32,
                     *to_numbers(ncnn_dims(ir::to_dims(tensor.shape()))), to_doubles(tensor));
  }
  return result;
}

Precision precision_of(const ir::Module& model, const NcnnParam& param, const NcnnProcess& ncnn) {
  if (is_quantized(model) || param.has_int8_layers()) return Precision::int8;
  return std::max(float_precision(model),
                  ncnn.has_float16_weights() ? Precision::float16 : Precision::float32);
}

}  // namespace

NcnnChecker::NcnnChecker(const ir::Module& model, NcnnCheck check, const std::string& name)
    : check_(std::move(check)),
      param_(read_ncnn_param(check_.param)),
      single_(with_shapes(model, single_batch(model))) {
  const MappedFile is_readable(check_.bin);
  about(check_.param.string(), [&] {
    NcnnNames names;
    const ir::Graph& graph = single_.graph();
    inputs_ = pair_up(graph.required_inputs(), param_.inputs(), param_, names, "input", notes_);
    outputs_ = pair_up(graph.outputs(), param_.outputs(), param_, names, "output", notes_);
  });
  ncnn_.emplace(check_.param, check_.bin, check_.engine.threads);
  if (!ncnn_->absence().empty()) return;
  precision_ = precision_of(model, param_, *ncnn_);
  single_ = with_shapes(single_, declared_sizes(single_, param_, inputs_));
  reference_.emplace(single_, check_.samples, check_.engine, name);
}

Tensors NcnnChecker::run(const Tensors& sample, const Names& halved) {
  ncnn_->feed(ncnn_inputs(last_inputs_ = sample, inputs_, param_), /*keeps_blobs=*/false, halved);
  Names blobs;
  for (const auto& [name, blob] : outputs_) blobs.push_back(blob);
  const std::vector<Tensor> results = ncnn_->extract(blobs);
  Tensors named;
  for (const auto& [name, blob] : outputs_) named.emplace(name, results[named.size()]);
  return named;
}

Terms NcnnChecker::terms_for(Precision precision) const {
  return {.precision = precision,
          .stated_snr_db = check_.min_snr_db,
          .is_across_engines = true,
          .conform = conformed};
}

void NcnnChecker::check(VerifyReport& report) {
  Comparison& comparison = report.comparison;
  if (!reference_) {
    comparison.reason = ncnn_->absence();
    return;
  }
  std::optional<Mismatch> mismatch;
  const Runner in_float32 = [this](const Tensors& sample) { return run(sample, {}); };
  comparison =
      reference_->compare([&] { return Runner(in_float32); }, terms_for(precision_), &mismatch);
  comparison.notes.insert(comparison.notes.begin(), notes_.begin(), notes_.end());
  if (comparison.verdict == Comparison::Verdict::differs) find_first_difference(mismatch, report);
}

Comparison NcnnChecker::check_on_phone(const std::filesystem::path& param,
                                       const std::filesystem::path& bin) {
  ncnn_->load(param, bin);
  return compare_in_16_bits(read_ncnn_param(param).half_precision_blobs());
}

Comparison NcnnChecker::check_on_vulkan(const std::filesystem::path& param,
                                        const std::filesystem::path& bin) {
  const std::string gpu = ncnn_->use_vulkan();
  ncnn_->load(param, bin);
  Comparison comparison = compare_in_16_bits({});
  comparison.notes.insert(comparison.notes.begin(), "on " + gpu);
  return comparison;
}

Comparison NcnnChecker::compare_in_16_bits(const Names& halved) {
  Terms terms = terms_for(std::max(precision_, Precision::float16));
  terms.stated_snr_db.reset();
  if (check_.min_snr_db) terms.stated_snr_db = std::min(*check_.min_snr_db, terms.snr_db());
  terms.most_samples = 8;
  const Runner halving = [&](const Tensors& sample) { return run(sample, halved); };
  return reference_->compare([&] { return Runner(halving); }, terms);
}

void NcnnChecker::find_first_difference(const std::optional<Mismatch>& mismatch,
                                        VerifyReport& report) const {
  Comparison& comparison = report.comparison;
  if (param_.lacks_last_line_end) {
    comparison.notes.emplace_back("the .param file ends within a line, so it may be cut off");
  }
  try {
    const Witness witness{check_.namesake ? *check_.namesake : single_,
                          mismatch ? mismatch->inputs : last_inputs_};
    // The first process may have crashed.
    NcnnProcess again(check_.param, check_.bin, check_.engine.threads);
    again.feed(ncnn_inputs(witness.inputs, inputs_, param_), /*keeps_blobs=*/true);
    report.first_difference =
        first_wrong_layer(witness, param_, again, mismatch ? outputs_.at(mismatch->output) : "",
                          comparison.min_snr_db);
  } catch (const Error& error) {
    rethrow_if_ours(error);
    comparison.notes.push_back(fmt::format("the layer at fault was not found: {}", error.what()));
  }
}

}  // namespace ferry::verification
