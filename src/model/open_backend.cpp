// Which provider runs a model, and for ferry's own, which backend.
#include <atomic>

#include "backends/native/native_backend.h"
#include "backends/ort/about.h"
#include "backends/ort/open.h"
#include "backends/ort/providers.h"
#include "backends/ort/providers/nvidia.h"
#include "backends/rknn/rknn_backend.h"
#include "base/error.h"
#include "base/log.h"
#include "model_file/rknn_file.h"
#include "model_file/run_limits.h"

namespace ferry {
namespace {

bool is_last_resort(const Provider& provider) { return &provider == &all_providers().back(); }

class Opener {
 public:
  Opener(const ModelFile& file, const Options& options, Backend::Voice voice)
      : file_(file), options_(checked_options(options, file.header())), voice_(voice) {}

  std::unique_ptr<Backend> open() && {
    options_.provider == "auto" ? open_on_best() : open_on_named();
    backend_->set_reason(reason_);
    if (options_.strict) check_strictly();
    if (voice_ == Backend::Voice::usual) report();
    return std::move(backend_);
  }

 private:
  const std::string& name() const { return file_.header().name; }

  void open_on_named() {
    const Provider& named = provider_named(options_.provider);
    check_request(named, options_);
    reason_ = "it was asked for";
    if (!opens_natively(named))
      backend_ = open_ort_backend(file_, options_, load_provider(named), voice_);
  }

  void open_on_best() {
    reason_ = "it is the best that works here";
    const std::string avoided = RunLimits::of(file_.header()).avoided_provider;
    for (const Provider& provider : all_providers()) {
      if (!provider.is_automatic) continue;
      if (provider.name == avoided && !is_last_resort(provider)) {
        reason_ += fmt::format("; its {} rules out {}", RunLimits::metadata_key, avoided);
        continue;
      }
      if (!attempt(provider, [&] { check_request(provider, options_); })) continue;
      if (opens_natively(provider)) break;
      if (provider.shares_cpu()) ort_version();  // If ORT itself does not load, report only that.
      const LoadedProvider* loaded = nullptr;
      if (!attempt(provider, [&] { loaded = &load_if_suitable(provider); })) continue;
      try {
        backend_ = open_ort_backend(file_, options_, *loaded, voice_);
        break;
      } catch (const Error& error) {
        // A provider's options were meant for it, and not for the next one.
        if (is_last_resort(provider) || !options_.provider_options.empty()) throw;
        reason_ += "; " + (failure_ = error.what());
      }
    }
    if (backend_->provider() == "webgpu") failure_.clear();  // The GPU is not idle.
    if (!failure_.empty())
      log::warning(fmt::format("{}; using {} instead", failure_, backend_->provider()));
  }

  /// Whether a step towards using the provider succeeds.
  bool attempt(const Provider& provider, const std::function<void()>& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      reason_ += fmt::format("; {}", error.what());
      if (is_last_resort(provider))
        refuse("no provider will do{}", reason_.substr(reason_.find(';')));
      static std::atomic_flag has_told_of_gpu;
      const bool leaves_gpu_idle = provider.needs_nvidia && has_nvidia_device() &&
                                   options_.device != "cpu" && voice_ == Backend::Voice::usual;
      if (leaves_gpu_idle && !has_told_of_gpu.test_and_set()) failure_ = error.what();
      return false;
    }
  }

  bool opens_natively(const Provider& provider) {
    if (provider.name != "ferry") return false;
    const std::string_view wanted = wanted_backend(options_);
    if (wanted == "plugin") return false;
    auto native = wanted == "native" ? insist_on_native_backend(file_, options_)
                                     : open_native_backend(file_, options_);
    reason_ += native ? "; it runs without ONNX Runtime"
                      : "; it runs inside ONNX Runtime, for this: " + native.declined().reason;
    if (native) backend_ = *std::move(native);
    return backend_ != nullptr;
  }

  void check_strictly() const {
    if (!backend_->is_placement_known()) {
      fail("{}: ONNX Runtime {} does not say where its nodes run, so --strict cannot be met",
           name(), backend_->version());
    }
    if (backend_->placement().cpu_nodes.empty()) return;
    fail("{}: --strict refuses it, since {}", name(), nodes_left());
  }

  std::string nodes_left() const {
    return fmt::format("the {} provider leaves to the cpu provider {}", backend_->provider(),
                       describe_nodes(backend_->placement().cpu_nodes));
  }

  void report() const {
    for (const std::string& output : file_.header().non_numeric_outputs) {
      log::warning(fmt::format("{}: output \"{}\" is not a tensor of numbers, and is left out",
                               name(), output));
    }
    const bool is_usual = is_on_cpu(backend_->provider());
    report_placement(*backend_, options_, is_usual);
    if (backend_->placement().cpu_nodes.empty()) return;
    (is_usual ? log::detail : log::warning)(name() + ": " + nodes_left());
  }

  const ModelFile& file_;
  const Options options_;
  const Backend::Voice voice_;
  std::string reason_;
  std::string failure_;  ///< Of a provider that the user would have expected to work.
  std::unique_ptr<Backend> backend_;
};

}  // namespace

std::unique_ptr<Backend> open_backend(const ModelFile& file, const Options& options,
                                      Backend::Voice voice) {
  if (is_rknn(file.bytes())) return open_rknn_backend(file, options);
  return Opener(file, options, voice).open();
}

}  // namespace ferry
