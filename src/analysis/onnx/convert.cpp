// libonnx's whole-model conversions. It is shown the model without its large weights.
#include <onnx/inliner/inliner.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "analysis/onnx/downgrade.h"
#include "analysis/onnx/standard.h"
#include "analysis/read.h"
#include "base/error.h"
#include "ir/builder.h"
#include "ir/onnx/decode.h"
#include "ir/onnx/encode.h"
#include "ir/rewriter.h"

namespace ferry::analysis {
namespace {

template <typename Change>
Module through_libonnx(const Module& module, Change change) {
  std::vector<StoredTensor> held_back;
  const auto hold_back = [&](const StoredTensor& tensor) -> std::optional<ExternalPlace> {
    if (tensor.dense->byte_size() < 4096) return std::nullopt;
    held_back.push_back(tensor);
    return ExternalPlace{"#", held_back.size() - 1};
  };
  onnx::ModelProto proto;
  if (!proto.ParseFromString(encode_module(module, hold_back).flatten())) {
    refuse("a part of the model is damaged; export it again");
  }
  try {
    change(proto);
  } catch (const std::out_of_range&) {
    refuse("ONNX's converter does not know one of its operators or values");
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    // Its assertion messages start with a libonnx source location.
    const std::string_view message = error.what();
    const std::size_t cause = message.find("failed: ");
    refuse("{}", cause == std::string_view::npos ? message : message.substr(cause + 8));
  }
  return with_schemas(
      decode_module(as_bytes(proto.SerializeAsString()), {.held_back = &held_back}));
}

/// Counts the nodes that inlining would make, and refuses too many, and recursion.
class Expansion {
 public:
  explicit Expansion(const onnx::ModelProto& model) {
    for (const auto& function : model.functions()) {
      functions_[{function.domain(), function.name(), function.overload()}].proto = &function;
    }
    count(model.graph(), 0);
  }

 private:
  struct Entry {
    const onnx::FunctionProto* proto = nullptr;
    std::optional<std::size_t> size;
  };

  template <typename Body>
  std::size_t count(const Body& body, int depth) {
    constexpr std::size_t most_nodes = 5'000'000;
    if (depth > 100) refuse("a local function calls itself, or calls are nested over 100 deep");
    std::size_t total = 0;
    for (const onnx::NodeProto& node : body.node()) {
      const auto found = functions_.find({node.domain(), node.op_type(), node.overload()});
      if (found != functions_.end()) {
        Entry& entry = found->second;
        if (!entry.size) entry.size = count(*entry.proto, depth + 1);
        total += *entry.size;
      }
      for (const auto& attribute : node.attribute()) {
        if (attribute.has_g()) total += count(attribute.g(), depth + 1);
      }
      if (++total > most_nodes) refuse("its functions make more than {} nodes", most_nodes);
    }
    return total;
  }

  std::map<std::tuple<std::string, std::string, std::string>, Entry> functions_;
};

/// The inliner drops a function's default attributes, so each call is given them first.
template <typename Body>
void pass_defaults(Body& body, const onnx::ModelProto& model) {
  for (onnx::NodeProto& node : *body.mutable_node()) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) pass_defaults(*attribute.mutable_g(), model);
    }
    for (const onnx::FunctionProto& function : model.functions()) {
      if (function.attribute_proto().empty() || function.name() != node.op_type() ||
          function.domain() != node.domain() || function.overload() != node.overload()) {
        continue;
      }
      for (const onnx::AttributeProto& fallback : function.attribute_proto()) {
        const auto is_given = [&](const auto& given) { return given.name() == fallback.name(); };
        if (std::ranges::none_of(node.attribute(), is_given)) *node.add_attribute() = fallback;
      }
    }
  }
}

/// The converter keeps the computation, but drops some descriptions.
void restore_descriptions(const Module& from, Module& to) {
  to.info.rest = from.info.rest;
  to.info.metadata = from.info.metadata;
  to.info.functions = from.info.functions;
  Builder::set_label(to.graph(), from.graph().name(), from.graph().rest());
  std::unordered_map<std::string_view, const Value*> originals;
  for (const Value* value : from.graph().outputs()) originals[value->name()] = value;
  for (const Value* value : from.graph().inputs()) originals[value->name()] = value;
  Rewriter rewriter(to);
  for (const auto* list : {&to.graph().inputs(), &to.graph().outputs()}) {
    for (Value* value : *list) {
      const auto found = originals.find(value->name());
      if (found != originals.end()) rewriter.set_declaration(*value, found->second->declaration());
    }
  }
}

/// The IR version that came with an opset.
std::int64_t ir_version_for(std::int64_t opset) {
  constexpr std::int64_t first_opsets[] = {9, 10, 11, 12, 15, 19, 21, 23, 24, 25};  // Of 4, 5, ...
  return 3 +
         std::ranges::count_if(first_opsets, [&](std::int64_t first) { return first <= opset; });
}

}  // namespace

Module inline_functions(const Module& module) {
  if (module.info.functions.empty()) return module.clone();
  return through_libonnx(module, [](onnx::ModelProto& proto) {
    const Expansion checked(proto);
    pass_defaults(*proto.mutable_graph(), proto);
    for (auto& function : *proto.mutable_functions()) pass_defaults(function, proto);
    onnx::inliner::InlineLocalFunctions(proto);
  });
}

Module convert_opset(const Module& module, std::int64_t version) {
  if (version == module.opset()) return module.clone();
  const int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  if (version < 7 || version > newest) {
    refuse("there is no converting to opset {}; choose one from 7 to {}", version, newest);
  }
  return about(fmt::format("opset {} cannot be converted to {}", module.opset(), version), [&] {
    const Module flat = inline_functions(module);
    for (const Node* node : flat.graph().all_nodes()) {
      if (node->is_standard() || !(node->domain().empty() || node->domain() == "ai.onnx")) continue;
      refuse("its operator {} is not part of ONNX, or has been retired; write it with others",
             node->op());
    }
    Module converted = through_libonnx(flat, [&](onnx::ModelProto& proto) {
      if (version > module.opset() || module.opset() > newest) {
        proto = onnx::version_conversion::ConvertVersion(proto, static_cast<int>(version));
        return;
      }
      for (auto from = static_cast<int>(module.opset()); from > version; --from) {
        downgrade_from(proto, from);
      }
    });
    restore_descriptions(flat, converted);
    converted.info.ir_version = std::max(converted.info.ir_version, ir_version_for(version));
    return converted;
  });
}

}  // namespace ferry::analysis
