// The structure of a .param file. It is read here first because ncnn trusts its counts.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace ferry::verification {

struct NcnnLayer {
  std::string type, name;
  std::vector<std::string> inputs, outputs;
  std::map<int, std::string> settings;

  /// Whether it hands its input on, at most under other dims.
  bool only_passes_on() const;
};

struct NcnnParam {
  std::vector<NcnnLayer> layers;
  bool lacks_last_line_end = false;

  std::vector<std::string> inputs() const;
  std::vector<std::string> outputs() const;  ///< The blobs that no layer reads.
  const NcnnLayer& producer(const std::string& blob) const { return layers[makers.at(blob)]; }
  bool has(const std::string& blob) const { return makers.contains(blob); }
  /// Whether an Embed reads it, which takes integers where every other layer takes floats.
  bool holds_indices(const std::string& blob) const;
  bool has_int8_layers() const;
  /// Those that pass through 16 bits on ARM, in topological order.
  std::vector<std::string> half_precision_blobs() const;

  std::map<std::string, std::size_t> makers;  ///< Of each blob, among the layers.
};

/// Refuses a file that is cut off, or whose layers and blobs do not add up.
NcnnParam read_ncnn_param(const std::filesystem::path& path);

}  // namespace ferry::verification
