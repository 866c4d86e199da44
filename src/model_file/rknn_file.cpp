#include "model_file/rknn_file.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/tensor.h"
#include "formats/unicode.h"

namespace ferry {
namespace {

using nlohmann::json;

constexpr int version = 1;
constexpr std::array<std::pair<const char*, bool OutputRange::*>, 5> range_flags = {
    {{"hidden", &OutputRange::is_hidden},
     {"softmax", &OutputRange::is_softmax},
     {"logarithm", &OutputRange::is_logarithm},
     {"of_probabilities", &OutputRange::is_of_probabilities},
     {"index", &OutputRange::is_index}}};

/// FNV-1a, since the runtime may be built without zlib.
std::string checksum_of(Bytes bytes) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const std::uint8_t byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

json json_of(const TensorInfo& info) {
  return {{"name", info.name},
          {"onnx_type", static_cast<int>(info.type)},
          {"shape", info.shape.value()}};
}

TensorInfo info_in(const json& entry) {
  const Shape shape = entry.at("shape");
  const auto type = static_cast<ElementType>(entry.at("onnx_type").get<int>());
  detail::element_count(shape, detail::facts_of(type).bits);
  return {entry.at("name"), type, shape, std::vector<std::string>(shape.size())};
}

ModelHeader header_in(const json& root, Bytes rknn) {
  if (root.at("version") != version)
    refuse("has version {}, and this ferry reads {}; upgrade ferry", root.at("version").dump(),
           version);
  if (root.at("checksum") != checksum_of(rknn))
    refuse("describes another file, or the model is damaged; copy both from one conversion");
  ModelHeader header{.metadata = root.at("metadata")};
  header.metadata[soc_key] = root.at("soc");
  for (const json& input : root.at("inputs")) header.inputs.push_back(info_in(input));
  for (const json& output : root.at("outputs")) {
    OutputRange& range = header.ranges[header.outputs.emplace_back(info_in(output)).name];
    range.least = output.value("least", range.least);
    range.most = output.value("most", range.most);
    for (const auto& [key, flag] : range_flags) range.*flag = output.contains(key);
  }
  return header;
}

}  // namespace

bool is_rknn(Bytes bytes) { return as_text(bytes).starts_with("RKNN"); }

std::filesystem::path description_path(const std::filesystem::path& rknn) {
  return std::filesystem::path(rknn) += ".json";
}

std::string describe_rknn(const ModelHeader& header, Bytes rknn) {
  json root = {{"version", version},
               {"soc", header.metadata.at(soc_key)},
               {"checksum", checksum_of(rknn)},
               {"metadata", header.metadata}};
  root["metadata"].erase(soc_key);
  for (const TensorInfo& input : header.inputs) root["inputs"].push_back(json_of(input));
  for (const TensorInfo& output : header.outputs) {
    json& entry = root["outputs"].emplace_back(json_of(output));
    const OutputRange& range = header.ranges.at(output.name);
    if (std::isfinite(range.least)) entry["least"] = range.least;
    if (std::isfinite(range.most)) entry["most"] = range.most;
    for (const auto& [key, flag] : range_flags) {
      if (range.*flag) entry[key] = true;
    }
  }
  return root.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
}

ModelHeader read_rknn_header(const std::filesystem::path& path, Bytes rknn,
                             const std::string& name) {
  const std::filesystem::path description = description_path(path);
  if (std::error_code ignored; !exists(description, ignored))
    refuse("{}: {} is missing; `ferry convert --to rknn` writes both, so copy it beside the model",
           name, description.string());
  const std::string text = read_text_file(description);
  return about(description.string(), [&] {
    try {
      ModelHeader header = header_in(json::parse(text), rknn);
      header.name = name;
      return header;
    } catch (const json::exception& error) {
      refuse("is damaged ({:.200}); convert the model again", as_valid_utf8(error.what()));
    }
  });
}

}  // namespace ferry
