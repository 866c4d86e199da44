#include "backends/ort/ort_backend.h"

#include <algorithm>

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
#include "base/rows.h"
#include "model_file/input_check.h"
#include "os/crash.h"
#include "os/output.h"
#include "os/paths.h"
#include "tasks/ultralytics.h"

namespace ferry {
namespace {

Options::Optimization optimization_of(const ProviderSetup& setup) {
  return setup.wants_graph_unoptimized ? Options::Optimization::none : setup.options.optimization;
}

OrtPointer<OrtSessionOptions> session_options(const ProviderSetup& setup) {
  const OrtLibrary& ort = setup.loaded.ort;
  const Options& options = setup.options;
  auto owner = new_session_options(ort, setup.header, optimization_of(setup),
                                   setup.loaded.provider.rewrites_off);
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
  const auto turn = provider.take_turn();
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
      session_ = !setup.compiled_model.empty()
                     ? open_session(ort, *settings, {}, setup.compiled_model)
                 : replacement.empty() ? open_session(ort, *settings, file)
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
  if (cache_) cache_->end_first_turn();
  is_placement_known_ =
      !nodes.empty() || is_last_resort(provider.provider) || header().operators.empty();
  set_cpu_nodes(left_to_cpu(nodes, file.outline()));

  OrtMemoryInfo* memory = nullptr;
  ort.check(ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
  cpu_memory_.reset(memory, ort->ReleaseMemoryInfo);
  if (setup.memory) {
    bound_runner_ = std::make_shared<BoundRunner>(ort, session_, *setup.memory, output_names_);
  }
}

const std::string& OrtBackend::provider() const { return provider_->provider.name; }

const OrtLibrary& OrtBackend::library() const { return provider_->ort; }

std::string OrtBackend::version() const { return library().version; }

OrtBackend::~OrtBackend() {
  const auto turn = provider_->take_turn();
  try {
    if (profile_folder_) write_profile();
  } catch (const std::exception& error) {
    log::warning(error.what());
  }
  bound_runner_.reset();
  session_.reset();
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

std::string OrtBackend::memory() const {
  return bound_runner_ ? bound_runner_->memory() : Backend::memory();
}

/// The device's memory is the session's, so a tensor in it keeps that open.
Tensor OrtBackend::lasting(Tensor on_device) const {
  const auto* kept = new std::pair(bound_runner_, std::move(on_device));
  const std::shared_ptr<const void> owner(kept, [provider = provider_](const auto* pair) {
    const auto turn = provider->take_turn();
    delete pair;
  });
  return Tensor::view(kept->second.type(), kept->second.shape(), kept->second.data(), owner);
}

Tensor OrtBackend::to_device(const Tensor& tensor) const {
  const auto turn = provider_->take_turn();
  return bound_runner_ ? lasting(bound_runner_->to_device(tensor)) : copy_of(tensor);
}

Tensor OrtBackend::to_host(const Tensor& tensor) const {
  const auto turn = provider_->take_turn();
  return bound_runner_ ? bound_runner_->to_host(tensor) : copy_of(tensor);
}

Tensors OrtBackend::run_on_device(const Tensors& inputs) const {
  if (!bound_runner_) return run(inputs);
  const auto turn = provider_->take_turn();
  return about(header().name, [&] {
    check_inputs(header(), inputs);
    if (const std::size_t most = ultralytics_batch_limit(header());
        most > 0 && count_rows(inputs) > most)
      refuse("was exported for a batch of {} at most", most);
    const ModelCall call;
    Tensors outputs = with_cache(inputs, [&] { return bound_runner_->run_on_device(inputs); });
    for (auto& [name, output] : outputs) output = lasting(std::move(output));
    return outputs;
  });
}

/// TensorRT may build an engine in the first run of each size.
Tensors OrtBackend::with_cache(const Tensors& inputs, const std::function<Tensors()>& run) const {
  if (!cache_) return run();
  std::vector<Shape> shapes;
  for (const auto& [name, input] : inputs) shapes.push_back(input.shape());
  std::unique_lock lock(shapes_mutex_);
  std::optional<EngineCache::Turn> turn;
  if (shapes_met_.insert(std::move(shapes)).second) {
    turn.emplace(*cache_);
  } else {
    lock.unlock();
  }
  return run();
}

Tensors OrtBackend::run_once(const Tensors& inputs, bool releases) const {
  const auto turn = provider_->take_turn();
  const ModelCall call;
  if (bound_runner_) return with_cache(inputs, [&] { return bound_runner_->run(inputs); });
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
    // An output that is also an input comes back as the caller's memory, which may not last.
    const Tensor output = adopt(ort, std::move(owners[i]));
    const auto is_same = [&](const auto& input) { return input.second.data() == output.data(); };
    outputs[header().outputs[i].name] =
        std::ranges::any_of(inputs, is_same) ? copy_of(output) : output;
  }
  return outputs;
}

std::unique_ptr<Backend> open_ort_backend(const ModelFile& file, const Options& options,
                                          const LoadedProvider& provider, Backend::Voice voice) {
  return std::make_unique<OrtBackend>(file, options, provider, voice);
}

}  // namespace ferry
