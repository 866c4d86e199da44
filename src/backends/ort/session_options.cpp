#include "backends/ort/session_options.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "model_file/run_limits.h"

namespace ferry {
namespace {

/// tests/python/test_ort_rewrites.py has a model that each one gets wrong.
struct WrongRewrite {
  const char* name;
  /// The first release that is known to have it right, as in 1.N; 0 if none is.
  int right_from = 0;
};

constexpr auto wrong_rewrites = std::to_array<WrongRewrite>({
    // These take any exponent for 2, and either order of a Sub or a Div.
    {"LayerNormFusion"},
    {"LayerNormFusionL1"},
    {"LayerNormFusionL2"},
    {"SimplifiedLayerNormFusion"},             // And a scale that widens the tensor.
    {"SkipLayerNormFusion"},                   // Ignores the norm's axis.
    {"MatmulTransposeFusion"},                 // When the other factor is a vector.
    {"DivMulFusion"},                          // (1 / x) * y is not y / x in integers.
    {"GatherToSliceFusion"},                   // A Range through negative indices is no Slice.
    {"NoopElimination"},                       // Takes a float64 near 1 for 1.
    {"FuseReluClip"},                          // Refuses to load float64 and integers.
    {"DoubleQDQPairsRemover"},                 // Drops the rounding of the coarser pair.
    {"GemmTransposeFusion", 32},               // Takes any Transpose for a swap.
    {"MatMul_BatchNormalization_Fusion", 32},  // Looks through a Reshape or a Transpose.
});

/// Up to 1.31 at most, it folds zeros into a pool that ignores its padding. Before a Conv it is
/// right, and saves a copy.
bool is_pad_fusion_wrong(const OrtLibrary& ort, const ModelHeader& header) {
  return ort.release < 32 &&
         (header.operators.contains("MaxPool") || header.operators.contains("AveragePool"));
}

}  // namespace

OrtPointer<OrtSessionOptions> new_session_options(const OrtLibrary& ort, const ModelHeader& header,
                                                  Options::Optimization level,
                                                  std::vector<std::string> also_off) {
  OrtSessionOptions* settings = nullptr;
  ort.check(ort->CreateSessionOptions(&settings));
  OrtPointer<OrtSessionOptions> owner(settings, ort->ReleaseSessionOptions);
  ort.check(ort->SetIntraOpNumThreads(settings, 1));
  ort.check(ort->SetSessionLogSeverityLevel(settings, ORT_LOGGING_LEVEL_FATAL));

  constexpr std::array levels = {ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED,
                                 ORT_ENABLE_ALL};
  level = std::min(level, RunLimits::of(header).optimization);
  ort.check(
      ort->SetSessionGraphOptimizationLevel(settings, levels.at(static_cast<std::size_t>(level))));

  for (const auto& [name, right_from] : wrong_rewrites) {
    if (right_from == 0 || ort.release < right_from) also_off.emplace_back(name);
  }
  if (is_pad_fusion_wrong(ort, header)) also_off.emplace_back("Pad_Fusion");
  // Some releases split the list at semicolons, and others at commas.
  const std::string list =
      fmt::format("{};,{}", fmt::join(also_off, ";"), fmt::join(also_off, ","));
  ort.check(ort->AddSessionConfigEntry(settings, "optimization.disable_specified_optimizers",
                                       list.c_str()));
  return owner;
}

OrtPointer<OrtRunOptions> run_options(const OrtLibrary& ort, const char* key,
                                      const std::string& value) {
  OrtRunOptions* options = nullptr;
  ort.check(ort->CreateRunOptions(&options));
  OrtPointer<OrtRunOptions> owner(options, ort->ReleaseRunOptions);
  ort.check(ort->AddRunConfigEntry(options, key, value.c_str()));
  return owner;
}

}  // namespace ferry
