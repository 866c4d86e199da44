#include "cpu/layers/filters.h"

#include "cpu/kernels/transpose.h"

namespace ferry::cpu {

std::vector<Panel> lay_out_panels(const SourceFilters& filters, const RegisterTile& tile) {
  const Index group_outputs = filters.outputs / filters.groups;
  const Index group_inputs = filters.inputs / filters.groups;
  const bool whole_vectors = filters.groups == 1 || group_outputs % tile.lanes == 0;
  const Index section = whole_vectors ? group_outputs : tile.lanes;
  const Index section_vectors = divide_up(section, tile.lanes);
  const Index width =
      divide_up(section_vectors, divide_up(section_vectors, tile.vectors)) * tile.lanes;

  std::vector<Panel> panels;
  for (Index first = 0; first < filters.outputs;) {
    const Index end = std::min({first + width, round_up(first + 1, section), filters.outputs});
    const Range groups{first / group_outputs, divide_up(end, group_outputs)};
    panels.push_back({.outputs = {first, end},
                      .inputs = {groups.begin * group_inputs, groups.end * group_inputs},
                      .vectors = divide_up(end - first, tile.lanes)});
    first = end;
  }
  return panels;
}

std::vector<Panel> pack_panels(const SourceFilters& filters, const Machine& machine,
                               WeightStore& store) {
  const Index group_outputs = filters.outputs / filters.groups;
  const Index group_inputs = filters.inputs / filters.groups;
  const Index filter_size = filters.filter_size();
  std::vector<Panel> panels = lay_out_panels(filters, machine.tile);
  for (Panel& panel : panels) {
    const Index width = panel.vectors * machine.tile.lanes;
    const Index tap_size = panel.inputs.size() * width;
    float* packed = store.allocate(filters.taps * tap_size);
    panel.weights = packed;
    for (Index first = panel.outputs.begin; first < panel.outputs.end;) {
      const Index count = std::min(panel.outputs.end, round_up(first + 1, group_outputs)) - first;
      const Index first_input = first / group_outputs * group_inputs - panel.inputs.begin;
      const float* from = filters.weights + first * filter_size;
      float* to = packed + first_input * width + first - panel.outputs.begin;
      if (filters.taps == 1) {
        transpose(machine.isa, count, group_inputs, from, filter_size, to, width);
      } else {
        for (Index input = 0; input < group_inputs; ++input) {
          transpose(machine.isa, count, filters.taps, from + input * filters.taps, filter_size,
                    to + input * width, tap_size);
        }
      }
      first += count;
    }
  }
  return panels;
}

const float* pack_depthwise(const SourceFilters& filters, const Machine& machine,
                            WeightStore& store) {
  const Index lanes = machine.tile.lanes;
  float* packed = store.allocate(machine.padded(filters.outputs) * filters.taps);
  for (Index c = 0; c < filters.outputs; c += lanes) {
    transpose(machine.isa, std::min(lanes, filters.outputs - c), filters.taps,
              filters.weights + c * filters.taps, filters.taps, packed + c * filters.taps, lanes);
  }
  return packed;
}

}  // namespace ferry::cpu
