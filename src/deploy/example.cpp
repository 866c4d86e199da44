#include "deploy/example.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "deploy/targets.h"
#include "deploy/texts.h"
#include "os/file.h"
#include "os/platform.h"
#include "page/fill.h"
#include "tasks/answer.h"
#include "tasks/model_recipe.h"

namespace ferry::deployment {
namespace {

std::string cpp_literal(std::string_view text) {
  std::string literal = "\"";
  for (const unsigned char byte : text) {
    const bool is_plain = byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\' && byte != '?';
    literal += is_plain ? std::string(1, static_cast<char>(byte)) : fmt::format("\\{:03o}", byte);
  }
  return literal + '"';
}

std::string cmake_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\' || letter == '$' || letter == ';') literal += '\\';
    literal += letter;
  }
  return literal + '"';
}

/// The lines that call the task's function. Empty if the model suits none.
std::string_view answer_text(const ModelHeader& header, const std::optional<Recipe>& recipe) {
  if (!recipe || (recipe->input == Recipe::Input::picture && header.inputs.size() != 1)) return {};
  try {
    const OutputReader suits_the_task(header, *recipe);
  } catch (const Error&) {
    return {};
  }
  return definition_of(recipe->task).example;
}

/// Whether `preprocess` makes just what the model takes: a batch of one.
bool takes_one_image(const ModelHeader& header) {
  if (header.inputs.size() != 1) return false;
  const std::optional<Shape>& shape = header.inputs[0].shape;
  return !shape || (shape->size() == 4 && shape->front() <= 1);
}

/// The wheel's own libraries serve only Python, and it carries a runtime for C++ programs.
std::filesystem::path own_cpp_package() {
  const std::filesystem::path prefix = library_folder().parent_path();
  return exists(prefix / "lib/cmake/ferry") ? prefix
                                            : prefix / "share/ferry/runtimes" / own_architecture();
}

std::string options_text(const DeployReport& report) {
  std::string text = fmt::format("  options.provider = {};", cpp_literal(report.provider));
  for (const auto& [key, value] : report.provider_options) {
    text +=
        fmt::format("\n  options.provider_options[{}] = {};", cpp_literal(key), cpp_literal(value));
  }
  return text;
}

std::string shapes_text(const ModelHeader& header, const DeployReport& report) {
  std::string text;
  for (const TensorInfo& input : header.inputs) {
    Shape shape = input.shape.value_or(Shape());
    for (std::int64_t& size : shape) size = size < 0 ? 1 : size;
    if (report.timed_shapes.contains(input.name)) shape = report.timed_shapes.at(input.name);
    text += fmt::format("      {{{}, {{{}}}}},\n", cpp_literal(input.name), fmt::join(shape, ", "));
  }
  return text;
}

}  // namespace

std::map<std::string, std::string> example_files(const ModelHeader& header,
                                                 const DeployReport& report) {
  std::optional<Recipe> recipe = find_recipe(header, {});
  if (recipe && recipe->input == Recipe::Input::arrays) recipe.reset();
  const std::string_view answer = answer_text(header, recipe);
  const bool is_for_texts = recipe && recipe->input == Recipe::Input::text;
  const bool takes_texts = is_for_texts && !answer.empty();
  const bool takes_images =
      !is_for_texts && (!answer.empty() || (recipe && takes_one_image(header)));
  const std::string_view body = takes_texts       ? texts::text
                                : !answer.empty() ? texts::task
                                : takes_images    ? texts::images
                                                  : texts::tensors;
  const std::string_view own_model = target_named(report.target).own_model;
  const std::map<std::string, std::string> values = {
      {"options", options_text(report)},
      {"model", std::string(own_model.empty() ? "model.onnx" : own_model)},
      {"answer", std::string(answer)},
      {"shapes", shapes_text(header, report)},
      {"arguments", takes_texts    ? " TEXT..."
                    : takes_images ? " IMAGE..."
                                   : ""},
      {"prefix", cmake_literal(own_cpp_package().generic_string())}};
  return {{"example.cpp", page::filled(body, values)},
          {"CMakeLists.txt", page::filled(texts::project, values)}};
}

}  // namespace ferry::deployment
