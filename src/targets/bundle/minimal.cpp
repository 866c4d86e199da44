#include "targets/bundle/minimal.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <vector>

#include "base/error.h"

namespace ferry::bundling {
namespace {

/// A line without its spaces, and without the JSON that may limit an operator's types.
std::string bare(const std::string& line) {
  std::string result;
  int depth = 0;
  for (const char c : line) {
    if (c == '{') ++depth;
    if (depth == 0 && c > ' ' && c <= '~') result += c;
    if (c == '}') --depth;
  }
  return result;
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// Lines are "domain;opset[,opset];Op1,Op2".
ir::OperatorVersions parse_config(const std::string& text) {
  ir::OperatorVersions operators;
  for (const std::string& line : split(text, '\n')) {
    const std::vector<std::string> parts = split(bare(line), ';');
    if (parts.size() != 3 || parts[0].starts_with('#')) continue;
    const std::vector<std::string> names = split(parts[2], ',');
    for (const std::string& opset : split(parts[1], ',')) {
      const auto number = static_cast<int>(std::strtol(opset.c_str(), nullptr, 10));
      operators[{parts[0], number}].insert(names.begin(), names.end());
    }
  }
  return operators;
}

}  // namespace

std::string to_config(const ir::OperatorVersions& operators) {
  std::string text = "# The operators of model.ort, for ONNX Runtime's --include_ops_by_config.\n";
  for (const auto& [opset, names] : operators) {
    text += fmt::format("{};{};{}\n", opset.first, opset.second, fmt::join(names, ","));
  }
  return text;
}

void check_operators(const ir::OperatorVersions& needed, const std::filesystem::path& config) {
  constexpr std::size_t largest_config = 1 << 20;
  const std::string text(as_text(read_file(config, largest_config)));
  const ir::OperatorVersions built = parse_config(text);
  if (built.empty() && text.find("!no_ops_specified") != std::string::npos) return;
  std::vector<std::string> lacking;
  for (const auto& [opset, names] : needed) {
    for (const std::string& name : names) {
      // A config may give a model's opset in place of the operator's, so a later one may serve.
      const auto has_it = [&, &opset = opset](const auto& line) {
        return line.first.first == opset.first && line.first.second >= opset.second &&
               line.second.contains(name);
      };
      if (std::ranges::any_of(built, has_it)) continue;
      lacking.push_back(fmt::format("{} ({} {})", name, opset.first, opset.second));
    }
  }
  if (lacking.empty()) return;
  refuse(
      "the model needs {}, which this ONNX Runtime was built without, as {} shows; bundle with "
      "--minimal and no --ort-library, and run the bundle's build-onnxruntime.sh",
      fmt::join(lacking, ", "), config.string());
}

}  // namespace ferry::bundling
