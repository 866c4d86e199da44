#include "passes/fuse/heads.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "passes/simplify/patterns.h"
#include "passes/simplify/transposes.h"

namespace ferry::passes::fusion {
namespace {

/// A Transpose or a Mul touches every element, and a Reshape none.
constexpr int copy_cost = 3;
constexpr int reshape_cost = 1;
constexpr int most_steps = 16;

/// A tensor's elements in memory order, as nested loops over the packed form.
class Order {
 public:
  explicit Order(const Heads& heads) : runs_(heads.batch.size()) {
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      const Loop size{heads.size[run], 1};
      const Loop count{heads.count[run], size.end()};
      const Loop length{heads.length[run], count.end()};
      const Loop batch{heads.batch[run], length.end()};
      runs_[run] = heads.is_transposed ? Loops{batch, count, size, length}
                                       : Loops{batch, count, length, size};
    }
  }

  /// The order after a Transpose of the tensor, which has this shape.
  std::optional<Order> transposed(const Sizes& shape, const Ints& permutation) const {
    return regrouped(shape, [&](std::vector<Loops>& axes, std::size_t) {
      const std::vector<Loops> old = axes;
      for (std::size_t i = 0; i < axes.size(); ++i) axes[i] = old[permutation[i]];
    });
  }

  /// The order of a whole that has `parts` such tensors along an axis, against a packed form that
  /// has them side by side in each row.
  std::optional<Order> joined(const Sizes& shape, std::size_t axis, std::int64_t parts,
                              const Size& width) const {
    return regrouped(shape, [&](std::vector<Loops>& axes, std::size_t run) {
      for (Loops& loops : axes) {
        for (Loop& loop : loops) loop.stride *= loop.stride >= width[run] ? parts : 1;
      }
      axes[axis].insert(axes[axis].begin(), {parts, width[run]});
    });
  }

  bool is_packed() const {
    return std::ranges::all_of(runs_, [](Loops loops) {
      std::erase_if(loops, [](const Loop& loop) { return loop.count == 1; });
      return std::ranges::is_sorted(loops, std::greater(), &Loop::stride);
    });
  }

 private:
  struct Loop {
    std::int64_t count, stride;
    std::int64_t end() const { return count * stride; }
  };
  using Loops = std::vector<Loop>;

  /// Assigns the loops to the axes, for `edit`. Empty if a loop does not split evenly between axes.
  std::optional<Order> regrouped(const Sizes& shape, const auto& edit) const {
    Order result = *this;
    for (std::size_t run = 0; run < runs_.size(); ++run) {
      Loops& loops = result.runs_[run];
      std::vector<Loops> axes(shape.size());
      for (std::size_t axis = shape.size(); axis-- > 0;) {
        for (std::int64_t left = shape[axis][run]; left != 1;) {
          if (left == 0 || loops.empty() || loops.back().count == 0) return std::nullopt;
          Loop& inner = loops.back();
          const Loop taken{std::min(left, inner.count), inner.stride};
          if (left % taken.count != 0 || inner.count % taken.count != 0) return std::nullopt;
          axes[axis].insert(axes[axis].begin(), taken);
          left /= taken.count;
          inner = {inner.count / taken.count, taken.end()};
          if (inner.count == 1) loops.pop_back();
        }
      }
      edit(axes, run);
      loops.clear();
      for (const Loops& axis : axes) loops.insert(loops.end(), axis.begin(), axis.end());
    }
    return result;
  }

  std::vector<Loops> runs_;
};

Ints inverse_of(const Ints& permutation) {
  Ints inverse(permutation.size());
  for (std::int64_t i = 0; i < std::ssize(permutation); ++i) inverse[permutation[i]] = i;
  return inverse;
}

bool is_reshaping(const Node& node) {
  return node.is("Reshape") || node.is("Flatten") || node.is("Squeeze") || node.is("Unsqueeze");
}

/// Goes along a chain of nodes, and keeps the value at which the most work is saved.
class Walk {
 public:
  Walk(Value& start, const Heads& heads, const ObservedShapes& shapes)
      : heads_(heads), shapes_(shapes), order_(heads), here_{&start} {
    consider();
  }

  const std::optional<Packing>& best() const { return best_; }

  bool step_back(bool takes_scale) {
    const Node* node = here_.value->producer();
    if (!node || !node->input(0)) return false;
    if (const auto scaling = takes_scale ? as_scaling(node) : std::nullopt) {
      here_.scale *= scaling->factor;
      return move_to(*scaling->input, order_, copy_cost);
    }
    if (node->is("Gather") || node->is("Split")) return here_.parts == 1 && step_to_whole(*node);
    return step_over(*node, *node->input(0), /*is_back=*/true);
  }

  bool step_ahead() {
    const Node* node = here_.value->only_user();
    takes_rows_ = true;
    return node && node->output() && &node->graph() == &here_.value->graph() &&
           step_over(*node, *node->output(), /*is_back=*/false);
  }

 private:
  bool step_over(const Node& node, Value& next, bool is_back) {
    if (is_reshaping(node)) return move_to(next, order_, reshape_cost);
    const auto permutation = node.is("Transpose") ? permutation_of(node) : std::nullopt;
    const auto shape = shapes_.of(*here_.value);
    if (!permutation || !shape || shape->size() != permutation->size()) return false;
    return move_to(next,
                   order_.transposed(*shape, is_back ? inverse_of(*permutation) : *permutation),
                   copy_cost);
  }

  /// From a part to the result of one product for the queries, the keys and the values.
  bool step_to_whole(const Node& node) {
    auto shape = shapes_.of(*node.input(0));
    const auto axis =
        shape ? from_front(node.get_int("axis", 0), std::ssize(*shape)) : std::nullopt;
    const auto length = axis ? fixed((*shape)[*axis]) : std::nullopt;
    if (!length || *length < 2) return false;
    if (node.is("Gather")) {
      const auto index = node.input(1)->integers();
      if (!index || index->size() != 1) return false;
      here_.parts = *length;
      here_.part = (index->front() + *length) % *length;
    } else {
      const auto is_alike = [&](const Value* part) {
        return part && shapes_.of(*part) == shapes_.of(*here_.value);
      };
      if (!std::ranges::all_of(node.outputs(), is_alike)) return false;
      here_.parts = std::ssize(node.outputs());
      here_.part = std::ranges::find(node.outputs(), here_.value) - node.outputs().begin();
    }
    (*shape)[*axis] = shapes_.always(*length / here_.parts);
    // A Split takes the place of this node, so nothing is saved.
    return move_to(*node.input(0), order_.joined(*shape, *axis, here_.parts, width()), 0);
  }

  Size width() const { return times(heads_.count, heads_.size); }

  bool move_to(Value& next, const std::optional<Order>& order, int cost) {
    if (!order) return false;
    order_ = *order;
    here_.value = &next;
    saved_ += cost;
    consider();
    return true;
  }

  void consider() {
    const auto shape = shapes_.of(*here_.value);
    if (!shape) return;
    Sizes wanted = {heads_.batch, heads_.length, times(width(), shapes_.always(here_.parts))};
    if (shape->size() == 4 && here_.parts == 1) {
      wanted = {heads_.batch, heads_.length, heads_.count, heads_.size};
    } else if (shape->size() == 2 && takes_rows_) {
      wanted = {times(heads_.batch, heads_.length), width()};
    }
    if (shape->size() != wanted.size()) return;
    Ints& permutation = here_.permutation = Ints(wanted.size());
    std::iota(permutation.begin(), permutation.end(), 0);
    do {
      const auto size_of = [&](std::int64_t axis) { return (*shape)[axis]; };
      if (!std::ranges::equal(permutation, wanted, {}, size_of)) continue;
      const auto order = order_.transposed(*shape, permutation);
      if (!order || !order->is_packed()) continue;
      const int gain = saved_ - (std::ranges::is_sorted(permutation) ? 0 : copy_cost) -
                       (wanted.size() == 3 ? 0 : reshape_cost);
      if (!best_ || gain > best_gain_) std::tie(best_, best_gain_) = std::pair(here_, gain);
    } while (std::ranges::next_permutation(permutation).found);
  }

  const Heads& heads_;
  const ObservedShapes& shapes_;
  Order order_;
  Packing here_;
  bool takes_rows_ = false;  // [batch * length, width] can be made, but not read.
  int saved_ = 0;
  std::optional<Packing> best_;
  int best_gain_ = 0;
};

Value* add_transpose(Value* input, const Ints& permutation, Node& before, Rewriter& rewriter) {
  if (std::ranges::is_sorted(permutation)) return input;
  return rewriter.add(before, "Transpose", {input}, {{"perm", permutation}});
}

Value* add_reshape(Value* input, const Ints& shape, Node& before, Rewriter& rewriter) {
  return rewriter.add(before, "Reshape", {input, rewriter.constant_ints(before, shape)});
}

}  // namespace

std::optional<Packing> find_source(Value& operand, const Heads& heads, bool takes_scale,
                                   const ObservedShapes& shapes) {
  Walk walk(operand, heads, shapes);
  for (int step = 0; step < most_steps && walk.step_back(takes_scale);) ++step;
  return walk.best();
}

std::optional<Packing> find_destination(Value& result, const Heads& heads,
                                        const ObservedShapes& shapes) {
  Walk walk(result, heads, shapes);
  for (int step = 0; step < most_steps && walk.step_ahead();) ++step;
  return walk.best();
}

std::vector<Value*> pack(const std::vector<Packing>& sources, const Ints& widths, Node& before,
                         Rewriter& rewriter) {
  std::vector<Value*> packed;
  std::map<std::pair<const Value*, std::int64_t>, const Node*> splits;
  for (const Packing& source : sources) {
    const std::int64_t width = widths[packed.size()];
    const auto in_order = [&] {
      return add_transpose(source.value, source.permutation, before, rewriter);
    };
    if (source.parts > 1) {
      const Node*& split = splits[{source.value, source.parts}];
      if (!split) {
        split = &add_with_list(rewriter, before, "Split", *in_order(), "split",
                               Ints(source.parts, width), 13, {{"axis", std::int64_t{2}}},
                               source.parts);
      }
      packed.push_back(split->output(source.part));
    } else if (source.permutation.size() == 4) {
      packed.push_back(add_reshape(in_order(), {0, 0, width}, before, rewriter));
    } else {
      packed.push_back(in_order());
    }
  }
  return packed;
}

Value* unpack(Value& packed, const Packing& destination, const Heads& heads, Node& before,
              Rewriter& rewriter) {
  const std::int64_t count = heads.count.front();
  const std::int64_t size = heads.size.front();
  const std::size_t rank = destination.permutation.size();
  Value* result = &packed;
  if (rank == 2) result = add_reshape(result, {-1, count * size}, before, rewriter);
  if (rank == 4) result = add_reshape(result, {0, 0, count, size}, before, rewriter);
  return add_transpose(result, inverse_of(destination.permutation), before, rewriter);
}

}  // namespace ferry::passes::fusion
