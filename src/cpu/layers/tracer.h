// Shape propagation through a region, while it is planned for one input size.
#pragma once

#include <memory>
#include <variant>

#include "cpu/layers/layer.h"
#include "cpu/layers/strided_view.h"
#include "ir/graph.h"

namespace ferry::cpu {

using ir::Node;
using ir::Value;

/// A tensor within one of the program's buffers.
struct Placed {
  BufferId buffer = no_buffer;
  StridedView arrangement;
};

/// A value is a tensor, or a few integers that depend only on sizes.
using Traced = std::variant<Placed, Integers>;

class Tracer {
 public:
  virtual ~Tracer() = default;

  // Lookups for values that have already been traced.
  virtual Integers shape(const Value* value) const = 0;
  virtual const Integers& integers(const Value* value) const = 0;
  virtual Dims dims(BufferId buffer) const = 0;
  virtual Placed find(const Value* value) = 0;

  /// A buffer that holds exactly this value in this layout, with leading 1s added to reach `rank`.
  virtual BufferId place(const Value* value, Layout layout, int rank) = 0;

  /// Copies a tensor into a buffer of its own: in rows, or as StridedView::dense().
  virtual Placed copy_to_rows(const Placed& tensor) = 0;
  virtual Placed copy_densely(const Placed& tensor) = 0;

  /// Adds a call, and gives the buffer of its result.
  virtual BufferId call(std::shared_ptr<const Layer> layer, std::vector<BufferId> buffers) = 0;
};

/// An operator's plan-time step, where output_dims() is not enough. Throws on unsuitable inputs.
using Trace = std::function<Traced(Tracer&)>;

}  // namespace ferry::cpu
