#include "passes/fuse/fuse.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <memory>

#include "analysis/shapes.h"
#include "base/error.h"
#include "base/log.h"
#include "ir/patterns/attention.h"
#include "passes/simplify/faults.h"
#include "passes/simplify/simplify.h"

namespace ferry::passes {
namespace {

using namespace fusion;
using ir::Module;

struct Fusion {
  std::string_view name;
  std::vector<std::string_view> ops;
  Outcome (*apply)(Node&, Rewriter&, Context&);
  bool is_standard = false;  ///< It can be written without ONNX Runtime's own operators.
};

/// In the order in which they are tried on a node.
const std::vector<Fusion>& fusions() {
  static const std::vector<Fusion> all = {
      {"attention", {"Softmax"}, fuse_attention},
      {"layer_norm", {"Div", "Mul"}, fuse_layer_norm, true},
      {"embedding_layer_norm", {"LayerNormalization"}, fuse_embedding_layer_norm},
      {"residual_layer_norm", {"LayerNormalization"}, fuse_residual_layer_norm},
      {"gelu", {"Div", "Mul"}, fuse_gelu, true},
      {"bias_gelu", {}, fuse_bias_gelu},
  };
  return all;
}

std::size_t count_nodes(const Module& module, bool (*passes)(const Node&)) {
  return std::ranges::count_if(module.graph().all_nodes(),
                               [&](const Node* node) { return passes(*node); });
}

bool needs_shapes(const Node& node) {
  return looks_like_attention(node) || is_spelled_out_norm(node) || node.is("LayerNormalization");
}

/// A copy with its shapes inferred, at an opset that has LayerNormalization if it needs one.
Module prepared(const Module& simplified, const FuseOptions& options, const std::string& name) {
  constexpr int opset = 17;
  Module module = simplified.clone();
  analysis::infer_shapes(module);
  if (module.opset() >= opset || std::ranges::count(options.skip, "layer_norm") > 0 ||
      count_nodes(module, is_spelled_out_norm) == 0) {
    return module;
  }
  try {
    return simplify(module.clone(), name,
                    {.opset = opset,
                     .data = options.samples.data,
                     .samples = options.samples.given,
                     .recipe = options.samples.recipe,
                     .threads = options.threads},
                    Purpose::to_work_on)
        .module;
  } catch (const Error& error) {
    rethrow_if_ours(error);
    log::detail(error.what());
    return module;
  }
}

Rules rules_with(const Context& start) {
  const auto context = std::make_shared<Context>(start);
  Rules rules;
  for (const Fusion& fusion : fusions()) {
    if (start.target == Target::tensorrt && !fusion.is_standard) continue;
    rules.push_back({fusion.name, fusion.ops, [context, &fusion](Node& node, Rewriter& rewriter) {
                       return fusion.apply(node, rewriter, *context);
                     }});
  }
  return rules;
}

}  // namespace

Target fusion::target_named(const std::string& name) {
  // In the order of Target.
  static constexpr auto target_names = std::to_array<std::string_view>({"cpu", "cuda", "tensorrt"});

  const auto* found = std::ranges::find(target_names, name);
  if (found == target_names.end()) {
    refuse("there is no target \"{}\"; expected one of {}", name, fmt::join(target_names, ", "));
  }
  return static_cast<Target>(found - target_names.begin());
}

void check_options(const FuseOptions& options) {
  target_named(options.target);
  for (const std::string& name : options.skip) {
    if (std::ranges::count(fusions(), name, &Fusion::name) > 0) continue;
    std::vector<std::string_view> names;
    names.reserve(fusions().size());
    for (const Fusion& fusion : fusions()) names.push_back(fusion.name);
    refuse("there is no fusion \"{}\"; expected one of {}", name, fmt::join(names, ", "));
  }
}

Fuser::Fuser(const Module& simplified, FuseOptions options, std::string name)
    : simplified_(simplified.clone()),
      options_(std::move(options)),
      name_(std::move(name)),
      prepared_(prepared(simplified, options_, name_)),
      context_{target_named(options_.target)} {
  if (count_nodes(prepared_, needs_shapes) > 0) {
    context_.shapes = ObservedShapes(prepared_, options_.samples, options_.threads, name_);
  }
}

const verification::Reference& Fuser::reference() {
  if (!reference_) {
    reference_.emplace(simplified_, options_.samples,
                       verification::Engine{.threads = options_.threads}, name_);
  }
  return *reference_;
}

Fused Fuser::fuse(const std::vector<std::string>& also_skipped) {
  RewritePlan plan{.rules = [this] { return rules_with(context_); }};
  plan.skipped_rules.insert(options_.skip.begin(), options_.skip.end());
  plan.skipped_rules.insert(also_skipped.begin(), also_skipped.end());
  Checked result{rewrite(prepared_, plan)};
  if (!result.rewritten.steps.empty()) {
    plan.logs = true;
    result = rewrite_and_check(prepared_, plan, reference());
  }
  if (result.comparison.verdict == Comparison::Verdict::differs) {
    fail_internally("{}: even with nothing fused, it differs from itself: {}", name_,
                    result.comparison.reason);
  }

  const bool is_changed = !result.rewritten.steps.empty();
  Fused fused{.module = is_changed ? std::move(result.rewritten.module) : simplified_.clone(),
              .attention_blocks = count_nodes(prepared_, ir::looks_like_attention),
              .check = std::move(result.comparison)};
  for (const RuleUse& step : result.rewritten.steps) ++fused.counts[std::string(step.rule)];
  if (context_.target == Target::tensorrt && fused.attention_blocks > 0) {
    fused.left_alone.push_back(
        {"attention", "", "TensorRT fuses it itself, and cannot run ONNX Runtime's operator"});
  }
  for (const Decline& decline : result.rewritten.declines) {
    fused.left_alone.push_back({std::string(decline.rule), decline.node, decline.reason});
  }
  for (const SimplifyReport::LeftOut& fault : result.left_out) {
    fused.left_alone.push_back({fault.rule, fault.node, "it changed the answers: " + fault.reason});
  }
  return fused;
}

std::string describe_fusions(const std::map<std::string, std::size_t>& counts,
                             std::size_t attention_blocks) {
  std::vector<std::string> parts;
  for (const Fusion& fusion : fusions()) {
    const auto found = counts.find(std::string(fusion.name));
    const std::size_t count = found == counts.end() ? 0 : found->second;
    if (fusion.apply == fuse_attention && attention_blocks > 0) {
      parts.push_back(fmt::format("{} of {} attention", count, attention_blocks));
    } else if (count > 0) {
      parts.push_back(fmt::format("{} {}", count, fusion.name));
    }
  }
  return parts.empty() ? "nothing" : fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace ferry::passes
