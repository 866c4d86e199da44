// The tasks classify and multilabel: a score for each class, exclusive or independent.
#include <limits>

#include "tasks/answer_output.h"
#include "tasks/floats.h"
#include "tasks/output_shapes.h"
#include "tasks/row_reader.h"
#include "tasks/show.h"

namespace ferry {
namespace {

using Predictions = std::vector<Prediction>;

int rank_output(const TensorInfo& output, const OutputRange& range, const Recipe& recipe) {
  const std::optional<std::int64_t> length = row_length(output);
  if (!ir::is_float(output.type) || !length) return 0;
  const bool suits_labels = length == std::ssize(recipe.labels);
  const bool is_named_so =
      !is_named(output, "aux") && (is_named(output, "logit") || is_named(output, "prob"));
  if (recipe.origin.version == 1 && recipe.task == Recipe::Task::classify) {
    return 1 + 2 * suits_labels + (is_named_so || range.is_probability() || range.is_logarithm);
  }
  // A Softmax alone may be a model's attention, and a Sigmoid its confidence.
  return 1 + 4 * suits_labels + 2 * is_named_so +
         (range.is_softmax && (suits_labels || is_named_so));
}

std::any likeliest_classes(const RowReader& reader, const RowReader::Row& row,
                           const AnswerOptions& options) {
  return reader.predictions(row, options.top != 0 ? options.top : 5, options.threshold.value_or(0));
}

std::any passing_labels(const RowReader& reader, const RowReader::Row& row,
                        const AnswerOptions& options) {
  const int top = options.top != 0 ? options.top : std::numeric_limits<int>::max();
  return reader.predictions(row, top, options.threshold.value_or(0.5));
}

void add_json(Json& object, const Answer& answer) {
  Json& list = object["top"] = Json::array();
  for (const auto& [index, label, probability] : answer.as<Predictions>()) {
    list.push_back(
        {{"class", index}, {"label", label}, {"probability", rounded(probability, float_digits)}});
  }
}

std::string to_text(const Answer& answer) {
  std::string text;
  for (const auto& [index, label, probability] : answer.as<Predictions>()) {
    text += score_line(probability, index, label);
  }
  return text.empty() ? "  no class reaches the threshold\n" : text;
}

constexpr std::string_view expected =
    "expected class scores as floats of shape [batch,classes]; if it is not a classifier, say so "
    "with --task";

constexpr std::string_view classify_example = R"(
    for (const ferry::Prediction& prediction : model.classify(argv[i], /*top=*/3)) {
      std::cout << "  " << prediction.label << ' ' << prediction.probability << '\n';
    }
)";

constexpr std::string_view multilabel_example = R"(
    for (const ferry::Prediction& flag : model.multilabel(argv[i], /*threshold=*/0.5)) {
      std::cout << "  " << flag.label << ' ' << flag.probability << '\n';
    }
)";

}  // namespace

extern constinit const TaskDefinition classify_task = {
    .rank_output = rank_output,
    .expected = expected,
    .has_scores = true,
    .decode_row = likeliest_classes,
    .add_json = add_json,
    .to_text = to_text,
    .example = classify_example,
};

extern constinit const TaskDefinition multilabel_task = {
    .rank_output = rank_output,
    .expected = expected,
    .has_scores = true,
    .decode_row = passing_labels,
    .add_json = add_json,
    .to_text = to_text,
    .example = multilabel_example,
};

}  // namespace ferry
