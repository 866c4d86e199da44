#include "ferry/verify.h"

#include <algorithm>

#include "analysis/read.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "compare/first_difference.h"
#include "compare/pairing.h"
#include "compare/reference.h"
#include "data/interface.h"
#include "targets/ncnn/check/check.h"

namespace ferry {
namespace {

using namespace verification;
using ir::Module;

constexpr std::size_t most_data = 1000;

Engine engine_for(const std::string& provider, int threads) {
  if (provider == Engine::reference) return {provider, threads};
  return {std::string(loaded_provider(provider).name), threads};
}

std::pair<Engine, Engine> engines_for(const VerifyOptions& options, bool is_one_model) {
  std::vector<std::string> names = options.providers;
  if (names.size() > 2) refuse("{} providers are named, expected one or two", names.size());
  if (names.empty()) names = {is_one_model ? "auto" : Engine::reference};
  if (names.size() == 1) names.insert(names.begin(), Engine::reference);
  Engine second = engine_for(names[1], options.threads);
  second.provider_options = options.provider_options;
  second.device = options.device;
  if (second.provider == Engine::reference &&
      !(options.provider_options.empty() && options.device.empty())) {
    refuse("the reference has no options and no devices; say whose they are, with --provider");
  }
  if (second.provider != Engine::reference) {
    check_request(provider_named(second.provider),
                  {.provider_options = options.provider_options, .device = options.device});
  }
  return {engine_for(names[0], options.threads), second};
}

Precision precision_of(const Module& first, const Module& second, bool is_same_arithmetic) {
  const Precision floats = std::max(float_precision(first), float_precision(second));
  if (!is_quantized(first) && !is_quantized(second)) return floats;
  // Two quantized models differ only where one ulp of a float flips a rounding.
  const bool are_alike = is_same_arithmetic && is_quantized(first) && is_quantized(second);
  return std::max(floats, are_alike ? Precision::float16 : Precision::int8);
}

SampleSettings settings_of(const VerifyOptions& options) {
  return {.data = options.data,
          .given = options.samples,
          .shapes = options.shapes,
          .recipe = options.recipe,
          .most_data = most_data,
          .adds_other_sizes = false};
}

VerifyReport verify_ncnn(const std::filesystem::path& model, const std::filesystem::path& param,
                         const VerifyOptions& options) {
  if (!options.providers.empty() || !options.provider_options.empty() || !options.device.empty()) {
    refuse("{} is run by ncnn, on the CPU; leave out the provider and device", param.string());
  }
  VerifyReport report{{model.string(), Engine::reference}, {param.string(), "ncnn"}};
  const std::filesystem::path bin = std::filesystem::path(param).replace_extension(".bin");
  NcnnChecker checker(analysis::read_model(model),
                      {.param = param,
                       .bin = bin,
                       .samples = settings_of(options),
                       .engine = {.threads = options.threads},
                       .min_snr_db = options.min_snr_db},
                      model.string());
  checker.check(report);
  if (report.comparison.verdict != Comparison::Verdict::agrees) return report;
  // The files are right, and their app may well have switched 16 bits off.
  if (const Comparison phone = checker.check_on_phone(param, bin);
      phone.verdict == Comparison::Verdict::differs) {
    report.comparison.notes.push_back(fmt::format(
        "with 16-bit storage, which ncnn uses on ARM by default, it is wrong: {}; `ferry convert` "
        "keeps the layers at fault in float32",
        phone.reason));
  }
  return report;
}

}  // namespace

VerifyReport verify(const std::filesystem::path& first_path,
                    const std::filesystem::path& second_path, const VerifyOptions& options) {
  if (options.threads < 0) refuse("threads is {}, expected 0 or more", options.threads);
  if (options.min_snr_db && !(*options.min_snr_db >= 0)) {
    refuse("the least SNR is {} dB, expected 0 or more", *options.min_snr_db);
  }
  if (!options.shapes.empty() && !options.data.empty()) {
    refuse("--data sets the inputs' shapes; leave out --shape");
  }
  if (first_path.extension() == ".param") {
    refuse("{}: name the ONNX model first, and the .param after it", first_path.string());
  }
  if (second_path.extension() == ".param") return verify_ncnn(first_path, second_path, options);
  std::error_code ignored;
  const bool is_one_model = second_path.empty() || equivalent(first_path, second_path, ignored);
  const auto [first_engine, second_engine] = engines_for(options, second_path.empty());
  VerifyReport report{
      {first_path.string(), first_engine.provider},
      {(second_path.empty() ? first_path : second_path).string(), second_engine.provider}};

  Module first = seeded(analysis::read_model(first_path));
  const Module second = is_one_model ? first.clone() : seeded(analysis::read_model(second_path));
  const Pairing pairing = about(report.second.model, [&] { return Pairing(first, second); });
  if (!pairing.fixed_sizes().empty()) first = with_shapes(first, pairing.fixed_sizes());

  const Reference reference(first, settings_of(options), first_engine, report.first.model);
  const bool is_same_engine = first_engine.provider == second_engine.provider;
  std::optional<Mismatch> mismatch;
  Comparison& comparison = report.comparison = reference.compare(
      [&, &engine = second_engine] { return pairing.adapt(open_runner(second, engine)); },
      {precision_of(first, second, is_same_engine), options.min_snr_db}, &mismatch);
  comparison.notes.insert(comparison.notes.begin(), pairing.notes().begin(), pairing.notes().end());
  if (!mismatch) return report;

  const Witness first_witness{first, mismatch->inputs};
  const Witness second_witness{second, pairing.second_inputs(mismatch->inputs)};
  const std::string& output = pairing.second_output(mismatch->output);
  const double snr = comparison.min_snr_db;
  const auto answer_of = [&](const Witness& witness, const Engine& engine) {
    return open_runner(witness.module, engine)(witness.inputs).at(output);
  };
  try {
    // Of two models on two providers, either the models or the providers may be the cause.
    const bool blames_provider =
        !is_same_engine &&
        (is_one_model || !compare_tensors(answer_of(second_witness, first_engine),
                                          answer_of(second_witness, second_engine), snr)
                              .excess.empty());
    report.first_difference =
        blames_provider
            ? first_difference_of_engines(second_witness, first_engine, second_engine, output, snr)
            : first_difference_of_models(first_witness, second_witness, output, snr);
  } catch (const Error& error) {
    rethrow_if_ours(error);
    comparison.notes.push_back(fmt::format("the node at fault was not found: {}", error.what()));
  }
  return report;
}

}  // namespace ferry
