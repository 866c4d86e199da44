#include "backends/ort/session.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "backends/ort/old_releases.h"
#include "model_file/run_limits.h"
#include "os/crash.h"
#include "os/paths.h"

namespace ferry {
namespace {

/// tests/python/test_ort_rewrites.py has a model that each one gets wrong.
constexpr auto wrong_rewrites = std::to_array<const char*>({
    // These take any exponent for 2, and either order of a Sub or a Div. Without them a MiniLM from
    // before opset 17 is a tenth slower on `cpu`; ferry's provider fuses a true layer norm itself.
    "LayerNormFusion",
    "LayerNormFusionL1",
    "LayerNormFusionL2",
    "SimplifiedLayerNormFusion",  // And a scale that widens the tensor.
    "SkipLayerNormFusion",        // Ignores the norm's axis.
    "MatmulTransposeFusion",      // When the other factor is a vector.
    "DivMulFusion",               // (1 / x) * y is not y / x in integers.
    "GatherToSliceFusion",        // A Range through negative indices is no Slice.
    "NoopElimination",            // Takes a float64 near 1 for 1.
    "FuseReluClip",               // Refuses to load float64 and integers.
    "DoubleQDQPairsRemover",      // Drops the rounding of the coarser pair.
});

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

  also_off.insert(also_off.end(), wrong_rewrites.begin(), wrong_rewrites.end());
  add_rewrites_since_fixed(ort, header, also_off);
  // Some releases split the list at semicolons, and others at commas.
  const std::string list =
      fmt::format("{};,{}", fmt::join(also_off, ";"), fmt::join(also_off, ","));
  set_config(ort, settings, "optimization.disable_specified_optimizers", list);
  return owner;
}

void set_config(const OrtLibrary& ort, OrtSessionOptions* settings, const char* key,
                const std::string& value) {
  ort.check(ort->AddSessionConfigEntry(settings, key, value.c_str()));
}

OrtPointer<OrtSession> open_session(const OrtLibrary& ort, const OrtSessionOptions& settings,
                                    Bytes model, const std::filesystem::path& path) {
  const ModelCall call;
  OrtSession* session = nullptr;
  ort.check(model.empty()
                ? ort->CreateSession(ort.environment, plain_form(path).c_str(), &settings, &session)
                : ort->CreateSessionFromArray(ort.environment, model.data(), model.size(),
                                              &settings, &session));
  return {session, ort->ReleaseSession};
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
