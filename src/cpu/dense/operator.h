// An operator on dense tensors in ONNX's layout. These run what no region takes, and fold
// constants.
#pragma once

#include <mutex>
#include <optional>
#include <string_view>

#include "base/declined.h"
#include "cpu/dense/arrays.h"
#include "ir/graph.h"

namespace ferry::cpu::dense {

using ir::Node;
using ir::Value;

/// What a node keeps from one run to the next.
struct Memo {
  std::vector<bool> is_constant;  ///< By input. One that is left out counts.
  std::mutex mutex;
  std::shared_ptr<const void> value;
};

/// One run of a node. It refuses what does not suit the operator.
struct Call {
  const Node& node;
  const Context& context;
  std::vector<const Tensor*> inputs;
  std::vector<Tensor> more_outputs;  ///< After the first.
  Memo* memo = nullptr;

  /// What `make` derives from these inputs, such as packed weights. It is kept if they are
  /// constant.
  template <typename Make>
  auto derived(std::initializer_list<std::size_t> from, Make make) const {
    using Result = const decltype(make());
    const auto varies = [&](std::size_t i) { return has(i) && !memo->is_constant[i]; };
    if (memo == nullptr || std::ranges::any_of(from, varies))
      return std::make_shared<Result>(make());
    const std::lock_guard lock(memo->mutex);
    if (!memo->value) memo->value = std::make_shared<Result>(make());
    return std::static_pointer_cast<Result>(memo->value);
  }

  const Tensor& operator[](std::size_t index) const;
  /// The same, which must have this many axes.
  const Tensor& with_rank(std::size_t index, Index least, Index most) const;
  bool has(std::size_t index) const { return index < inputs.size() && inputs[index] != nullptr; }
  std::int64_t opset() const { return node.graph().module().opset(); }
  bool flag(std::string_view name, bool otherwise = false) const {
    return node.get_int(name, otherwise) != 0;
  }

  /// The attribute `axis`, for the first input, counted from the front.
  Index axis(std::int64_t otherwise) const;
  /// An input, or else an attribute, or else `otherwise`.
  Shape list(std::size_t index, std::string_view attribute, Shape otherwise = {}) const;
  double number(std::size_t index) const;  ///< An input of one element.
};

/// An axis or an index counted from the front. Refuses one that is out of range.
Index resolve(std::int64_t place, Index size, const char* what = "axis");

/// What is known of a value before a run. Regions need types and ranks, and a Reshape's rank is the
/// length of a list.
struct Form {
  std::optional<ElementType> type;
  std::optional<Index> rank;
  std::optional<Index> length;  ///< The count of elements, if the rank is 0 or 1.
};
Form form_of(const Value* value);
/// The length of an input, or else of an attribute.
std::optional<Index> list_length(const Node& node, std::size_t index, std::string_view attribute);

using Infer = Form(const Node& node, std::size_t output);
Infer like_input;   ///< The first input's type and shape.
Infer same_rank;    ///< Its type and rank.
Infer broadcasted;  ///< Its type, and the shape of all the inputs together.

using Check = std::optional<Declined>(const Node& node);
Check only_float32;

struct Operator {
  std::string_view name;
  std::size_t inputs;  ///< That it cannot do without.
  Infer* infer;
  Tensor (*run)(Call& call);  ///< Null if only a region can run it.
  Check* check = nullptr;
  std::size_t most_outputs = 1;

  std::vector<Tensor> outputs_of(Call& call) const {
    Tensor first = run(call);
    call.more_outputs.insert(call.more_outputs.begin(), std::move(first));
    return std::move(call.more_outputs);
  }
};
using Operators = std::vector<Operator>;

/// Null if there is none.
const Operator* find_operator(const Node& node);

}  // namespace ferry::cpu::dense
