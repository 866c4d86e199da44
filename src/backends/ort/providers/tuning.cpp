#include "backends/ort/providers/tuning.h"

#include <algorithm>
#include <cctype>

#include "backends/native/native_backend.h"
#include "backends/ort/old_releases.h"
#include "backends/ort/ort.h"
#include "backends/ort/providers/nvidia.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "os/system.h"

namespace ferry {
namespace {

DeviceMemory cuda_memory(const ProviderSetup& setup, int device) {
  const std::string stem = "cudart";
  const NeededLibrary& cudart = library_named(setup.loaded, stem);
  auto* select = function_in<int(int)>(cudart, "cudaSetDevice");
  auto* copy = function_in<int(void*, const void*, std::size_t, int)>(cudart, "cudaMemcpy");
  auto* wait = function_in<int(void*)>(cudart, "cudaStreamSynchronize");
  if (select == nullptr || copy == nullptr || wait == nullptr) {
    refuse("{}: is not the CUDA runtime", cudart.path.string());
  }
  const OrtLibrary& ort = setup.loaded.ort;
  OrtMemoryInfo* place = nullptr;
  ort.check(ort->CreateMemoryInfo("Cuda", OrtArenaAllocator, device, OrtMemTypeDefault, &place));
  const auto either_way = [=](Tensor& to, const Tensor& from) {
    constexpr int either_direction = 4;
    int error = select(device);
    if (error == 0) error = copy(to.data(), from.data(), from.byte_size(), either_direction);
    // A copy to the GPU may return early, and ORT's streams do not wait for ours.
    if (error == 0) error = wait(nullptr);
    if (error != 0) fail("a copy to or from GPU {} failed with CUDA error {}", device, error);
  };
  return {fmt::format("cuda:{}", device),
          device,
          {place, ort->ReleaseMemoryInfo},
          either_way,
          either_way};
}

bool has_dynamic_size(const TensorInfo& input) {
  return !input.shape || (input.shape->size() > 1 &&
                          std::count(input.shape->begin() + 1, input.shape->end(), -1) > 0);
}

}  // namespace

// ORT asks the driver about any number that it is given, and 0 is its default.
int take_device_number(ProviderSetup& setup) {
  const int number = setup.device.number.value_or(0);
  const auto given = setup.settings.find("device_id");
  if (given == setup.settings.end()) {
    if (number > 0) setup.settings["device_id"] = std::to_string(number);
    return number;
  }
  if (setup.device.number && given->second != std::to_string(number)) {
    refuse("the device is {}, but device_id is {}; give one of them", number, given->second);
  }
  const Version parsed = Version::parse(given->second);
  if (given->second != std::to_string(parsed.major) || parsed.major < 0) {
    refuse("device_id is \"{}\"; expected a number from 0", given->second);
  }
  return parsed.major;
}

void tune_cuda(ProviderSetup& setup) {
  ProviderSettings& settings = setup.settings;
  const int device = take_device_number(setup);
  spell_out_size(settings, "gpu_mem_limit");
  // TF32 keeps 10 bits of each float32, which the model was not checked for.
  if (ort_has(setup.loaded.ort, OrtFeature::tf32_option)) settings.emplace("use_tf32", "0");
  // cuDNN's exhaustive search would run again for every new input size.
  if (std::ranges::any_of(setup.header.inputs, has_dynamic_size)) {
    settings.emplace("cudnn_conv_algo_search", "HEURISTIC");
  }
  setup.memory = cuda_memory(setup, device);
  // TensorRT replays its one graph whatever a run asks for.
  using enum DeviceMemory::Graphs;
  if (is_on(settings, "enable_cuda_graph")) {
    setup.memory->graphs = ort_has(setup.loaded.ort, OrtFeature::cuda_graph_for_each_shape)
                               ? one_for_each_shape
                               : only_one;
  }
  if (is_on(settings, "trt_cuda_graph_enable")) setup.memory->graphs = only_one;
}

void tune_openvino(ProviderSetup& setup) {
  setup.wants_graph_unoptimized = true;
  setup.has_own_threads = true;
  ProviderSettings& settings = setup.settings;
  const Device& device = setup.device;
  const auto type_given = settings.find("device_type");
  setup.saturates_int8 = type_given != settings.end()
                             ? !type_given->second.starts_with("GPU") && type_given->second != "NPU"
                             : !device.number && (device.kind.empty() || device.kind == "cpu");
  if (!settings.contains("num_of_threads")) {
    settings.emplace("load_config", fmt::format(R"({{"CPU": {{"INFERENCE_NUM_THREADS": "{}"}}}})",
                                                setup.options.threads));
  }
  if (!setup.loaded.devices.empty()) return;
  if (!ort_has(setup.loaded.ort, OrtFeature::openvino_load_config) &&
      !setup.options.provider_options.contains("load_config")) {
    settings.erase("load_config");
    settings.emplace("num_of_threads", std::to_string(setup.options.threads));
  }
  std::string type = device.number ? fmt::format("GPU.{}", *device.number) : device.kind;
  for (char& letter : type) letter = static_cast<char>(std::toupper(letter));
  if (!type.empty()) settings.emplace("device_type", type);
}

void tune_cann(ProviderSetup& setup) {
  take_device_number(setup);
  spell_out_size(setup.settings, "npu_mem_limit");
}

void tune_directml(ProviderSetup& setup) { take_device_number(setup); }

void tune_xnnpack(ProviderSetup& setup) {
  setup.has_own_threads = true;
  setup.settings.emplace("intra_op_num_threads", std::to_string(setup.options.threads));
}

void tune_ferry(ProviderSetup& setup) {
  setup.settings.erase(backend_option);
  setup.settings.emplace("threads", std::to_string(setup.options.threads));
  if (setup.options.strict) setup.settings.emplace("claim", "all");
}

bool is_on(const ProviderSettings& settings, const std::string& key, bool otherwise) {
  const auto entry = settings.find(key);
  if (entry == settings.end()) return otherwise;
  const std::string& value = entry->second;
  if (value == "1" || value == "true" || value == "True") return true;
  if (value == "0" || value == "false" || value == "False") return false;
  refuse("{} is \"{}\"; expected 0 or 1", key, value);
}

void spell_out_size(ProviderSettings& settings, const std::string& key) {
  const auto entry = settings.find(key);
  if (entry == settings.end()) return;
  std::string& size = entry->second;
  if (!size.empty() && size.find_first_not_of("0123456789") == std::string::npos) return;
  size = std::to_string(about(key, [&] { return parse_byte_size(size); }));
}

const NeededLibrary& library_named(const LoadedProvider& loaded, const std::string& stem) {
  for (const NeededLibrary& library : loaded.libraries) {
    if (stem_of(library.soname) == stem) return library;
  }
  refuse("its library is not linked to {}", library_file(stem));
}

}  // namespace ferry
