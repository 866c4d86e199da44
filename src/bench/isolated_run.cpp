#include "bench/isolated_run.h"

#include <fmt/ranges.h>

#include "backends/ort/providers.h"
#include "os/lines.h"

namespace ferry {
namespace {

/// The provider's options follow as pairs, then the model, and then the inputs.
enum Place { provider, device, strict, threads, optimization, largest_batch, option_count, pairs };
enum ModelPlace { name, path, bytes, first_input };

std::size_t model_start(const Words& words) { return pairs + 2 * std::stoul(words[option_count]); }

ModelFile file_in(std::span<const std::string> words) {
  if (words[path].empty()) return ModelFile(as_bytes(words[bytes]), words[name]);
  return ModelFile(std::filesystem::path(words[path]), words[name]);
}

Words list_providers(const Words& /*arguments*/) { return installed_providers(); }

}  // namespace

const Question which_providers("providers", list_providers);

Words words_of(const Options& options) {
  Words words = {options.provider,
                 options.device,
                 options.strict ? "strict" : "",
                 std::to_string(options.threads),
                 std::to_string(static_cast<int>(options.optimization)),
                 std::to_string(options.largest_batch),
                 std::to_string(options.provider_options.size())};
  for (const auto& [key, value] : options.provider_options) words.insert(words.end(), {key, value});
  return words;
}

Words words_of(const Options& options, const ModelFile& file, const Tensors& inputs) {
  Words words = words_of(options);
  words.insert(words.end(), {file.header().name, file.path().string()});
  words.emplace_back(file.path().empty() ? as_text(file.bytes()) : "");
  for (const auto& [input, tensor] : inputs) {
    words.insert(words.end(), {input, std::to_string(static_cast<int>(tensor.type())),
                               fmt::to_string(fmt::join(tensor.shape(), " "))});
    words.emplace_back(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
  return words;
}

Options options_in(const Words& words) {
  Options options{
      .provider = words[provider],
      .device = words[device],
      .strict = !words[strict].empty(),
      .largest_batch = std::stoi(words[largest_batch]),
      .threads = std::stoi(words[threads]),
      .optimization = static_cast<Options::Optimization>(std::stoi(words[optimization]))};
  for (std::size_t i = pairs; i < model_start(words); i += 2)
    options.provider_options[words[i]] = words[i + 1];
  return options;
}

IsolatedRun::IsolatedRun(const Words& words)
    : options(options_in(words)), file(file_in(std::span(words).subspan(model_start(words)))) {
  for (std::size_t i = model_start(words) + first_input; i < words.size(); i += 4) {
    Shape shape;
    for (const std::string& size : split_at(words[i + 2], ' ')) shape.push_back(std::stoll(size));
    options.largest_shapes[words[i]] = shape;
    inputs[words[i]] =
        Tensor::view(static_cast<ElementType>(std::stoi(words[i + 1])), shape, words[i + 3].data());
  }
}

}  // namespace ferry
