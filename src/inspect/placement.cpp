#include "inspect/placement.h"

#include "backends/ort/providers/engine_cache.h"
#include "backends/ort/providers/setup.h"
#include "backends/ort/session_options.h"
#include "os/crash.h"

namespace ferry::inspection {

std::vector<PlacedNode> place_nodes(const std::filesystem::path& model, const Provider& provider) {
  const LoadedProvider& loaded = load_provider(provider);
  const OrtLibrary& ort = loaded.ort;
  const ModelHeader header = read_header(model);
  // Nodes are placed before the later optimizations and the packing, which would only take time.
  const auto owner = new_session_options(ort, header, Options::Optimization::basic);
  OrtSessionOptions* settings = owner.get();
  ort.check(ort->AddSessionConfigEntry(settings, "session.disable_prepacking", "1"));
  const Options options{.threads = 1};
  const ProviderSetup setup(loaded, header, options, model);
  setup.add_to(settings);
  const PlacementRecorder recorder(ort, settings);
  const ModelCall call;
  OrtSession* session = nullptr;
  ort.check(ort->CreateSession(ort.environment, model.c_str(), settings, &session));
  if (setup.cache) setup.cache->seal();
  return recorder.nodes(OrtPointer<OrtSession>(session, ort->ReleaseSession).get(), header);
}

}  // namespace ferry::inspection
