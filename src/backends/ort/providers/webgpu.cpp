// Microsoft's WebGPU plugin, which reaches any GPU through Vulkan or Direct3D 12.
#include <algorithm>
#include <array>

#include "backends/ort/ort_values.h"
#include "backends/ort/providers/nvidia.h"
#include "backends/ort/providers/tuning.h"
#include "base/error.h"
#include "ir/graph.h"
#include "os/mapped_file.h"
#include "os/platform.h"

namespace ferry {
namespace {

struct Adapters {
  int hardware = 0;
  int software = 0;
};

/// ORT lists a GPU that is on the bus even if it has no driver, and the plugin would then take a
/// software adapter without a word. So Vulkan is asked.
Adapters count_adapters(const NeededLibrary& vulkan) {
  struct {
    int type = 1;
    const void* next = nullptr;
    std::uint32_t flags = 0;
    const void* application = nullptr;
    std::uint32_t layer_count = 0;
    const void* layers = nullptr;
    std::uint32_t extension_count = 0;
    const void* extensions = nullptr;
  } request;
  void* instance = nullptr;
  if (call<const void*>(vulkan, "vkCreateInstance", &request, nullptr, &instance) != 0) return {};
  std::array<void*, 64> devices{};
  std::uint32_t count = devices.size();
  if (call(vulkan, "vkEnumeratePhysicalDevices", instance, &count, devices.data()) < 0) count = 0;
  Adapters adapters;
  for (void* device : std::span(devices).first(count)) {
    constexpr std::uint32_t place_of_type = 4, cpu = 4;
    alignas(8) std::array<std::uint32_t, 256> properties{};
    function_in<void(void*, void*)>(vulkan, "vkGetPhysicalDeviceProperties")(device,
                                                                             properties.data());
    ++(properties[place_of_type] == cpu ? adapters.software : adapters.hardware);
  }
  function_in<void(void*, void*)>(vulkan, "vkDestroyInstance")(instance, nullptr);
  return adapters;
}

DeviceMemory memory_of(const LoadedProvider& loaded) {
  const OrtLibrary& ort = loaded.ort;
  const OrtMemoryInfo* place =
      ort->EpDevice_MemoryInfo(loaded.devices.front(), OrtDeviceMemoryType_DEFAULT);
  OrtAllocator* allocator = nullptr;
  ort.check(ort->GetAllocatorWithDefaultOptions(&allocator));
  const OrtMemoryInfo* host = allocator->Info(allocator);
  const auto copier = [&ort](const OrtMemoryInfo* to_place, const OrtMemoryInfo* from_place) {
    return [=, &ort](Tensor& to, const Tensor& from) {
      const OrtPointer<OrtValue> source = wrap(ort, from, from_place),
                                 target = wrap(ort, to, to_place);
      const std::array<OrtValue*, 2> values = {source.get(), target.get()};
      ort.check(ort->CopyTensors(ort.environment, values.data(), &values[1], nullptr, 1));
    };
  };
  return {
      "webgpu", 0, {place, [](const OrtMemoryInfo*) {}}, copier(place, host), copier(host, place)};
}

/// The plugin takes these, and then fails in every run.
void leave_to_cpu_what_it_lacks(ProviderSetup& setup) {
  const auto& operators = setup.header.operators;
  if (!operators.contains("Resize") && !operators.contains("BatchNormalization")) return;
  std::optional<MappedFile> file;
  const ir::Module model = outline_of(
      setup.path.empty() ? setup.bytes : file.emplace(setup.path).bytes(), setup.header.name);
  for (const ir::Node* node : model.graph().all_nodes()) {
    const char* lacking = node->is("Resize") ? "antialias" : "training_mode";
    if ((!node->is("Resize") && !node->is("BatchNormalization")) || node->get_int(lacking, 0) == 0)
      continue;
    if (node->name().empty())
      refuse(
          "it lacks {} with {}, and can leave to the CPU only a node that has a name; name that "
          "node",
          node->op(), lacking);
    setup.settings["forceCpuNodeNames"] += '\n' + node->name();
  }
}

}  // namespace

void check_webgpu_adapter(bool is_for_auto) {
  const bool allows_software = variable("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER") == "1";
  if (is_windows()) {
    // There ORT lists no software adapter unless it is told to.
    if (is_for_auto && allows_software) refuse("auto takes no software adapter");
    return;
  }
  const NeededLibrary vulkan = LibrarySearch().find("libvulkan.so.1");
  if (!vulkan.is_usable())
    refuse(
        "libvulkan.so.1 is missing; install Vulkan's loader (libvulkan1), and your GPU's driver");
  static const Adapters adapters = count_adapters(vulkan);
  if (adapters.hardware > 0) return;
  if (adapters.software == 0)
    refuse(
        "Vulkan finds no GPU; install its driver: NVIDIA's own, or mesa-vulkan-drivers for AMD and "
        "Intel");
  if (is_for_auto) refuse("auto takes no software adapter");
  if (!allows_software)
    refuse(
        "Vulkan finds only a software adapter; install your GPU's driver, or set "
        "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER=1 to test on it");
}

void tune_webgpu(ProviderSetup& setup) {
  // Whichever of ORT's devices it is given, the plugin chooses the adapter by this option.
  if (setup.device.number)
    setup.settings.emplace("adapterIndex", std::to_string(*setup.device.number));
  setup.device = {};
  leave_to_cpu_what_it_lacks(setup);
  setup.memory = memory_of(setup.loaded);
  if (is_on(setup.settings, "enableGraphCapture"))
    setup.memory->graphs = DeviceMemory::Graphs::only_one;
}

}  // namespace ferry
