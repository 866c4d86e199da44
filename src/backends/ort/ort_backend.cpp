#include "backends/ort/ort_backend.h"

#include <algorithm>
#include <cstring>

#include "backends/ort/exact_int8.h"
#include "backends/ort/open.h"
#include "backends/ort/ort_values.h"
#include "backends/ort/providers/bound_runner.h"
#include "backends/ort/providers/engine_cache.h"
#include "backends/ort/providers/placement.h"
#include "backends/ort/providers/setup.h"
#include "backends/ort/session.h"
#include "base/error.h"
#include "base/log.h"
#include "model_file/input_check.h"
#include "os/crash.h"
#include "os/output.h"
#include "os/paths.h"

namespace ferry {
namespace {

Options::Optimization optimization_of(const ProviderSetup& setup) {
  return setup.wants_graph_unoptimized ? Options::Optimization::none : setup.options.optimization;
}

OrtPointer<OrtSessionOptions> session_options(const ProviderSetup& setup) {
  const OrtLibrary& ort = setup.loaded.ort;
  const Options& options = setup.options;
  auto owner = new_session_options(ort, setup.header, optimization_of(setup));
  OrtSessionOptions* settings = owner.get();
  ort.check(ort->SetIntraOpNumThreads(settings, options.threads));
  ort.check(ort->SetInterOpNumThreads(settings, options.inter_op_threads));
  if (options.inter_op_threads > 1) ort.check(ort->SetSessionExecutionMode(settings, ORT_PARALLEL));
  if (setup.has_own_threads) {
    set_config(ort, settings, "session.intra_op.allow_spinning", "0");
  }
  ort.check(ort->SetSessionLogSeverityLevel(settings, static_cast<int>(options.log_level)));
  // ORT keeps a memory plan for every input shape that it meets, and never drops one.
  if (std::ranges::any_of(setup.header.inputs, has_dynamic_axis)) {
    ort.check(ort->DisableMemPattern(settings));
  }
  return owner;
}

bool is_last_resort(const Provider& provider) { return &provider == &all_providers().back(); }

/// An output that is also an input comes back as the caller's memory, which may not last.
Tensor detach_from(const Tensors& inputs, Tensor output) {
  const auto is_same = [&](const auto& input) { return input.second.data() == output.data(); };
  if (output.size() == 0 || std::ranges::none_of(inputs, is_same)) return output;
  Tensor copy(output.type(), output.shape());
  std::memcpy(copy.data(), output.data(), output.byte_size());
  return copy;
}

}  // namespace

OrtBackend::OrtBackend(const ModelFile& file, const Options& options,
                       const LoadedProvider& provider, Voice voice)
    : Backend(file.header()), voice_(voice) {
  for (const TensorInfo& output : header().outputs) output_names_.push_back(output.name.c_str());
  if (!options.profile.empty()) {
    profile_path_ = absolute_path(options.profile);
    protect_model(profile_writer_, file.path(), header());
    profile_writer_.check(profile_path_);
    profile_folder_ = std::make_unique<TemporaryFolder>();
  }

  open(file, options, provider);
}

void OrtBackend::open(const ModelFile& file, const Options& options,
                      const LoadedProvider& provider) {
  provider_ = &provider;
  const OrtLibrary& ort = provider.ort;
  ProviderSetup setup(provider, header(), options, file.path(), file.bytes());
  ExactInt8 exact_int8(file, optimization_of(setup), setup.saturates_int8);
  std::vector<PlacedNode> nodes;
  for (session_ = nullptr; !session_;) {
    const auto settings = session_options(setup);
    if (profile_folder_) {
      ort.check(ort->EnableProfiling(settings.get(),
                                     plain_form(profile_folder_->path() / "trace").c_str()));
    }
    exact_int8.add_to(ort, settings.get());
    setup.add_to(settings.get());
    std::optional<PlacementRecorder> recorder;
    if (!is_last_resort(provider.provider)) {
      recorder.emplace(ort, settings.get(), options.log_level == Options::LogLevel::verbose);
    }
    try {
      const Bytes replacement = exact_int8.replacement();
      session_ = replacement.empty() ? open_session(ort, *settings, file)
                                     : open_session(ort, *settings, replacement);
    } catch (const Error& error) {
      about(header().name, [&] { rethrow_if_ours(error); });
      if ((setup.recover && setup.recover(error.what())) || exact_int8.recover()) continue;
      refuse("{}: ONNX Runtime {} cannot load it on the {} provider: {}", header().name,
             ort.version, provider.provider.name, error.what());
    }
    if (recorder) nodes = recorder->nodes(session_.get(), header());
  }
  if (voice_ == Voice::usual) exact_int8.warn();
  cache_ = setup.cache;
  if (cache_) cache_->seal();
  is_placement_known_ =
      !nodes.empty() || is_last_resort(provider.provider) || header().operators.empty();
  set_cpu_nodes(left_to_cpu(nodes, file.outline()));

  OrtMemoryInfo* memory = nullptr;
  ort.check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
  cpu_memory_.reset(memory, ort->ReleaseMemoryInfo);
  if (setup.memory) {
    bound_runner_ =
        std::make_shared<BoundRunner>(ort, session_.get(), *setup.memory, output_names_);
  }
}

const std::string& OrtBackend::provider() const { return provider_->provider.name; }

const OrtLibrary& OrtBackend::library() const { return provider_->ort; }

std::string OrtBackend::version() const { return library().version; }

OrtBackend::~OrtBackend() {
  try {
    if (cache_) cache_->seal();  // An engine may have been built for a run's own sizes.
    if (profile_folder_) write_profile();
  } catch (const std::exception& error) {
    log::warning(error.what());
  }
}

/// ORT chooses the name of its trace, so that is written elsewhere first.
void OrtBackend::write_profile() const {
  const OrtLibrary& ort = library();
  OrtAllocator* allocator = nullptr;
  ort.check(ort->GetAllocatorWithDefaultOptions(&allocator));
  char* name = nullptr;
  ort.check(ort->SessionEndProfiling(session_.get(), allocator, &name));
  const std::filesystem::path trace = name;
  ort.check(ort->AllocatorFree(allocator, name));
  profile_writer_.write({{profile_path_, {MappedFile(trace).bytes()}}});
}

bool OrtBackend::takes_one_shape() const {
  return bound_runner_ && bound_runner_->takes_one_shape();
}

Tensors OrtBackend::run_once(const Tensors& inputs, bool releases) const {
  std::unique_lock turn(turn_, std::defer_lock);
  if (provider_->provider.runs_one_at_a_time) turn.lock();
  const ModelCall call;
  if (bound_runner_) return bound_runner_->run(inputs);
  if (!releases) return run_in_place(inputs, nullptr);
  // ferry's provider heeds the same setting.
  return run_in_place(
      inputs, run_options(library(), "memory.enable_memory_arena_shrinkage", "cpu:0").get());
}

Tensors OrtBackend::run_in_place(const Tensors& inputs, const OrtRunOptions* options) const {
  const OrtLibrary& ort = library();
  std::vector<OrtPointer<OrtValue>> owners;
  std::vector<const OrtValue*> values;
  std::vector<const char*> names;
  for (const auto& [name, tensor] : inputs) {
    values.push_back(owners.emplace_back(wrap(ort, tensor, cpu_memory_.get())).get());
    names.push_back(name.c_str());
  }
  std::vector<OrtValue*> results(output_names_.size());
  ort.check(ort->Run(session_.get(), options, names.data(), values.data(), values.size(),
                     output_names_.data(), output_names_.size(), results.data()));
  owners.clear();
  for (OrtValue* result : results) owners.emplace_back(result, ort->ReleaseValue);

  Tensors outputs;
  for (std::size_t i = 0; i < owners.size(); ++i) {
    outputs[header().outputs[i].name] = detach_from(inputs, adopt(ort, std::move(owners[i])));
  }
  return outputs;
}

std::unique_ptr<Backend> open_ort_backend(const ModelFile& file, const Options& options,
                                          const LoadedProvider& provider, Backend::Voice voice) {
  return std::make_unique<OrtBackend>(file, options, provider, voice);
}

}  // namespace ferry
