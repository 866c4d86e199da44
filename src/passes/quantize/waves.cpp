#include "passes/quantize/waves.h"

#include "analysis/run.h"
#include "data/interface.h"
#include "ir/builder.h"
#include "os/progress.h"
#include "passes/common/parallel.h"

namespace ferry::passes::quantization {

std::vector<std::vector<const Value*>> waves_of(const std::vector<Watched>& watched,
                                                const Module& module, const Tensors& inputs) {
  constexpr double most_bytes = 768 << 20;
  constexpr std::int64_t size_if_unknown = 1 << 20;
  Module sized = verification::with_shapes(module, verification::shapes_of(inputs));
  std::vector<std::vector<const Value*>> waves;
  double bytes = 0;
  for (const Watched& each : watched) {
    const auto& shape = ir::Builder::twin(sized, *each.value).shape();
    const auto size = (shape ? product(*shape).number() : std::nullopt).value_or(size_if_unknown);
    const double cost = 2.0 * sizeof(float) * static_cast<double>(size) + each.bytes;
    if (waves.empty() || bytes + cost > most_bytes) {
      waves.emplace_back();
      bytes = 0;
    }
    bytes += cost;
    waves.back().push_back(each.value);
  }
  return waves;
}

void watch(const Module& module, const std::vector<const Value*>& wave,
           std::span<const verification::Sample> samples, int threads,
           const std::function<void(std::size_t, std::size_t, const Tensor&)>& observe) {
  const analysis::Session session(module, wave, threads);
  Progress progress("samples calibrated");
  for (std::size_t sample = 0; sample < samples.size(); ++sample) {
    progress.update(sample, samples.size());
    const std::vector<Tensor> tensors = session.run(samples[sample].inputs());
    in_parallel(wave.size(), threads, [&](std::size_t i) { observe(i, sample, tensors[i]); });
  }
}

}  // namespace ferry::passes::quantization
