#include <map>

#include "cpu/layers/planar.h"
#include "cpu/layers/rearrange.h"
#include "cpu/plan/network.h"
#include "cpu/plan/program.h"
#include "ferry/error.h"

namespace ferry::cpu {
namespace {

ElementType buffer_type(const Value& value) {
  return is_8_bit(value.type()) ? ElementType::uint8 : ElementType::float32;
}

/// Propagates shapes, and inserts a layout conversion wherever a layer needs one.
class ProgramBuilder final : public Tracer {
 public:
  ProgramBuilder(const Network& network, const Integers& signature)
      : network_(network), values_(network.module.value_id_limit()) {
    auto next = signature.begin();
    for (std::size_t i = 0; i < network.inputs.size(); ++i) {
      const Network::Port& port = network.inputs[i];
      const Integers numbers(next + 1, next + 1 + *next);
      next += 1 + *next;
      if (port.holds_integers()) {
        values_[port.value->id()] = numbers;
      } else {
        sources_[port.value] = {port.value->name(), {.input = i}, numbers, port.is_signed()};
      }
    }
    for (const auto& [value, constant] : network.constants) {
      if (constant.floats == nullptr) {
        values_[value->id()] = constant.integers;
      } else {
        sources_[value] = {"constant", {constant.floats}, constant.shape};
      }
    }
  }

  Program build() && {
    for (const Network::Operation& operation : network_.operations) {
      name_ = operation.name;
      operation_ = &operation;
      try {
        const Lowered& lowered = operation.lowered;
        values_[operation.output->id()] =
            lowered.trace != nullptr ? lowered.trace(*this) : apply(lowered);
      } catch (const Error& error) {
        throw Error(operation.op + " node \"" + operation.name + "\": " + error.what(),
                    error.kind());
      }
    }
    std::vector<BufferId> results;
    for (std::size_t i = 0; i < network_.outputs.size(); ++i) {
      const Network::Port& port = network_.outputs[i];
      if (port.holds_integers()) {
        program_.results.push_back({Integers(*port.rank, port.length), integers(port.value)});
      } else {
        program_.results.push_back({shape(port.value), {}});
        results.push_back(store(port, i));
      }
    }
    // An int8 convolution bypasses its DequantizeLinear, which may now be unused.
    remove_unused(program_.calls, program_.buffers.size(), results);
    return std::move(program_);
  }

  Integers shape(const Value* value) const override {
    if (!values_[value->id()]) return sources_.at(value).shape;
    return std::get<Placed>(*values_[value->id()]).arrangement.shape();
  }

  const Integers& integers(const Value* value) const override {
    return std::get<Integers>(*values_[value->id()]);
  }

  Dims dims(BufferId buffer) const override { return program_.buffers[buffer].dims; }

  Placed find(const Value* value) override { return find_or_load(value, Layout::channels_last); }

  BufferId place(const Value* value, Layout layout, int rank) override {
    Integers sizes = shape(value);
    if (std::ssize(sizes) > rank) throw_wrong_rank(value, rank);
    const bool same_rank = std::ssize(sizes) == rank;
    sizes.insert(sizes.begin(), rank - sizes.size(), 1);
    const Placed tensor = find_or_load(value, same_rank ? layout : Layout::channels_last);
    const Placed padded{tensor.buffer, *tensor.arrangement.reshaped(sizes)};
    if (fills(padded, layout) && dims(tensor.buffer) == dims_of(sizes, layout))
      return tensor.buffer;
    const auto [entry, added] = copies_.try_emplace({value, layout, rank});
    if (added)
      entry->second = copy(padded, StridedView::of(sizes, layout), dims_of(sizes, layout)).buffer;
    return entry->second;
  }

  Placed copy_to_rows(const Placed& tensor) override {
    const Integers sizes = tensor.arrangement.shape();
    return copy(tensor, StridedView::of(sizes, Layout::channels_last),
                dims_of(sizes, Layout::channels_last));
  }

  Placed copy_densely(const Placed& tensor) override {
    const Integers sizes = tensor.arrangement.shape();
    const Dims rows = dims_of(sizes, Layout::channels_last);
    return copy(tensor, StridedView::dense(sizes), {.c = rows.pixels() * rows.c});
  }

  BufferId call(std::shared_ptr<const Layer> layer, std::vector<BufferId> buffers) override {
    return add({name_, operation_->op, std::move(layer), std::move(buffers)},
               buffer_type(*operation_->output));
  }

 private:
  /// A tensor in the caller's memory, which is converted when it is first needed.
  struct Source {
    std::string name;
    Load::Source data;
    Integers shape;
    bool is_signed = false;
  };

  [[noreturn]] void throw_wrong_rank(const Value* value, int expected) const {
    throw Error("the input has " + std::to_string(shape(value).size()) + " axes; expected " +
                std::to_string(expected));
  }

  /// Whether a tensor is its whole buffer, in order, however the buffer groups pixels into N, H, W.
  bool fills(const Placed& tensor, Layout layout) const {
    const Integers sizes = tensor.arrangement.shape();
    const Dims own = dims_of(sizes, layout);
    return tensor.arrangement == StridedView::of(sizes, layout) && own.c == dims(tensor.buffer).c &&
           own.pixels() == dims(tensor.buffer).pixels();
  }

  Placed apply(const Lowered& lowered) {
    const Value* first = lowered.inputs[0];
    const Layout layout = lowered.layout;
    for (const Value* input : lowered.inputs) {
      if (std::ssize(shape(input)) != lowered.input_rank && !lowered.broadcasts)
        throw_wrong_rank(input, lowered.input_rank);
    }
    std::vector<BufferId> buffers;
    const bool pointwise = lowered.layer->traits().is_pointwise;
    const auto prepadding = sources_.contains(first)
                                ? lowered.layer->prepadding(dims_of(shape(first), layout))
                                : std::nullopt;
    if (prepadding) {
      buffers.push_back(load(first, layout, prepadding));
    } else if (pointwise && fills(find_or_load(first, layout), layout)) {
      // A Reshape that only regroups the pixels, as around a Gemm, then costs nothing.
      buffers.push_back(find(first).buffer);
    } else {
      for (const Value* input : lowered.inputs)
        buffers.push_back(place(input, layout, lowered.input_rank));
    }
    const BufferId result =
        add({name_, operation_->op, lowered.layer, buffers}, buffer_type(*operation_->output),
            prepadding ? std::optional(dims_of(shape(first), layout)) : std::nullopt);

    Integers sizes = pointwise ? shape(first) : shape_of(dims(result), lowered.output_rank, layout);
    (layout == Layout::channels_first ? sizes[1] : sizes.back()) = dims(result).c;
    return {result, StridedView::of(sizes, layout)};
  }

  Placed find_or_load(const Value* value, Layout layout) {
    if (!values_[value->id()])
      values_[value->id()] = Placed{load(value, layout), StridedView::of(shape(value), layout)};
    return std::get<Placed>(*values_[value->id()]);
  }

  BufferId load(const Value* value, Layout layout,
                const std::optional<Window>& prepadding = std::nullopt) {
    const auto& [name, data, sizes, is_signed] = sources_.at(value);
    const auto layer =
        std::make_shared<Load>(data, is_signed, dims_of(sizes, layout), layout, prepadding);
    const BufferId buffer = add({name, "input", layer}, buffer_type(*value));
    program_.buffers[buffer].is_prepadded = prepadding.has_value();
    return buffer;
  }

  BufferId store(const Network::Port& port, std::size_t target) {
    name_ = port.value->name();
    Placed tensor = find(port.value);
    const bool in_planes =
        port.rank >= 3 && port.rank <= 4 && fills(tensor, Layout::channels_first) &&
        dims(tensor.buffer) == dims_of(shape(port.value), Layout::channels_first);
    if (!in_planes && !fills(tensor, Layout::channels_last)) tensor = copy_to_rows(tensor);
    const auto layer = std::make_shared<Store>(
        target, port.is_signed(), in_planes ? Layout::channels_first : Layout::channels_last);
    return add({name_, "output", layer, {tensor.buffer}}, program_.buffers[tensor.buffer].type);
  }

  Placed copy(const Placed& tensor, const StridedView& to, const Dims& output) {
    const auto layer = std::make_shared<Rearrange>(tensor.arrangement, to, output);
    return {add({name_, "rearrange", layer, {tensor.buffer}}, program_.buffers[tensor.buffer].type),
            to};
  }

  /// `unpadded` is the size of an input that is prepadded.
  BufferId add(Call call, ElementType type, const std::optional<Dims>& unpadded = std::nullopt) {
    constexpr double most_elements = 1e12;
    std::vector<Dims> inputs;
    inputs.reserve(call.inputs.size());
    for (const BufferId input : call.inputs) inputs.push_back(unpadded.value_or(dims(input)));
    const Dims output = call.layer->output_dims(inputs);
    if (1.0 * output.n * output.h * output.w * std::max<Index>(output.c, 1) > most_elements) {
      throw Error("the result would not fit in memory");
    }
    call.output = static_cast<BufferId>(program_.buffers.size());
    program_.buffers.push_back({output, type});
    return program_.calls.emplace_back(std::move(call)).output;
  }

  const Network& network_;
  Program program_;
  std::vector<std::optional<Traced>> values_;
  std::map<const Value*, Source> sources_;
  std::map<std::tuple<const Value*, Layout, int>, BufferId> copies_;
  const Network::Operation* operation_ = nullptr;
  std::string name_;  ///< For the calls that are being added.
};

}  // namespace

Program trace(const Network& network, const Integers& signature) {
  return ProgramBuilder(network, signature).build();
}

}  // namespace ferry::cpu
