// x/2 * (1 + erf(x / sqrt(2)))                       = Gelu(x)
// x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))  = FastGelu(x)
// Gelu(x + bias)                                     = BiasGelu(x, bias)

#include "ir/patterns/gelu.h"
#include "analysis/fused_operators.h"
#include "passes/fuse/context.h"

namespace ferry::passes::fusion {
namespace {

constexpr std::int64_t first_opset_with_gelu = 20;

}  // namespace

Outcome fuse_gelu(Node& last, Rewriter& rewriter, Context& context) {
  const auto gelu = match_gelu(*last.output());
  if (!gelu || !ir::is_near(gelu->gain, 1) || !nodes_between({gelu->input}, *last.output()))
    return no_match();
  if (std::string why = why_not_float32(*gelu->input); !why.empty())
    return declined(std::move(why));
  const bool is_tanh = gelu->is_tanh;
  Value* result = nullptr;
  if (rewriter.opset() >= first_opset_with_gelu) {
    result = rewriter.add(last, "Gelu", {gelu->input},
                          {{"approximate", std::string(is_tanh ? "tanh" : "none")}});
  } else if (context.target == Target::tensorrt) {
    return declined("before opset 20 only ONNX Runtime has a Gelu, and TensorRT fuses its own");
  } else {
    result = add_fused(rewriter, last, is_tanh ? "FastGelu" : "Gelu", {gelu->input}).output();
  }
  context.replace(*last.output(), *result, rewriter);
  return rewritten();
}

Outcome fuse_bias_gelu(Node& gelu, Rewriter& rewriter, Context& context) {
  const bool is_fast = analysis::is_fused(gelu, "FastGelu") && !gelu.input(1);
  if (!is_fast && !gelu.is("Gelu") && !analysis::is_fused(gelu, "Gelu")) return no_match();
  const auto [input, bias] = split_bias(*gelu.input(0), context.shapes);
  if (!bias) return no_match();
  if (std::string why = why_not_float32(*input); !why.empty()) return declined(std::move(why));
  const bool is_tanh = is_fast || gelu.get_string("approximate", "none") == "tanh";
  const Node* fused = &add_fused(rewriter, gelu, is_tanh ? "FastGelu" : "BiasGelu", {input, bias});
  context.replace(*gelu.output(), *fused->output(), rewriter);
  return rewritten();
}

}  // namespace ferry::passes::fusion
