// libonnx cannot downgrade across most versions that only gave an operator more types or optional
// attributes. Such nodes are adapted here, and hidden from its converter in a domain of their own.
#include "analysis/onnx/downgrade.h"

#include <onnx/defs/schema.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/error.h"

namespace ferry::analysis {
namespace {

constexpr const char* hiding_place = "ferry.hidden";

bool was_only_widened(const std::string& op, int version) {
  static const std::map<int, std::set<std::string_view>> table = {
      {12, {"Constant", "GatherND", "Pow"}},
      {13,
       {"Abs",
        "Add",
        "ArgMax",
        "ArgMin",
        "Cast",
        "Ceil",
        "Clip",
        "Concat",
        "DepthToSpace",
        "DequantizeLinear",
        "Div",
        "Dropout",
        "Equal",
        "Erf",
        "Exp",
        "Expand",
        "Flatten",
        "Floor",
        "Gather",
        "GatherElements",
        "GatherND",
        "Gemm",
        "Greater",
        "Identity",
        "If",
        "IsNaN",
        "LRN",
        "Less",
        "Log",
        "MatMul",
        "Max",
        "Mean",
        "Min",
        "Mod",
        "Mul",
        "Neg",
        "NonZero",
        "Pow",
        "QuantizeLinear",
        "Reciprocal",
        "ReduceL1",
        "ReduceL2",
        "ReduceLogSum",
        "ReduceLogSumExp",
        "ReduceMax",
        "ReduceMean",
        "ReduceMin",
        "ReduceProd",
        "ReduceSumSquare",
        "Relu",
        "Resize",
        "ScatterElements",
        "ScatterND",
        "Shape",
        "Sigmoid",
        "Sign",
        "Size",
        "Slice",
        "SpaceToDepth",
        "Sqrt",
        "Sub",
        "Sum",
        "Tanh",
        "Transpose"}},
      {14, {"Add", "BatchNormalization", "CumSum", "Div", "Identity", "Mul", "Relu", "Sub"}},
      {15, {"BatchNormalization", "Pow", "Shape"}},
      {16, {"Identity", "If"}},
      {18, {"Resize", "Split"}},
      {20, {"ConstantOfShape"}},
  };
  const auto found = table.find(version);
  return found != table.end() && found->second.contains(op);
}

void visit_nodes(onnx::GraphProto& graph,
                 const std::function<void(onnx::NodeProto&, onnx::GraphProto&)>& visit) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) visit_nodes(*attribute.mutable_g(), visit);
    }
    visit(node, graph);
  }
}

void drop_new_attributes(onnx::NodeProto& node, int version) {
  const auto* newer = onnx::OpSchemaRegistry::Schema(node.op_type(), version);
  const auto* older = onnx::OpSchemaRegistry::Schema(node.op_type(), version - 1);
  if (!newer || !older) refuse("opset {} has no {}", version - 1, node.op_type());
  for (int i = node.attribute_size(); i-- > 0;) {
    const onnx::AttributeProto& given = node.attribute(i);
    if (older->attributes().contains(given.name())) continue;
    const auto known = newer->attributes().find(given.name());
    const auto* usual = known == newer->attributes().end() ? nullptr : &known->second.default_value;
    const bool is_default = usual && usual->type() == given.type() && usual->i() == given.i() &&
                            usual->f() == given.f() && usual->s() == given.s();
    // An older Split makes equal parts, one for each output, without being told.
    if (!is_default && given.name() != "num_outputs") {
      refuse("{} \"{}\" sets {}, which came with opset {}", node.op_type(), node.name(),
             given.name(), version);
    }
    node.mutable_attribute()->DeleteSubrange(i, 1);
  }
}

/// Before opset 13, Resize takes an empty tensor for an input that it does not use.
void fill_unused_inputs(onnx::NodeProto& resize, onnx::GraphProto& graph) {
  for (int i = 1; i < std::min(3, resize.input_size()); ++i) {
    if (!resize.input(i).empty()) continue;
    onnx::TensorProto& empty = *graph.add_initializer();
    empty.set_name(fmt::format("{}/unused_input_{}", resize.output(0), i));
    empty.set_data_type(onnx::TensorProto::FLOAT);
    empty.add_dims(0);
    resize.set_input(i, empty.name());
  }
}

}  // namespace

void downgrade_from(onnx::ModelProto& model, int version) {
  visit_nodes(*model.mutable_graph(), [&](onnx::NodeProto& node, onnx::GraphProto& graph) {
    if (!node.domain().empty() || !was_only_widened(node.op_type(), version)) return;
    drop_new_attributes(node, version);
    if (version == 13 && node.op_type() == "Resize") fill_unused_inputs(node, graph);
    // The converter does not look inside a node that is hidden.
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (!attribute.has_g()) continue;
      visit_nodes(*attribute.mutable_g(), [&](const onnx::NodeProto& inner, onnx::GraphProto&) {
        const auto* schema =
            onnx::OpSchemaRegistry::Schema(inner.op_type(), version, inner.domain());
        if (inner.domain().empty() && schema && schema->since_version() == version) {
          refuse("{} \"{}\" is inside an If, and changed in opset {}", inner.op_type(),
                 inner.name(), version);
        }
      });
    }
    node.set_domain(hiding_place);
  });
  model = onnx::version_conversion::ConvertVersion(model, version - 1);
  visit_nodes(*model.mutable_graph(), [](onnx::NodeProto& node, onnx::GraphProto&) {
    if (node.domain() == hiding_place) node.clear_domain();
  });
}

}  // namespace ferry::analysis
