#include "passes/simplify/rule_list.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "passes/simplify/families.h"

namespace ferry::passes {
namespace {

using Names = std::vector<std::string_view>;

RuleNames names_of(const Rules& rules) {
  RuleNames names;
  for (const Rule& rule : rules) names.emplace(rule.name);
  return names;
}

/// The rules that do the work of one of onnxsim's passes.
Names rules_for_onnxsim_pass(std::string_view pass) {
  static const std::map<std::string_view, Names> table = {
      {"eliminate_common_subexpression", {"merge_duplicate_nodes"}},
      {"eliminate_consecutive_idempotent_ops", {"remove_repeat"}},
      {"eliminate_duplicate_initializer", {"merge_duplicate_weights"}},
      {"eliminate_identity", {"remove_identity"}},
      {"eliminate_if_with_const_cond", {"inline_constant_if"}},
      {"eliminate_nop_cast", {"remove_no_op_cast"}},
      {"eliminate_nop_concat", {"remove_no_op"}},
      {"eliminate_nop_dropout", {"remove_dropout"}},
      {"eliminate_nop_expand", {"drop_same_shape"}},
      {"eliminate_nop_flatten", {"drop_same_shape"}},
      {"eliminate_nop_pad", {"remove_no_op"}},
      {"eliminate_nop_reshape", {"drop_same_shape"}},
      {"eliminate_nop_split", {"remove_no_op"}},
      {"eliminate_nop_transpose", {"remove_no_op_transpose"}},
      {"eliminate_nop_with_unit", {"remove_neutral_operand"}},
      {"eliminate_sequence_at_construct", {"bypass_sequence"}},
      {"eliminate_shape_gather", {"fold_shape"}},
      {"eliminate_shape_op", {"fold_shape"}},
      {"eliminate_slice_after_shape", {"fold_shape"}},
      {"extract_constant_to_initializer", {"lift_constant"}},
      {"fuse_add_bias_into_conv", {"fuse_bias"}},
      {"fuse_bn_into_conv", {"fuse_batch_norm"}},
      {"fuse_concat_into_reshape", {"fix_reshape_target"}},
      {"fuse_consecutive_concats", {"merge_concats"}},
      {"fuse_consecutive_mul", {"merge_scales"}},
      {"fuse_consecutive_reduce_unsqueeze", {"fuse_keepdims"}},
      {"fuse_consecutive_reshapes", {"merge_reshapes"}},
      {"fuse_consecutive_slices", {"merge_slices"}},
      {"fuse_consecutive_squeeze_unsqueeze", {"merge_reshapes"}},
      {"fuse_consecutive_squeezes", {"merge_reshapes"}},
      {"fuse_consecutive_transposes", {"merge_transposes"}},
      {"fuse_consecutive_unsqueezes", {"merge_reshapes"}},
      {"fuse_matmul_add_bias_into_gemm", {"fuse_add_into_gemm"}},
      {"fuse_mul_into_conv", {"fuse_scale"}},
      {"fuse_preceding_mul_into_conv", {"fuse_input_scale"}},
      {"fuse_reshape_family", {"merge_reshapes"}},
  };
  const auto found = table.find(pass);
  return found == table.end() ? Names() : found->second;
}

}  // namespace

Rules ordered_rules(const ir::Module& module, std::size_t largest_folded_bytes, const int& sweep) {
  Rules all;
  for (const Rules& family : {
           folding_rules(module, largest_folded_bytes),
           shape_rules(),
           reshape_rules(),
           no_op_rules(),
           duplicate_rules(sweep),
           branch_rules(),
           sequence_rules(),
           cast_rules(),
           transpose_rules(),
           slice_rules(),
           concat_rules(),
           reduce_rules(),
           pad_rules(),
           arithmetic_rules(),
           gemm_rules(),
           affine_rules(),
       }) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

RuleNames skipped_rules(const ir::Module& module, const SimplifyOptions& options,
                        std::vector<std::string>& warnings) {
  const int sweep = 0;
  const RuleNames folding = names_of(folding_rules(module));
  RuleNames known = names_of(ordered_rules(module, options.largest_folded_bytes, sweep));
  known.emplace(inlining_step);

  RuleNames skipped;
  for (const std::string& name : known) {
    if (!(folding.contains(name) ? options.fold_constants : options.optimize)) skipped.insert(name);
  }
  if (!options.infer_shapes) skipped.emplace(inference_step);
  Names unknown;
  for (const std::string& name : options.skip) {
    const Names meant = known.contains(name) ? Names{name} : rules_for_onnxsim_pass(name);
    for (const std::string_view rule : meant) skipped.emplace(rule);
    if (meant.empty()) unknown.push_back(name);
  }
  if (!unknown.empty()) {
    warnings.push_back(fmt::format("there is no rule {} to skip; the rules are {}",
                                   fmt::join(unknown, " or "), fmt::join(known, ", ")));
  }
  return skipped;
}

}  // namespace ferry::passes
