#include "compare/shipping.h"

#include <algorithm>
#include <optional>

#include "backends/native/native_backend.h"
#include "backends/ort/providers.h"
#include "base/error.h"
#include "data/interface.h"
#include "model_file/run_limits.h"

namespace ferry::verification {
namespace {

using ir::Module;
using ir::Node;
using ir::Value;

/// The usual way. If that is ferry's engine, also its plugin: ONNX Runtime's optimizer may go wrong
/// there, and so in any program that runs the file on it.
std::vector<Engine> default_engines(const Module& model, const Reference& reference) {
  std::vector<Engine> engines = {
      {.provider = "auto", .threads = reference.engine().threads, .is_quiet = true}};
  const std::string avoided = RunLimits::of(header_of(model, "")).avoided_provider;
  if (loaded_provider("auto").name != "ferry" || avoided == "ferry") return engines;
  engines.push_back(engines.front());
  engines.back().provider = "ferry";
  engines.back().provider_options[backend_option] = "plugin";
  return engines;
}

/// Whether the two engines first diverge at a decision whose inputs agree, as when two boxes have
/// nearly one score. Neither is wrong then.
bool is_tipped_tie(const Module& model, const Tensors& inputs, const Reference& reference,
                   const Engine& engine, double snr_db) {
  const Module module = with_named_values(model);
  std::vector<Node*> decisions = module.graph().nodes();
  std::erase_if(decisions, [](const Node* node) { return !decides(*node); });
  std::vector<const Value*> values;
  for (const Node* node : decisions) {
    std::ranges::copy(values_read_by(*node), std::back_inserter(values));
    values.insert(values.end(), node->outputs().begin(), node->outputs().end());
  }
  std::erase_if(values, [](const Value* value) { return !value || !value->producer(); });
  std::ranges::sort(values, {}, &Value::id);
  values.erase(std::ranges::unique(values).begin(), values.end());
  if (values.empty()) return false;

  const Tensors expected = open_runner(module, reference.engine(), values)(inputs);
  const Tensors actual = open_runner(module, engine, values)(inputs);
  const auto differs = [&](const Value* value) {
    const auto found = value ? actual.find(value->name()) : actual.end();
    return found != actual.end() &&
           !compare_tensors(expected.at(found->first), found->second, snr_db).excess.empty();
  };
  for (const Node* node : decisions) {
    if (std::ranges::any_of(values_read_by(*node), differs)) return false;
    if (std::ranges::any_of(node->outputs(), differs)) return true;
  }
  return false;
}

/// Empty if it agrees.
std::string fault_on(const Engine& engine, const Module& model, const Reference& reference) {
  const Module module = seeded(model);
  const Terms terms{.precision = precision_across_engines(module),
                    .is_across_engines = true,
                    .skips_non_finite = true};
  std::optional<Mismatch> mismatch;
  const Comparison comparison =
      reference.compare([&] { return open_runner(module, engine); }, terms, &mismatch);
  if (comparison.verdict != Comparison::Verdict::differs) return {};
  try {
    if (mismatch && is_tipped_tie(module, mismatch->inputs, reference, engine, terms.snr_db()))
      return {};
  } catch (const Error& error) {
    rethrow_if_ours(error);
  }
  return comparison.reason;
}

std::string fault_by_default(const Module& model, const Reference& reference) {
  for (const Engine& engine : default_engines(model, reference)) {
    if (std::string fault = fault_on(engine, model, reference); !fault.empty()) return fault;
  }
  return {};
}

/// From the fastest to the one that is the reference itself.
std::vector<RunLimits> limits_to_try() {
  using enum Options::Optimization;
  std::vector<RunLimits> ladder = {{extended}, {basic}, {none}};
  const std::string& provider = loaded_provider("auto").name;
  if (provider == "cpu") return ladder;
  for (const auto level : {all, extended, basic, none}) ladder.push_back({level, provider});
  return ladder;
}

std::string describe(const RunLimits& limits) {
  std::string level =
      fmt::format("with ONNX Runtime's optimizer at \"{}\"", to_string(limits.optimization));
  if (limits.avoided_provider.empty()) return level;
  return fmt::format("without the {} provider, {}", limits.avoided_provider, level);
}

}  // namespace

void check_default_run(Module& model, const Reference& reference,
                       std::vector<std::string>& warnings) {
  if (!reference.has_run() || header_of(model, "").outputs.empty()) return;
  const std::string fault = fault_by_default(model, reference);
  if (fault.empty()) return;
  for (const RunLimits& limits : limits_to_try()) {
    Module limited = model.clone();
    limited.info.set_metadata(RunLimits::metadata_key, limits.to_json());
    if (!fault_by_default(limited, reference).empty()) continue;
    model.info.metadata = limited.info.metadata;
    warnings.push_back(fmt::format(
        "run in the usual way it would be wrong ({}), so the file tells ferry to run it {}; do the "
        "same in a program of your own",
        fault, describe(limits)));
    return;
  }
  warnings.push_back("`ferry run` cannot give its answers on this machine: " + fault);
}

}  // namespace ferry::verification
