// What the fusions share: the target, the shapes, and small questions about nodes.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "ir/patterns/arithmetic.h"
#include "passes/fuse/observed_shapes.h"
#include "passes/simplify/rule.h"

namespace ferry::passes::fusion {

enum class Target { cpu, cuda, tensorrt };
Target target_named(const std::string& name);  ///< Refuses any other.

/// A mask as the fused attention takes it.
struct AttentionBias {
  Value* bias = nullptr;
  Value* live_rows = nullptr;  ///< If set, the result is multiplied by it.
};

/// The state of one pass over one module.
struct Context {
  Target target = Target::cpu;
  ObservedShapes shapes;
  std::map<std::string, AttentionBias> biases;  ///< Layers with one mask share what is made of it.

  /// Rewriter::replace, which also hands on what is known of the shape.
  void replace(Value& old, Value& replacement, Rewriter& rewriter);
};

// The fusions. Each is a rule; see "Adding a rule" in docs/graph.md.
Outcome fuse_attention(Node& softmax, Rewriter& rewriter, Context& context);
Outcome fuse_layer_norm(Node& division, Rewriter& rewriter, Context& context);
Outcome fuse_residual_layer_norm(Node& norm, Rewriter& rewriter, Context& context);
Outcome fuse_embedding_layer_norm(Node& norm, Rewriter& rewriter, Context& context);
Outcome fuse_gelu(Node& last, Rewriter& rewriter, Context& context);
Outcome fuse_bias_gelu(Node& gelu, Rewriter& rewriter, Context& context);

/// Whether it is the division in a layer normalization that is written as arithmetic.
bool is_spelled_out_norm(const Node& division);

/// Adds one of ONNX Runtime's own operators, and imports their domain.
Node& add_fused(Rewriter& rewriter, Node& before, std::string_view op, std::vector<Value*> inputs,
                std::vector<Attribute> attributes = {}, std::size_t output_count = 1);
Value* add_number(Rewriter& rewriter, const Node& near, float number);

/// A value that is `input + bias`, with a constant for each place on its last axis, and that has
/// one user. For any other, `input` is the value itself and `bias` is null.
struct Biased {
  Value* input = nullptr;
  Value* bias = nullptr;
};
Biased split_bias(Value& value, const ObservedShapes& shapes);

/// Why the fused operators do not take its type; empty if they do.
std::string why_not_float32(const Value& value);

}  // namespace ferry::passes::fusion
