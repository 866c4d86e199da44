#include "targets/ncnn/check/param.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <set>
#include <sstream>

#include "base/error.h"
#include "os/file.h"
#include "targets/ncnn/check/conventions.h"

namespace ferry::verification {
namespace {

constexpr std::size_t most_bytes = std::size_t{64} << 20;
constexpr std::size_t longest_name = 255;

std::string read_name(std::istream& words, std::string_view what) {
  std::string name;
  if (!(words >> name)) refuse("it ends where {} was expected, so the file may be cut off", what);
  if (name.size() > longest_name) {
    refuse("a name has {} bytes, and ncnn reads {}", name.size(), longest_name);
  }
  return name;
}

std::size_t read_count(std::istream& words, std::string_view what) {
  const std::string word = read_name(words, what);
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), count);
  if (error != std::errc() || *end != '\0') refuse("found \"{}\", expected {}", word, what);
  return count;
}

NcnnLayer read_layer(std::istream& words) {
  NcnnLayer layer{read_name(words, "a layer's type"), read_name(words, "a layer's name")};
  const std::size_t input_count = read_count(words, "a number of inputs");
  const std::size_t output_count = read_count(words, "a number of outputs");
  while (layer.inputs.size() < input_count) layer.inputs.push_back(read_name(words, "an input"));
  while (layer.outputs.size() < output_count)
    layer.outputs.push_back(read_name(words, "an output"));
  if (output_count == 0) refuse("layer \"{}\" has no output", layer.name);
  for (std::string word; words >> word;) {
    int key = 0;
    const char* end = std::from_chars(word.data(), word.data() + word.size(), key).ptr;
    if (end == word.data() && !layer.settings.empty()) continue;  // A text may hold spaces.
    if (*end != '=' || end[1] == '\0') {
      refuse("found \"{}\", expected NUMBER=VALUE, so the file may be cut off", word);
    }
    layer.settings[key] = end + 1;
  }
  return layer;
}

NcnnParam parse(const std::string& text) {
  if (text.starts_with("\xEF\xBB\xBF") || text.starts_with("\xFF\xFE") ||
      text.starts_with("\xFE\xFF")) {
    refuse("it starts with a byte order mark, which ncnn cannot read; save it as plain ASCII");
  }
  std::istringstream lines(text);
  if (int magic = 0; !(lines >> magic) || magic != ncnn_magic) {
    refuse("it does not start with {}, so it is not an ncnn .param file in text form", ncnn_magic);
  }
  const std::size_t layer_count = read_count(lines, "the number of layers");
  const std::size_t blob_count = read_count(lines, "the number of blobs");
  NcnnParam param{.lacks_last_line_end = !text.ends_with('\n')};
  std::size_t blobs = 0;
  int number = 2;
  for (std::string line; std::getline(lines, line); ++number) {
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    about(fmt::format("line {}", number), [&] {
      std::istringstream words(line);
      const NcnnLayer& layer = param.layers.emplace_back(read_layer(words));
      for (const std::string& input : layer.inputs) {
        if (!param.has(input)) refuse("it reads \"{}\", which no layer before it makes", input);
      }
      for (const std::string& output : layer.outputs) {
        param.makers.emplace(output, param.layers.size() - 1);
      }
      blobs += layer.outputs.size();
    });
  }
  if (param.layers.size() != layer_count || layer_count == 0) {
    refuse("it has {} layers, but says that it has {}; it was cut off or edited",
           param.layers.size(), layer_count);
  }
  if (blobs > blob_count) refuse("it has {} blobs, but says that it has {}", blobs, blob_count);
  return param;
}

}  // namespace

bool NcnnLayer::only_passes_on() const {
  return type == "Split" || type == "Reshape" || type == "Flatten" || type == "Squeeze" ||
         type == "ExpandDims" || type == "Noop";
}

std::vector<std::string> NcnnParam::inputs() const {
  std::vector<std::string> blobs;
  for (const NcnnLayer& layer : layers) {
    if (layer.type == "Input") blobs.push_back(layer.outputs[0]);
  }
  return blobs;
}

std::vector<std::string> NcnnParam::outputs() const {
  std::set<std::string_view> read;
  for (const NcnnLayer& layer : layers) read.insert(layer.inputs.begin(), layer.inputs.end());
  std::vector<std::string> blobs;
  for (const NcnnLayer& layer : layers) {
    std::ranges::copy_if(layer.outputs, std::back_inserter(blobs), [&](const std::string& blob) {
      return layer.type != "Input" && !read.contains(blob);
    });
  }
  return blobs;
}

bool NcnnParam::holds_indices(const std::string& blob) const {
  std::set<std::string_view> copies = {blob};
  for (const NcnnLayer& layer : layers) {
    if (layer.inputs.empty() || !copies.contains(layer.inputs[0])) continue;
    if (layer.type == "Embed") return true;
    if (layer.only_passes_on()) copies.insert(layer.outputs.begin(), layer.outputs.end());
  }
  return false;
}

std::vector<std::string> NcnnParam::half_precision_blobs() const {
  constexpr int disabled_features = 31, fp16_storage = 2;
  std::set<std::string> halved;
  for (const NcnnLayer& layer : layers) {
    const auto mask = layer.settings.find(disabled_features);
    const bool is_float32 = mask != layer.settings.end() &&
                            (std::strtol(mask->second.c_str(), nullptr, 10) & fp16_storage) != 0;
    if (is_float32 || layer.inputs.empty()) continue;
    halved.insert(layer.inputs.begin(), layer.inputs.end());
    halved.insert(layer.outputs.begin(), layer.outputs.end());
  }
  std::vector<std::string> ordered;
  for (const NcnnLayer& layer : layers) {
    std::ranges::copy_if(layer.outputs, std::back_inserter(ordered), [&](const std::string& blob) {
      return halved.contains(blob) && !holds_indices(blob);
    });
  }
  return ordered;
}

bool NcnnParam::has_int8_layers() const {
  static constexpr int convolution_int8_key = 8, gemm_int8_key = 18;
  return std::ranges::any_of(layers, [](const NcnnLayer& layer) {
    const std::string& type = layer.type;
    const bool is_like_convolution = type.starts_with("Convolution") || type == "InnerProduct";
    const bool is_like_gemm = type == "Gemm" || type == "Embed" || type == "MultiHeadAttention";
    const auto found = layer.settings.find(is_like_gemm ? gemm_int8_key : convolution_int8_key);
    return (is_like_convolution || is_like_gemm) && found != layer.settings.end() &&
           found->second != "0";
  });
}

NcnnParam read_ncnn_param(const std::filesystem::path& path) {
  const std::string text(as_text(read_file(path, most_bytes)));
  return about(path.string(), [&] { return parse(text); });
}

}  // namespace ferry::verification
