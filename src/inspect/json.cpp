#include "base/json.h"
#include "inspect/page.h"
#include "inspect/report.h"

namespace ferry::inspection {
namespace {

template <typename Item, typename Convert>
Json list_of(const std::vector<Item>& items, Convert convert) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(convert(item));
  return list;
}

Json value_json(const InspectReport::Value& value) {
  return {{"name", value.name}, {"type", value.type}};
}

Json layer_json(const InspectReport::Layer& layer) {
  return {{"name", layer.name},
          {"op", layer.op},
          {"inputs", layer.inputs},
          {"weights", list_of(layer.weights, value_json)},
          {"outputs", list_of(layer.outputs, value_json)},
          {"parameters", layer.parameters},
          {"flops", or_null(layer.flops)},
          {"provider", or_null(layer.provider)}};
}

Json operator_json(const InspectReport::Operator& each) {
  return {{"op", each.op},
          {"count", each.count},
          {"parameters", each.parameters},
          {"flops", each.flops}};
}

Json declined_json(const InspectReport::Declined& declined) {
  return {{"op", declined.op}, {"reason", declined.reason}, {"nodes", declined.nodes}};
}

Json warning_json(const InspectReport::Warning& warning) {
  return {{"kind", warning.kind}, {"problem", warning.problem}, {"cure", warning.cure}};
}

}  // namespace

std::string to_json_text(const InspectReport& report) {
  const Json json = {{"model", report.model},
                     {"bytes", report.bytes},
                     {"ir_version", report.ir_version},
                     {"opsets", report.opsets},
                     {"metadata", report.metadata},
                     {"inputs", list_of(report.inputs, value_json)},
                     {"outputs", list_of(report.outputs, value_json)},
                     {"recipe", report.recipe ? Json::parse(report.recipe->to_json()) : Json()},
                     {"nodes", report.nodes},
                     {"parameters", report.parameters},
                     {"flops", report.flops},
                     {"shapes", report.shapes},
                     {"operators", list_of(report.operators, operator_json)},
                     {"onnxruntime", report.onnxruntime},
                     {"providers", report.providers},
                     {"declined", list_of(report.declined, declined_json)},
                     {"warnings", list_of(report.warnings, warning_json)},
                     {"layers", list_of(report.layers, layer_json)}};
  return json_text(json);
}

std::string to_html(const InspectReport& report) {
  constexpr std::string_view mark = "REPORT_JSON";
  const std::size_t place = page_template.find(mark);
  std::string page(page_template.substr(0, place));
  // Without a "<", no name can end the script element that holds the report.
  for (const char letter : to_json_text(report)) {
    page += letter == '<' ? std::string_view("\\u003c") : std::string_view(&letter, 1);
  }
  return page.append(page_template.substr(place + mark.size()));
}

}  // namespace ferry::inspection
