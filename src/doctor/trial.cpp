// Checks a Conv and a GEMM, which between them need cuDNN and cuBLAS, against plain loops.
#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "backends/backend.h"
#include "backends/ort/providers.h"
#include "base/difference.h"
#include "base/error.h"
#include "bench/isolated_run.h"
#include "doctor/examinations.h"
#include "doctor/probe.h"
#include "ir/builder.h"
#include "ir/onnx/io.h"

namespace ferry::doctor {
namespace {

constexpr int channels = 16;
constexpr int side = 18;
constexpr int window = 3;
constexpr int out_side = side - window + 1;
constexpr int columns = 8;

/// Float16, which an NPU may use, gives about 60, and a wrong kernel under 20.
constexpr double least_snr_db = 45;
constexpr unsigned seconds_for_an_engine = 300;

struct Problem {
  Problem() {
    std::minstd_rand random(1);
    std::uniform_real_distribution<float> uniform(-1, 1);
    for (Tensor* tensor : {&image, &filters, &matrix}) {
      std::ranges::generate(tensor->values<float>(), [&] { return uniform(random); });
    }
  }

  Tensor image{ElementType::float32, {1, channels, side, side}};
  Tensor filters{ElementType::float32, {channels, channels, window, window}};
  Tensor matrix{ElementType::float32, {out_side, columns}};
};

std::string model_of(const Problem& problem) {
  using ir::Builder;
  ir::Module module;
  module.info = {.ir_version = 7, .opsets = {{"", 13}}};
  ir::Graph& graph = module.graph();
  Builder::set_label(graph, "trial", "");
  ir::Value& image =
      Builder::add_input(graph, "image", ElementType::float32, problem.image.shape());
  ir::Value& sums =
      Builder::append(graph, {.op = "Conv", .name = "sums"},
                      {&image, &Builder::add_constant(graph, "filters", problem.filters)});
  ir::Value& features = Builder::append(graph, {.op = "Relu", .name = "features"}, {&sums});
  ir::Value& scores =
      Builder::append(graph, {.op = "MatMul", .name = "scores"},
                      {&features, &Builder::add_constant(graph, "matrix", problem.matrix)});
  Builder::declare(scores, {static_cast<int>(ElementType::float32)});
  Builder::add_output(scores);
  return serialize_onnx(module);
}

float convolve(const Problem& problem, int filter, int row, int column) {
  const float* weight = &problem.filters.values<float>()[filter * channels * window * window];
  const auto image = problem.image.values<float>();
  float sum = 0;
  for (int channel = 0; channel < channels; ++channel) {
    for (int y = row; y < row + window; ++y) {
      for (int x = column; x < column + window; ++x)
        sum += *weight++ * image[(channel * side + y) * side + x];
    }
  }
  return sum;
}

Tensor answer_to(const Problem& problem) {
  Tensor scores(ElementType::float32, {1, channels, out_side, columns});
  std::ranges::fill(scores.values<float>(), 0.0F);
  const auto matrix = problem.matrix.values<float>();
  for (int line = 0; line < channels * out_side; ++line) {
    for (int x = 0; x < out_side; ++x) {
      const float feature = std::max(0.0F, convolve(problem, line / out_side, line % out_side, x));
      for (int i = 0; i < columns; ++i)
        scores.values<float>()[line * columns + i] += feature * matrix[x * columns + i];
    }
  }
  return scores;
}

/// The SNR, or else an empty string and why the provider does not load.
Words run_trial(const Words& words) {
  Options options = options_in(words);
  const Provider& provider = provider_named(options.provider);
  try {
    load_provider(provider);
  } catch (const Error& error) {
    return {"", error.what()};
  }
  options.threads = 1;
  if (!provider.behind.empty()) options.provider_options.emplace("trt_engine_cache_enable", "0");
  const Problem problem;
  const std::string model = model_of(problem);
  const auto backend = open_backend(ModelFile(as_bytes(model)), options);
  const auto is_convolution = [](const std::string& each) { return each.starts_with("Conv"); };
  if (std::ranges::any_of(backend->placement().cpu_nodes, is_convolution)) {
    fail("it starts, but leaves a plain convolution to the CPU");
  }
  const Tensors outputs = backend->run({{"image", problem.image}});
  return {std::to_string(measure_error({{"scores", answer_to(problem)}}, outputs).snr_db)};
}

const Question how_right_it_is("trial", run_trial);

Words open_automatically(const Words& /*arguments*/) {
  const std::string model = model_of(Problem());
  const auto backend = open_backend(ModelFile(as_bytes(model)), {.threads = 1});
  return Words{backend->provider(), backend->placement().reason};
}
const Question what_auto_takes("auto", open_automatically);

}  // namespace

Trial try_provider(const Options& options) {
  using enum Trial::Result;
  const Answer answer = probe(how_right_it_is, words_of(options), seconds_for_an_engine);
  if (!answer.is_given()) {
    return {options.provider, answer.crash.empty() ? fails : crashes, 0, answer.failure()};
  }
  if (answer.words.front().empty()) return {options.provider, unavailable, 0, answer.words.back()};
  const double snr_db = std::stod(answer.words.front());
  if (snr_db >= least_snr_db) return {options.provider, works, snr_db};
  return {options.provider, wrong, snr_db,
          fmt::format("its answers are wrong: {:.0f} dB of SNR, expected {:.0f} or more", snr_db,
                      least_snr_db)};
}

std::pair<std::string, std::string> try_automatic() {
  const Answer answer = probe(what_auto_takes);
  if (!answer.is_given()) return {};
  return {answer.words[0], answer.words[1]};
}

}  // namespace ferry::doctor
