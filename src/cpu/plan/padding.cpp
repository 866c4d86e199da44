// A masked key has no weight in attention, and every other layer of a transformer keeps to its own
// row. So where the outputs read only the first token, as a classifier's do, the padding at the end
// of each sequence never shows, and need not be computed.
#include <ranges>

#include "cpu/plan/program.h"

namespace ferry::cpu {
namespace {

class PaddingAnalysis {
 public:
  PaddingAnalysis(const Program& program, const Call& attention)
      : program_(program),
        mask_(*attention.layer->key_mask()),
        mask_buffer_(attention.inputs.back()),
        shows_(program.buffers.size()) {
    for (const Call& call : program.calls | std::views::reverse) {
      const bool is_hidden = hides_padding(call) || call.layer->pixel_period() % mask_.length == 0;
      for (const BufferId read : call.reads())
        shows_[read] = shows_[read] || !is_hidden || read == mask_buffer_;
    }
  }

  const Layer::KeyMask& mask() const { return mask_; }

  /// Whether no live row of its result comes from the padding, and no other row is ever read.
  bool hides_padding(const Call& call) const {
    if (!has_row_for_each_token(call.output) || shows_[call.output]) return false;
    if (const auto own = call.layer->key_mask()) {
      return call.inputs.back() == mask_buffer_ && own->reading == mask_.reading;
    }
    return (call.layer->traits().is_pointwise || call.layer->traits().maps_elements) &&
           std::ranges::all_of(call.reads(), [&](BufferId x) { return has_row_for_each_token(x); });
  }

 private:
  bool has_row_for_each_token(BufferId buffer) const {
    const Dims& dims = program_.buffers[buffer].dims;
    return dims.h == 1 && dims.pixels() == mask_.sequences * mask_.length;
  }

  const Program& program_;
  Layer::KeyMask mask_;
  BufferId mask_buffer_;
  std::vector<bool> shows_;
};

}  // namespace

void skip_padding(Program& program) {
  const auto first = std::ranges::find_if(
      program.calls, [](const Call& call) { return call.layer->key_mask().has_value(); });
  if (first == program.calls.end()) return;
  const PaddingAnalysis analysis(program, *first);
  if (!analysis.hides_padding(*first)) return;

  const Layer::KeyMask& mask = analysis.mask();
  const auto lengths = static_cast<BufferId>(program.buffers.size());
  for (Call& call : std::ranges::subrange(first, program.calls.end())) {
    if (!analysis.hides_padding(call)) continue;
    call.lengths = lengths;
    call.padded_length = mask.length;
  }
  program.buffers.push_back({{.n = mask.sequences}});
  program.calls.insert(first,
                       {first->name, "lengths", mask.measure, {first->inputs.back()}, lengths});
}

}  // namespace ferry::cpu
