// What the rest of ferry may ask about ONNX Runtime itself.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

namespace ferry {

struct Provider;

/// Release 1.N has version N of the C API.
constexpr int oldest_ort_api = 16;

/// $FERRY_ORT_LIBRARY, or else ferry's own copy.
std::filesystem::path default_ort_path();

// Each of these loads the library that it asks.
const std::string& ort_version(const std::filesystem::path& library = default_ort_path());
const std::string& ort_version(const Provider& provider);

/// The providers that it was built with, by their own names, whether or not they can start.
std::vector<std::string> built_in_providers(const std::filesystem::path& library);

// These probe the provider's library, which is more reliable than a table of releases.
bool reads_ir_version(const Provider& provider, std::int64_t version);
std::int64_t newest_opset(const Provider& provider, std::int64_t up_to);

}  // namespace ferry
