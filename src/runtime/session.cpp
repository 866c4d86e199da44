#include "runtime/session.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/cpus.h"
#include "base/error.h"
#include "base/log.h"
#include "base/tensor.h"
#include "runtime/exact_int8.h"
#include "runtime/input_check.h"
#include "runtime/ort.h"
#include "runtime/ort_types.h"
#include "runtime/providers.h"

namespace ferry {
namespace {

constexpr int most_threads = 1024;

bool has_free_axis(const TensorInfo& input) {
  return !input.shape || std::ranges::count(*input.shape, -1) > 0;
}

OrtPointer<OrtSessionOptions> session_options(const ModelHeader& header, const Options& options) {
  constexpr std::array levels = {ORT_DISABLE_ALL, ORT_ENABLE_BASIC, ORT_ENABLE_EXTENDED,
                                 ORT_ENABLE_ALL};
  OrtSessionOptions* settings = nullptr;
  check(ort().CreateSessionOptions(&settings));
  OrtPointer<OrtSessionOptions> owner(settings, ort().ReleaseSessionOptions);
  check(ort().SetIntraOpNumThreads(settings, options.threads));
  check(ort().SetInterOpNumThreads(settings, options.inter_op_threads));
  if (options.inter_op_threads > 1) check(ort().SetSessionExecutionMode(settings, ORT_PARALLEL));
  check(ort().SetSessionGraphOptimizationLevel(
      settings, levels.at(static_cast<std::size_t>(options.optimization))));
  check(ort().SetSessionLogSeverityLevel(settings, static_cast<int>(options.log_level)));
  keep_int8_exact(settings);
  // ORT keeps a memory plan for every input shape that it meets, and never drops one.
  if (std::ranges::any_of(header.inputs, has_free_axis)) check(ort().DisableMemPattern(settings));
  return owner;
}

int thread_count(int wanted, std::string_view option) {
  if (wanted < 0 || wanted > most_threads) {
    refuse("{} is {}, expected 1 to {}, or 0 for one on each CPU", option, wanted, most_threads);
  }
  return wanted == 0 ? default_threads() : wanted;
}

OrtPointer<OrtValue> wrap(const Tensor& tensor, const OrtMemoryInfo* memory) {
  OrtValue* value = nullptr;
  check(ort().CreateTensorWithDataAsOrtValue(
      memory, const_cast<void*>(tensor.data()), tensor.byte_size(), tensor.shape().data(),
      tensor.shape().size(), to_ort_type(tensor.type()), &value));
  return {value, ort().ReleaseValue};
}

Tensor adopt(OrtPointer<OrtValue> value) {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  check(ort().GetTensorTypeAndShape(value.get(), &info));
  const OrtPointer<OrtTensorTypeAndShapeInfo> owner(info, ort().ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType type{};
  check(ort().GetTensorElementType(info, &type));
  std::size_t rank = 0;
  check(ort().GetDimensionsCount(info, &rank));
  Shape shape(rank);
  check(ort().GetDimensions(info, shape.data(), rank));
  void* data = nullptr;
  check(ort().GetTensorMutableData(value.get(), &data));
  return Tensor::view(static_cast<ElementType>(from_ort_type(type)), std::move(shape), data,
                      std::move(value));
}

/// An output that is also an input comes back as the caller's memory, which may not last.
Tensor detach_from(const Tensors& inputs, Tensor output) {
  const auto is_same = [&](const auto& input) { return input.second.data() == output.data(); };
  if (output.size() == 0 || std::ranges::none_of(inputs, is_same)) return output;
  Tensor copy(output.type(), output.shape());
  std::memcpy(copy.data(), output.data(), output.byte_size());
  return copy;
}

}  // namespace

Session::Session(const ModelFile& file, Options options) : header_(file.header()) {
  options.threads = thread_count(options.threads, "threads");
  options.inter_op_threads = thread_count(options.inter_op_threads, "inter_op_threads");
  for (const TensorInfo& output : header_.outputs) output_names_.push_back(output.name.c_str());
  if (!options.profile.empty()) {
    profile_path_ = std::filesystem::absolute(options.profile);
    if (std::error_code ignored; !is_directory(profile_path_.parent_path(), ignored)) {
      refuse("{}: the profile's folder does not exist", options.profile.string());
    }
    profile_folder_ = std::make_unique<TemporaryFolder>();
  }

  const Provider* named = options.provider == "auto" ? nullptr : &provider_named(options.provider);
  OrtMemoryInfo* memory = nullptr;
  check(ort().CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory));
  cpu_memory_.reset(memory, ort().ReleaseMemoryInfo);
  if (named == nullptr) {
    open_on_best_provider(file, options);
  } else {
    about(fmt::format("the {} provider is not available", named->name), named->load);
    open(file, options, *named);
  }
  log::detail(fmt::format("{}: on the {} provider, with {} intra-op thread{}", header_.name,
                          provider_, options.threads, options.threads == 1 ? "" : "s"));
}

void Session::open_on_best_provider(const ModelFile& file, const Options& options) {
  std::string failure;
  for (const Provider& provider : all_providers()) {
    try {
      provider.load();
    } catch (const Error& error) {
      log::detail(fmt::format("the {} provider is not available: {}", provider.name, error.what()));
      continue;
    }
    try {
      open(file, options, provider);
      if (!failure.empty()) log::warning(fmt::format("{}; using {} instead", failure, provider_));
      return;
    } catch (const Error& error) {
      // A provider's options were meant for it, and not for the next one.
      if (&provider == &all_providers().back() || !options.provider_options.empty()) throw;
      failure = error.what();
    }
  }
}

void Session::open(const ModelFile& file, const Options& options, const Provider& provider) {
  const auto settings = session_options(header_, options);
  if (profile_folder_) {
    check(ort().EnableProfiling(settings.get(), (profile_folder_->path() / "trace").c_str()));
  }
  provider.add_to(settings.get(), options);
  OrtEnv* environment = ort_library().environment;
  OrtSession* session = nullptr;
  try {
    check(file.path().empty()
              ? ort().CreateSessionFromArray(environment, file.bytes().data(), file.bytes().size(),
                                             settings.get(), &session)
              : ort().CreateSession(environment, file.path().c_str(), settings.get(), &session));
  } catch (const Error& error) {
    refuse("{}: ONNX Runtime {} cannot load it on the {} provider: {}", header_.name,
           ort_library().version, provider.name, error.what());
  }
  session_.reset(session, ort().ReleaseSession);
  provider_ = provider.name;
}

Session::~Session() {
  try {
    if (profile_folder_) write_profile();
  } catch (const std::exception& error) {
    log::warning(error.what());
  }
}

/// ORT chooses the name of its trace, so that is written elsewhere first.
void Session::write_profile() const {
  OrtAllocator* allocator = nullptr;
  check(ort().GetAllocatorWithDefaultOptions(&allocator));
  char* name = nullptr;
  check(ort().SessionEndProfiling(session_.get(), allocator, &name));
  const std::filesystem::path trace = name;
  check(ort().AllocatorFree(allocator, name));
  write_file(profile_path_, {MappedFile(trace).bytes()});
}

Tensors Session::run(const Tensors& inputs) const {
  return about(header_.name, [&] {
    check_inputs(header_, inputs);
    return run_checked(inputs);
  });
}

Tensors Session::run_checked(const Tensors& inputs) const {
  std::vector<OrtPointer<OrtValue>> owners;
  std::vector<const OrtValue*> values;
  std::vector<const char*> names;
  for (const auto& [name, tensor] : inputs) {
    values.push_back(owners.emplace_back(wrap(tensor, cpu_memory_.get())).get());
    names.push_back(name.c_str());
  }
  std::vector<OrtValue*> results(output_names_.size());
  check(ort().Run(session_.get(), nullptr, names.data(), values.data(), values.size(),
                  output_names_.data(), output_names_.size(), results.data()));
  owners.clear();
  for (OrtValue* result : results) owners.emplace_back(result, ort().ReleaseValue);

  Tensors outputs;
  for (std::size_t i = 0; i < owners.size(); ++i) {
    outputs[header_.outputs[i].name] = detach_from(inputs, adopt(std::move(owners[i])));
  }
  return outputs;
}

}  // namespace ferry
