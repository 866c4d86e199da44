// Each provider's defaults. None replaces a setting that the user has given.
#pragma once

#include <string>

#include "backends/ort/providers/setup.h"

namespace ferry {

void tune_cuda(ProviderSetup& setup);
void tune_tensorrt(ProviderSetup& setup);
void tune_webgpu(ProviderSetup& setup);
void tune_openvino(ProviderSetup& setup);
void tune_qnn(ProviderSetup& setup);
void tune_cann(ProviderSetup& setup);
void tune_directml(ProviderSetup& setup);
void tune_xnnpack(ProviderSetup& setup);
void tune_ferry(ProviderSetup& setup);

/// Loads Vulkan's loader. A software adapter is refused for "auto".
void check_webgpu_adapter(bool is_for_auto);

/// Puts `--device` in the option device_id, and gives it.
int take_device_number(ProviderSetup& setup);

bool is_on(const ProviderSettings& settings, const std::string& key, bool otherwise = false);

/// Turns a size such as "2GB" into the number of bytes that ONNX Runtime expects.
void spell_out_size(ProviderSettings& settings, const std::string& key);

/// The first of the provider's libraries whose name begins so.
const NeededLibrary& library_named(const LoadedProvider& loaded, const std::string& stem);

}  // namespace ferry
