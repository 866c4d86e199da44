#include "verify/ncnn/check.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/elements.h"
#include "base/error.h"
#include "base/mapped_file.h"
#include "verify/convert.h"
#include "verify/interface.h"
#include "verify/ncnn/conventions.h"
#include "verify/ncnn/first_layer.h"
#include "verify/reference.h"

namespace ferry::verification {
namespace {

using Names = std::vector<std::string>;
using Blobs = std::map<std::string, std::string>;  ///< By their ONNX names.

// Below float32's usual 80: ncnn takes Winograd with large tiles, and approximates exp and erf.
constexpr double least_float_snr_db = 60;

/// By name, and those that are left over by their order.
Blobs pair_up(const std::vector<graph::Value*>& values, Names spare, const NcnnParam& param,
              NcnnNames& names, std::string_view kind, Names& notes) {
  const std::string listed = fmt::format("\"{}\"", fmt::join(spare, "\", \""));
  const bool takes_any_blob = kind == "output";
  Blobs blobs;
  Names unnamed;
  for (const graph::Value* value : values) {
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

/// The sizes that the Input layers give to axes that the model leaves free.
InputShapes declared_sizes(const graph::Module& model, const NcnnParam& param,
                           const Blobs& inputs) {
  constexpr int w = 0, h = 1, c = 2, d = 11;
  InputShapes shapes;
  for (const TensorInfo& input : interface_of(model, "").inputs) {
    if (!input.shape) continue;
    const auto& settings = param.producer(inputs.at(input.name)).settings;
    const std::size_t rank = ncnn_dims(graph::to_dims(*input.shape)).size();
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
                     *to_numbers(ncnn_dims(graph::to_dims(tensor.shape()))), to_doubles(tensor));
  }
  return result;
}

Precision precision_of(const graph::Module& model, const NcnnParam& param,
                       const NcnnProcess& ncnn) {
  if (is_quantized(model) || param.has_int8_layers()) return Precision::int8;
  return std::max(float_precision(model),
                  ncnn.has_float16_weights() ? Precision::float16 : Precision::float32);
}

}  // namespace

void check_ncnn(const graph::Module& model, const NcnnCheck& check, VerifyReport& report) {
  const NcnnParam param = read_ncnn_param(check.param);
  const MappedFile is_readable(check.bin);
  graph::Module single = with_shapes(model, single_batch(model));
  Names notes;
  NcnnNames names;
  const auto [inputs, outputs] = about(check.param.string(), [&] {
    const graph::Graph& graph = single.graph();
    Blobs first = pair_up(graph.required_inputs(), param.inputs(), param, names, "input", notes);
    return std::pair(first,
                     pair_up(graph.outputs(), param.outputs(), param, names, "output", notes));
  });

  Comparison& comparison = report.comparison;
  NcnnProcess ncnn(check.param, check.bin, check.engine.threads);
  if (!ncnn.absence().empty()) {
    comparison.reason = ncnn.absence();
    return;
  }
  single = with_shapes(single, declared_sizes(single, param, inputs));
  const Reference reference(single, check.samples, check.engine, report.first.model);

  Tensors last_inputs;
  const Runner run = [&, &input_blobs = inputs, &output_blobs = outputs](const Tensors& sample) {
    ncnn.feed(ncnn_inputs(last_inputs = sample, input_blobs, param), /*keeps_blobs=*/false);
    Names blobs;
    for (const auto& [name, blob] : output_blobs) blobs.push_back(blob);
    const std::vector<Tensor> results = ncnn.extract(blobs);
    Tensors named;
    for (const auto& [name, blob] : output_blobs) named.emplace(name, results[named.size()]);
    return named;
  };
  const Precision precision = precision_of(model, param, ncnn);
  const double snr = check.min_snr_db.value_or(std::min(min_snr_db(precision), least_float_snr_db));
  std::optional<Mismatch> mismatch;
  comparison = reference.compare([&] { return Runner(run); }, precision, snr, &mismatch, conformed);
  comparison.notes.insert(comparison.notes.begin(), notes.begin(), notes.end());
  if (comparison.verdict != Comparison::Verdict::differs) return;

  if (param.lacks_last_line_end) {
    comparison.notes.emplace_back("the .param file ends within a line, so it may be cut off");
  }
  try {
    const Witness witness{check.namesake ? *check.namesake : single,
                          mismatch ? mismatch->inputs : last_inputs};
    NcnnProcess again(check.param, check.bin, check.engine.threads);  // The first may have crashed.
    again.feed(ncnn_inputs(witness.inputs, inputs, param), /*keeps_blobs=*/true);
    report.first_difference =
        first_wrong_layer(witness, param, again, mismatch ? outputs.at(mismatch->output) : "", snr);
  } catch (const Error& error) {
    comparison.notes.push_back(fmt::format("the layer at fault was not found: {}", error.what()));
  }
}

}  // namespace ferry::verification
