#include "base/text.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/tensor.h"
#include "image/recipe.h"
#include "inspect/report.h"

namespace ferry::inspection {
namespace {

using Row = std::vector<std::string>;

/// "11.7 M"
std::string scaled(double number, std::string_view unit = "") {
  constexpr std::string_view prefixes = " kMGTPE";
  std::size_t step = 0;
  for (; number >= 999.5 && step + 1 < prefixes.size(); ++step) number /= 1000;
  const std::string suffix = fmt::format("{}{}", prefixes.substr(step, step > 0 ? 1 : 0), unit);
  return fmt::format("{:.3g}{}{}", number, suffix.empty() ? "" : " ", suffix);
}

/// `alignments` has '<' or '>' for each column.
std::string table(const std::vector<Row>& rows, std::string_view alignments) {
  constexpr std::size_t widest = 48;
  std::vector<std::size_t> widths(alignments.size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], std::min(printable(row[i]).size(), widest));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = printable(row[i]);
      const std::string padding(widths[i] - std::min(widths[i], cell.size()), ' ');
      text += (alignments[i] == '<' ? cell + padding : padding + cell) + "  ";
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string meaning_text(const Recipe& recipe) {
  std::string text = fmt::format("{} with {} labels", word_for(recipe.task), recipe.labels.size());
  if (!recipe.outputs.answer.empty()) text += fmt::format(", from \"{}\"", recipe.outputs.answer);
  if (recipe.scores != Recipe::Scores::automatic)
    text += fmt::format(", as {}", word_for(recipe.scores));
  const std::string head = head_text(recipe.head, recipe.boxes);
  return head.empty() ? text : fmt::format("{}, head {}", text, head);
}

std::string recipe_text(const Recipe& recipe) {
  if (recipe.input == Recipe::Input::arrays) return "arrays; " + meaning_text(recipe);
  if (recipe.input == Recipe::Input::text)
    return fmt::format("texts of up to {} tokens; {}", recipe.text.max_length,
                       meaning_text(recipe));
  std::vector<std::string> steps = {std::string(word_for(recipe.color))};
  if (recipe.decode.depth != 0) steps.push_back(fmt::format("{} bits", recipe.decode.depth));
  if (const auto& window = recipe.window) {
    steps.push_back(has_sizes(*window) ? fmt::format("window {} {}x{}", word_for(window->rule),
                                                     window->width, window->height)
                                       : fmt::format("square of the {}", word_for(window->rule)));
  }
  if (const auto& resize = recipe.resize) {
    std::string size = resize->rule == Recipe::Resize::Rule::short_side
                           ? std::to_string(resize->size)
                       : resize->rule == Recipe::Resize::Rule::keep
                           ? "the size"
                           : fmt::format("{}x{}", resize->width, resize->height);
    if (resize->multiple > 1) size += fmt::format(" in multiples of {}", resize->multiple);
    steps.push_back(fmt::format("{} {} ({}, as {})", word_for(resize->rule), size,
                                word_for(resize->filter), word_for(resize->arithmetic)));
  }
  if (const auto& crop = recipe.crop)
    steps.push_back(fmt::format("crop {}x{}", crop->width, crop->height));
  if (const auto& box = recipe.letterbox) {
    steps.push_back(box->width != 0 ? fmt::format("letterbox {}x{}", box->width, box->height)
                                    : fmt::format("padded to multiples of {}", box->stride));
  }
  steps.push_back(fmt::format("scale {:.4g}, mean [{:.4g}], std [{:.4g}]", recipe.scale,
                              fmt::join(recipe.mean, ","), fmt::join(recipe.std, ",")));
  return fmt::format("{}, {}; {}", fmt::join(steps, ", "), word_for(recipe.layout),
                     meaning_text(recipe));
}

std::string provider_text(const std::map<std::string, std::size_t>& operators) {
  constexpr std::size_t most_shown = 8;
  std::vector<std::pair<std::string, std::size_t>> sorted(operators.begin(), operators.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::size_t total = 0;
  Row parts;
  for (const auto& [op, count] : sorted) {
    total += count;
    if (parts.size() <= most_shown) {
      parts.push_back(parts.size() < most_shown ? fmt::format("{} {}", count, op) : "...");
    }
  }
  return fmt::format("takes {}: {}", counted(total, "node"), fmt::join(parts, ", "));
}

std::string summary_text(const InspectReport& report) {
  constexpr std::size_t longest_metadata = 80;
  Row opsets;
  for (const auto& [domain, version] : report.opsets)
    opsets.push_back(fmt::format("{} {}", domain, version));
  std::vector<Row> rows = {
      {"model",
       fmt::format("{}, {}", report.model, scaled(static_cast<double>(report.bytes), "B"))},
      {"opsets", fmt::format("{} (IR version {})", fmt::join(opsets, ", "), report.ir_version)}};
  for (const auto& input : report.inputs) rows.push_back({"input", input.name + "  " + input.type});
  for (const auto& output : report.outputs)
    rows.push_back({"output", output.name + "  " + output.type});
  rows.push_back({"recipe", report.recipe ? recipe_text(*report.recipe) : "none"});
  for (const auto& [key, value] : report.metadata) {
    const bool is_long = value.size() > longest_metadata;
    rows.push_back(
        {"metadata", key + " = " + (is_long ? fmt::format("({} bytes)", value.size()) : value)});
  }
  Row shapes;
  for (const auto& [name, shape] : report.shapes) shapes.push_back(name + " " + describe(shape));
  rows.push_back({"nodes", std::to_string(report.nodes)});
  rows.push_back({"parameters", scaled(static_cast<double>(report.parameters))});
  rows.push_back({"FLOPs", fmt::format("{}{}{}", scaled(report.flops), shapes.empty() ? "" : " at ",
                                       fmt::join(shapes, ", "))});
  for (const auto& [name, operators] : report.providers) {
    rows.push_back({"provider", name + " " + provider_text(operators)});
  }
  for (const auto& [op, reason, nodes] : report.declined) {
    const std::string others =
        nodes.size() > 1 ? fmt::format(" and {} more", nodes.size() - 1) : "";
    rows.push_back({"declined", fmt::format("{} \"{}\"{}: {}", op, nodes.front(), others, reason)});
  }
  return table(rows, "<<");
}

std::string share_text(double flops, const InspectReport& report) {
  return report.flops > 0 ? fmt::format("{:.1f}%", 100 * flops / report.flops) : "";
}

std::string operators_text(const InspectReport& report) {
  std::vector<Row> rows = {{"operator", "count", "parameters", "FLOPs", "share"}};
  for (const InspectReport::Operator& each : report.operators) {
    rows.push_back({each.op, std::to_string(each.count),
                    scaled(static_cast<double>(each.parameters)), scaled(each.flops),
                    share_text(each.flops, report)});
  }
  return table(rows, "<>>>>");
}

std::string layers_text(const InspectReport& report) {
  std::vector<Row> rows = {
      {"operator", "output", "parameters", "FLOPs", "share", "provider", "name"}};
  for (const InspectReport::Layer& layer : report.layers) {
    rows.push_back({layer.op, layer.outputs.empty() ? "" : layer.outputs[0].type,
                    scaled(static_cast<double>(layer.parameters)),
                    layer.flops ? scaled(*layer.flops) : "?",
                    layer.flops ? share_text(*layer.flops, report) : "",
                    layer.provider.empty() ? "-" : layer.provider, layer.name});
  }
  return table(rows, "<<>>><<");
}

}  // namespace

std::string to_text(const InspectReport& report, bool lists_layers) {
  std::string text = summary_text(report) + "\n" + operators_text(report);
  if (lists_layers) text += "\n" + layers_text(report);
  for (const InspectReport::Warning& warning : report.warnings) {
    text += "\n" + table({{"warning:", warning.problem}, {"cure:", warning.cure}}, "<<");
  }
  return text;
}

}  // namespace ferry::inspection
