#include "self_test/manifest.h"

#include <zlib.h>

#include "base/error.h"
#include "base/json.h"
#include "os/mapped_file.h"
#include "os/output.h"

namespace ferry {
namespace {

constexpr int format_version = 1;
constexpr std::size_t largest_manifest = 16 << 20;

Manifest from_json(const Json& json) {
  if (const int version = json.at("version"); version != format_version) {
    refuse("has version {}, and this ferry reads version {}; use the ferry that made it", version,
           format_version);
  }
  Manifest manifest{json.at("target"), json.at("models")};
  for (const Json& sample : json.at("samples")) {
    manifest.samples.push_back({sample.at("input"), sample.at("outputs")});
  }
  if (const Json& level = json.at("min_snr_db"); !level.is_null()) {
    manifest.min_snr_db = level.get<double>();
  }
  if (json.contains("probabilities")) json.at("probabilities").get_to(manifest.probabilities);
  for (const auto& [path, file] : json.at("files").items()) {
    manifest.files[path] = {file.at("bytes"), file.at("crc32")};
  }
  if (manifest.models.empty()) refuse("names no model; copy it again");
  return manifest;
}

}  // namespace

Manifest read_manifest(const std::filesystem::path& bundle) {
  const std::filesystem::path path = bundle / Manifest::file_name;
  if (std::error_code ignored; !exists(path, ignored)) {
    refuse("{} is missing; name a folder that `ferry bundle` wrote, and copy all of it",
           path.string());
  }
  const std::vector<std::uint8_t> text = read_file(path, largest_manifest);
  return about(path.string(), [&] {
    try {
      // Deeper values are dropped: a file of nested brackets could overflow the stack.
      const auto shallow = [](int depth, auto, auto&) { return depth < 8; };
      return from_json(Json::parse(as_text(text), shallow));
    } catch (const Json::exception&) {
      refuse("is cut off or damaged; copy it again");
    }
  });
}

void write_manifest(const std::filesystem::path& bundle, const Manifest& manifest) {
  Json json = {{"version", format_version},
               {"ferry", FERRY_VERSION},
               {"target", manifest.target},
               {"models", manifest.models},
               {"samples", Json::array()},
               {"min_snr_db", manifest.min_snr_db ? Json(*manifest.min_snr_db) : Json()},
               {"probabilities", manifest.probabilities}};
  for (const auto& [input, outputs] : manifest.samples) {
    json["samples"].push_back({{"input", input}, {"outputs", outputs}});
  }
  for (const auto& [path, file] : manifest.files) {
    json["files"][path] = {{"bytes", file.bytes}, {"crc32", file.crc32}};
  }
  const std::string text = json.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
  write_file(bundle / Manifest::file_name, {as_bytes(text)});
}

Manifest::File measure_file(const std::filesystem::path& path) {
  const MappedFile file(path);
  const Bytes bytes = file.bytes();
  return {bytes.size(), static_cast<std::uint32_t>(crc32_z(0, bytes.data(), bytes.size()))};
}

}  // namespace ferry
