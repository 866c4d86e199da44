// bundle.json: what a bundle holds, and the answers that it must give.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ferry {

/// Every path in it is relative to the bundle.
struct Manifest {
  static constexpr const char* file_name = "bundle.json";

  struct File {
    std::uint64_t bytes = 0;
    std::uint32_t crc32 = 0;
    bool operator==(const File&) const = default;
  };

  struct Sample {
    std::string input;    ///< An image, or an .npz file.
    std::string outputs;  ///< An .npz file.
  };

  std::string target;
  std::vector<std::string> models;  ///< Those that the bundle's ONNX Runtime can load.
  std::vector<Sample> samples;
  std::optional<double> min_snr_db;        ///< None if the model draws random numbers.
  std::vector<std::string> probabilities;  ///< The outputs that come from a Sigmoid.
  std::map<std::string, File> files;
};

Manifest read_manifest(const std::filesystem::path& bundle);
void write_manifest(const std::filesystem::path& bundle, const Manifest& manifest);

Manifest::File measure_file(const std::filesystem::path& path);

}  // namespace ferry
