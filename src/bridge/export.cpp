#include "bridge/export.h"

#include <nlohmann/json.hpp>

#include "bridge/python.h"
#include "image/recipe.h"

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
      {"label_tables", request.label_tables},
      {"head", head_text(request.meaning.head, request.meaning.boxes)},
      {"scores", word_for(request.meaning.scores)},
      {"answer", request.meaning.answer},
  };
  if (!request.checkpoint.empty()) arguments["checkpoint"] = request.checkpoint;
  if (!request.transform.empty()) arguments["transform"] = request.transform;
  if (!request.labels.empty()) arguments["labels"] = request.labels;
  if (!request.recipe.empty()) arguments["recipe"] = request.recipe;
  if (!request.weights.empty()) arguments["weights"] = request.weights;
  if (request.meaning.task) arguments["task"] = word_for(*request.meaning.task);
  if (request.depth != 0) arguments["depth"] = request.depth;
  if (request.opset != 0) arguments["opset"] = request.opset;

  const nlohmann::json result = call_python("export", arguments);
  return {result.at("text"), result.at("json"), result.at("warnings")};
}

}  // namespace ferry
