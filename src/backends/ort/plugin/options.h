#pragma once

#include <string>

#include "backends/ort/plugin/ort.h"
#include "cpu/engine.h"
#include "cpu/plan/partition.h"

namespace ferry::provider {

/// The provider options; docs/cpu-provider.md describes them.
struct Options {
  cpu::EngineOptions engine;
  cpu::Claim claim = cpu::Claim::faster;
  std::string profile_path;
  std::string reasons_path;
};

/// Throws on a key or a value that the provider does not know.
Options read_options(Ort ort, const OrtSessionOptions* session);

}  // namespace ferry::provider
