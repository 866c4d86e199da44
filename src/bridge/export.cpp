#include "bridge/export.h"

#include <nlohmann/json.hpp>

#include "bridge/python.h"

namespace ferry {

ExportReport export_model(const ExportRequest& request) {
  nlohmann::json arguments = {
      {"model", request.source},
      {"output", request.output},
      {"shapes", request.shapes},
      {"input_names", request.input_names},
      {"output_names", request.output_names},
      {"keep_initializers_as_inputs", request.keep_initializers_as_inputs},
      {"data", request.data},
  };
  if (!request.checkpoint.empty()) arguments["checkpoint"] = request.checkpoint;
  if (!request.transform.empty()) arguments["transform"] = request.transform;
  if (!request.labels.empty()) arguments["labels"] = request.labels;
  if (!request.recipe.empty()) arguments["recipe"] = request.recipe;
  if (request.opset != 0) arguments["opset"] = request.opset;

  const nlohmann::json result = call_python("export", arguments);
  return {result.at("text"), result.at("json"), result.at("warnings")};
}

}  // namespace ferry
