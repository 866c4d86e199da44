#include "compare/runner.h"

#include <algorithm>
#include <array>
#include <memory>
#include <unordered_set>

#include "analysis/run.h"
#include "analysis/shapes.h"
#include "backends/backend.h"
#include "base/error.h"
#include "data/interface.h"
#include "ir/onnx/io.h"
#include "ir/rewriter.h"
#include "os/temporary_folder.h"
#include "tasks/ultralytics.h"

namespace ferry::verification {
namespace {

using ir::Module;
using ir::Node;
using ir::Value;

bool is_random(const Node* node) {
  static constexpr auto ops =
      std::to_array<std::string_view>({"Bernoulli", "Multinomial", "RandomNormal",
                                       "RandomNormalLike", "RandomUniform", "RandomUniformLike"});
  if (node->is("Dropout")) return node->input(2) != nullptr;
  return node->is_standard() && std::ranges::count(ops, node->op()) > 0;
}

Runner open_reference(const Module& module, std::vector<const Value*> values, int threads) {
  const auto session = std::make_shared<analysis::Session>(module, values, threads);
  const std::size_t batch_limit =
      values.empty() ? ultralytics_batch_limit(header_of(module, "")) : 0;
  if (values.empty())
    values.assign(module.graph().outputs().begin(), module.graph().outputs().end());
  std::vector<std::string> names(values.size());
  std::ranges::transform(values, names.begin(), &Value::name);
  const Runner run = [session, names](const Tensors& inputs) {
    const std::vector<Tensor> results = session->run(inputs);
    Tensors outputs;
    for (std::size_t i = 0; i < names.size(); ++i) outputs[names[i]] = results[i];
    return outputs;
  };
  return [=](const Tensors& inputs) { return run_within_batch_limit(inputs, batch_limit, run); };
}

Module cut_at(const Module& module, const std::vector<const Value*>& values) {
  std::unordered_set<std::uint32_t> ids;
  for (const Value* value : values) ids.insert(value->id());
  Module copy = module.clone();
  std::vector<Value*> outputs;
  for (const Node* node : copy.graph().nodes()) {
    std::ranges::copy_if(node->outputs(), std::back_inserter(outputs),
                         [&](const Value* value) { return value && ids.contains(value->id()); });
  }
  ir::Rewriter(copy).set_outputs(copy.graph(), outputs);
  // Inner values need not have a row for each image.
  std::erase_if(copy.info.metadata, [](const auto& entry) { return entry.first == "args"; });
  analysis::infer_shapes(copy);
  analysis::declare_shapes(copy);
  return copy;
}

/// Through a file, so that the provider sees the model just as it does in ferry::Model.
Runner open_on_provider(const Module& module, const Engine& engine) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "model.onnx";
  ir::write_onnx(module, path, ir::ExternalData::only_if_too_large);
  // The temporary name would mean nothing to the user.
  const std::string name = "the model";
  const auto unnamed = [prefix = name + ": "](auto action) {
    try {
      return action();
    } catch (const Error& error) {
      const std::string_view message = error.what();
      const Error bare(std::string(message.substr(message.starts_with(prefix) ? prefix.size() : 0)),
                       error.kind());
      rethrow_if_ours(bare);
      fail("{}", bare.what());
    }
  };
  const Options options{.provider = engine.provider,
                        .provider_options = engine.provider_options,
                        .device = engine.device,
                        .threads = engine.threads};
  const std::shared_ptr backend = unnamed([&] {
    return open_backend(ModelFile(path, name), options,
                        engine.is_quiet ? Backend::Voice::quiet : Backend::Voice::usual);
  });
  return [=](const Tensors& inputs) { return unnamed([&] { return backend->run(inputs); }); };
}

double likely_bytes(const Value& value) {
  constexpr double bytes_if_unknown = 1 << 20;
  const auto count = value.shape() ? product(*value.shape()).number() : std::nullopt;
  return count ? 4 * static_cast<double>(*count) : bytes_if_unknown;
}

}  // namespace

Runner open_runner(const Module& module, const Engine& engine,
                   const std::vector<const Value*>& values) {
  ir::check_invariants(module);  // Every pass runs its result, so every result comes by here.
  if (engine.provider == Engine::reference) return open_reference(module, values, engine.threads);
  if (values.empty()) return open_on_provider(module, engine);
  return open_on_provider(cut_at(module, values), engine);
}

Module seeded(const Module& module) {
  Module copy = without_functions(module);
  ir::Rewriter rewriter(copy);
  for (Node* node : copy.graph().all_nodes()) {
    if (!is_random(node) || node->attribute("seed")) continue;
    // Small seeds start ONNX Runtime's generator on numbers that are nearly 0.
    constexpr std::int64_t seed = 1234567;
    using Content = ir::Attribute::Content;
    rewriter.set_attribute(*node, "seed",
                           node->is("Dropout") ? Content(seed) : Content(float{seed}));
  }
  return copy;
}

bool has_random_operators(const Module& module) {
  return std::ranges::any_of(module.graph().all_nodes(), is_random);
}

void visit_values(const Module& module, const std::vector<const Value*>& values,
                  const Tensors& inputs,
                  const std::function<void(const Value&, const Tensor&)>& visit, int threads) {
  constexpr double most_bytes = 1 << 29;
  for (auto next = values.begin(); next != values.end();) {
    std::vector<const Value*> group;
    for (double bytes = 0; next != values.end() && bytes < most_bytes; ++next) {
      bytes += likely_bytes(*group.emplace_back(*next));
    }
    const std::vector<Tensor> tensors = analysis::Session(module, group, threads).run(inputs);
    for (std::size_t i = 0; i < group.size(); ++i) visit(*group[i], tensors[i]);
  }
}

}  // namespace ferry::verification
