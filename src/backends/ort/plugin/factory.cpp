// The plugin's entry points, which ONNX Runtime looks up by name.
#include <memory>
#include <span>

#include "backends/ort/plugin/provider.h"

namespace ferry::provider {
namespace {

class Factory : public OrtEpFactory {
 public:
  explicit Factory(Ort ort) : OrtEpFactory{}, ort_(ort) {
    ort_version_supported = api_version;
    GetName = [](const OrtEpFactory*) noexcept { return provider_name; };
    GetVendor = [](const OrtEpFactory*) noexcept { return "ferry"; };
    GetVendorId = [](const OrtEpFactory*) noexcept { return std::uint32_t{0}; };
    GetVersion = [](const OrtEpFactory*) noexcept { return FERRY_VERSION; };
    GetSupportedDevices = offer_cpu;
    CreateEp = create_provider;
    ReleaseEp = [](OrtEpFactory*, OrtEp* provider) noexcept {
      delete static_cast<Provider*>(provider);
    };
    IsStreamAware = [](const OrtEpFactory*) noexcept { return false; };
    // Documented as optional, but called without a check.
    CreateDataTransfer = [](OrtEpFactory*, OrtDataTransferImpl** transfer) noexcept -> OrtStatus* {
      *transfer = nullptr;
      return nullptr;
    };
  }

 private:
  static OrtStatus* offer_cpu(OrtEpFactory* base, const OrtHardwareDevice* const* devices,
                              std::size_t device_count, OrtEpDevice** offers, std::size_t room,
                              std::size_t* offer_count) noexcept {
    const Ort ort = static_cast<Factory*>(base)->ort_;
    *offer_count = 0;
    for (const OrtHardwareDevice* device : std::span(devices, device_count)) {
      if (room > 0 && ort->HardwareDevice_Type(device) == OrtHardwareDeviceType_CPU) {
        OrtStatus* status = ort->GetEpApi()->CreateEpDevice(base, device, nullptr, nullptr, offers);
        if (status == nullptr) *offer_count = 1;
        return status;
      }
    }
    return nullptr;
  }

  static OrtStatus* create_provider(OrtEpFactory* base, const OrtHardwareDevice* const* /*devices*/,
                                    const OrtKeyValuePairs* const* /*metadata*/,
                                    std::size_t /*device_count*/, const OrtSessionOptions* session,
                                    const OrtLogger* /*logger*/, OrtEp** provider) noexcept {
    const Ort ort = static_cast<Factory*>(base)->ort_;
    return ort.guard(
        [&] { *provider = std::make_unique<Provider>(ort, read_options(ort, session)).release(); });
  }

  Ort ort_;
};

}  // namespace
}  // namespace ferry::provider

// NOLINTBEGIN(readability-identifier-naming)
extern "C" OrtStatus* CreateEpFactories(const char* /*registered_name*/, const OrtApiBase* base,
                                        const OrtLogger* /*logger*/, OrtEpFactory** factories,
                                        std::size_t room, std::size_t* count) {
  using namespace ferry::provider;
  const OrtApi* api = base->GetApi(api_version);
  if (api == nullptr) {
    return base->GetApi(1)->CreateStatus(
        ORT_FAIL, "ferry's CPU provider needs ONNX Runtime 1.24 or later; upgrade onnxruntime");
  }
  const Ort ort(*api);
  *count = 0;
  return ort.guard([&] {
    if (room > 0) factories[(*count)++] = new Factory(ort);
  });
}

extern "C" OrtStatus* ReleaseEpFactory(OrtEpFactory* factory) {
  delete static_cast<ferry::provider::Factory*>(factory);
  return nullptr;
}
// NOLINTEND(readability-identifier-naming)
