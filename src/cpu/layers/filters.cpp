#include "cpu/layers/filters.h"

#include <bit>
#include <cmath>

#include "cpu/kernels/dense.h"
#include "cpu/kernels/transpose.h"
#include "cpu/layers/split.h"

namespace ferry::cpu {
namespace {

/// One allocation, so the sparse GEMM can span adjacent panels. `group` is kr.
float* allocate_panels(std::span<const Panel> panels, Index taps, const Machine& machine,
                       WeightStore& store, Index group = 1) {
  Index vectors = 0;
  for (const Panel& panel : panels)
    vectors += taps * divide_up(panel.inputs.size(), group) * panel.vectors;
  return store.allocate(vectors * machine.tile.lanes);
}

}  // namespace

std::vector<Panel> lay_out_panels(const SourceFilters& filters, const RegisterTile& tile) {
  const Index group_outputs = filters.outputs / filters.groups;
  const Index group_inputs = filters.inputs / filters.groups;
  const bool whole_vectors = filters.groups == 1 || group_outputs % tile.lanes == 0;
  const Index section = whole_vectors ? group_outputs : tile.lanes;
  const Split widths(section, divide_up(section, tile.nr()), tile.lanes);

  std::vector<Panel> panels;
  for (Index start = 0; start < filters.outputs; start += section) {
    for (Index i = 0; i < widths.size(); ++i) {
      const Range outputs{start + widths[i].begin,
                          std::min(start + widths[i].end, filters.outputs)};
      const Range groups{outputs.begin / group_outputs, divide_up(outputs.end, group_outputs)};
      panels.push_back({.outputs = outputs,
                        .inputs = {groups.begin * group_inputs, groups.end * group_inputs},
                        .vectors = divide_up(outputs.size(), tile.lanes)});
    }
  }
  return panels;
}

std::vector<Panel> pack_panels(const SourceFilters& filters, const Machine& machine,
                               WeightStore& store) {
  const Index group_outputs = filters.outputs / filters.groups;
  const Index group_inputs = filters.inputs / filters.groups;
  const Index filter_size = filters.filter_size();
  std::vector<Panel> panels = lay_out_panels(filters, machine.tile);
  float* packed = allocate_panels(panels, filters.taps, machine, store);
  for (Panel& panel : panels) {
    const Index width = panel.vectors * machine.tile.lanes;
    const Index tap_size = panel.inputs.size() * width;
    panel.weights = packed;
    for (Index first = panel.outputs.begin; first < panel.outputs.end;) {
      const Index count = std::min(panel.outputs.end, round_up(first + 1, group_outputs)) - first;
      const Index first_input = first / group_outputs * group_inputs - panel.inputs.begin;
      const float* from = filters.weights + first * filter_size;
      float* to = packed + first_input * width + first - panel.outputs.begin;
      if (filters.taps == 1) {
        transpose(machine.cpu.isa, count, group_inputs, from, filter_size, to, width);
      } else {
        for (Index input = 0; input < group_inputs; ++input) {
          transpose(machine.cpu.isa, count, filters.taps, from + input * filters.taps, filter_size,
                    to + input * width, tap_size);
        }
      }
      first += count;
    }
    packed += filters.taps * tap_size;
  }
  return panels;
}

std::vector<Panel> pack_matrix(const SourceFilters& filters, bool transposed,
                               std::span<const float> scales, const Machine& machine,
                               WeightStore& store) {
  const Isa isa = machine.cpu.isa;
  std::vector<Panel> panels = lay_out_panels(filters, machine.tile);
  float* packed = allocate_panels(panels, 1, machine, store);
  for (Panel& panel : panels) {
    const Index width = panel.vectors * machine.tile.lanes;
    panel.weights = packed;
    const Index first = panel.outputs.begin;
    if (!transposed) {
      transpose(isa, panel.outputs.size(), filters.inputs, filters.weights + first * filters.inputs,
                filters.inputs, packed, width);
    }
    for (Index input = 0; input < filters.inputs; ++input, packed += width) {
      const float* row = transposed ? filters.weights + input * filters.outputs + first : packed;
      zip_floats(isa, ZipKernel::multiply, row, 1, &scales[first], 1, packed, panel.outputs.size());
    }
  }
  return panels;
}

std::vector<Panel> panels_to_bf16(std::vector<Panel> panels, Index taps, const Machine& machine,
                                  WeightStore& store) {
  const auto narrow = [](float weight) {  // Round half to even.
    const auto bits = std::bit_cast<std::uint32_t>(weight);
    return static_cast<std::uint16_t>(
        std::isnan(weight) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  };
  auto* packed = reinterpret_cast<std::uint16_t*>(allocate_panels(panels, taps, machine, store, 2));
  for (Panel& panel : panels) {
    const Index width = panel.vectors * machine.tile.lanes;
    const Index inputs = panel.inputs.size();
    const Index tap_size = round_up(inputs, 2) * width;
    for (Index row = 0; row < taps * inputs; ++row) {
      const Index input = row % inputs;
      std::uint16_t* to = packed + row / inputs * tap_size + input / 2 * 2 * width + input % 2;
      for (Index column = 0; column < width; ++column)
        to[2 * column] = narrow(panel.weights[row * width + column]);
    }
    panel.weights = reinterpret_cast<const float*>(packed);
    packed += taps * tap_size;
  }
  return panels;
}

const float* pack_depthwise(const SourceFilters& filters, const Machine& machine,
                            WeightStore& store) {
  const Index lanes = machine.tile.lanes;
  float* packed = store.allocate(machine.padded(filters.outputs) * filters.taps);
  for (Index c = 0; c < filters.outputs; c += lanes) {
    transpose(machine.cpu.isa, std::min(lanes, filters.outputs - c), filters.taps,
              filters.weights + c * filters.taps, filters.taps, packed + c * filters.taps, lanes);
  }
  return packed;
}

}  // namespace ferry::cpu
