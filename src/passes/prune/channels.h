// Which channels of a model can be removed, which must go together, and what else that changes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace ferry::passes::pruning {

using ir::Module;
using ir::Node;
using ir::Value;

/// Channels that stay or go as one: those that an Add joins, one group of a convolution, or one
/// head of attention.
using Unit = std::uint32_t;
using Units = std::vector<Unit>;

/// The units that lie along one axis of a value.
struct Track {
  std::int64_t axis = 0;
  Units units;
  std::size_t run = 1;      ///< Places that hold one channel, as after a Flatten of its pixels.
  bool is_grouped = false;  ///< A place stands for several channels, which a later axis holds.
};

/// Units that lie in the same values. Which of them are removed makes no difference to the speed.
struct ChannelGroup {
  Units units;
  std::size_t width = 1;           ///< The channels of a unit, in the layer that makes it.
  std::vector<const Node*> nodes;  ///< Those that make or read it, in order.
};

/// A layer, or one group of one, that sums over channels. It must make up for those that go.
struct Reader {
  const Node* node = nullptr;
  std::int64_t input_axis = 0;
  std::int64_t weight_axis = 0;
  std::size_t group = 0;
  std::size_t groups = 1;
  std::size_t run = 1;
  Units units;  ///< One for each run of the group's input.
};

/// What a node needs done when any of `units` go.
struct Edit {
  enum class Kind {
    slice,      ///< Its constant `input` has them along the axis `place`.
    size,       ///< Element `place` of its `input` is the number left of the first `counted`.
    attribute,  ///< Its attribute `name` is the number left.
    split,      ///< It is a Split, and they are its input's.
    shape,      ///< It is a Shape, and element `place` of its result must stay as it was.
  };

  Kind kind;
  const Node* node;
  Units units;
  std::size_t input = 0;
  std::int64_t place = 0;
  std::size_t counted = 0;
  std::string name;
};

/// It points into the module that it was found in, and holds for that module's clones too.
struct Channels {
  struct Origin {
    const Node* layer;
    std::string obstacle;  ///< Why none of its channels can go; empty if some can.
  };

  std::size_t unit_count = 0;
  std::map<const Value*, Track> tracks;
  std::vector<ChannelGroup> bundles;  ///< Only those that can be cut, by their first node.
  std::vector<Reader> readers;        ///< Likewise.
  std::vector<Edit> edits;
  std::vector<Origin> origins;
};

/// The module must have its shapes inferred.
Channels find_channels(const Module& module);

/// What is left of a layer is a multiple of this: an AVX-512 vector, two of AVX2, four of NEON.
constexpr std::size_t vector_width = 16;

/// The numbers of units that a bundle may lose, rising. At least a quarter of it stays.
std::vector<std::size_t> cuts_of(const ChannelGroup& bundle);

}  // namespace ferry::passes::pruning
