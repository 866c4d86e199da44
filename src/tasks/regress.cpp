// The task regress: numbers in the model's own units.
#include <fmt/format.h>

#include "base/text.h"
#include "tasks/answer_output.h"
#include "tasks/floats.h"
#include "tasks/output_shapes.h"
#include "tasks/row_reader.h"
#include "tasks/show.h"

namespace ferry {
namespace {

using Measurements = std::vector<Measurement>;

int rank_output(const TensorInfo& output, const OutputRange& /*range*/, const Recipe& recipe) {
  if (!ir::is_float(output.type)) return 0;
  const std::optional<std::int64_t> length = row_length(output);
  return length ? 2 + (length == std::ssize(recipe.labels)) : 1;
}

std::any decode(const RowReader& reader, const RowReader::Row& row,
                const AnswerOptions& /*options*/) {
  return reader.measurements(row);
}

void add_json(Json& object, const Answer& answer) {
  Json& list = object["values"] = Json::array();
  for (const auto& [index, label, value] : answer.as<Measurements>()) {
    list.push_back({{"index", index}, {"label", label}, {"value", rounded(value, float_digits)}});
  }
}

std::string to_text(const Answer& answer) {
  std::string text;
  for (const auto& [index, label, value] : answer.as<Measurements>()) {
    const std::string name = label == std::to_string(index) ? "value " + label : printable(label);
    text += fmt::format("  {} = {:.6g}\n", name, value);
  }
  return text;
}

constexpr std::string_view example = R"(
    for (const ferry::Measurement& measurement : model.regress(argv[i])) {
      std::cout << "  " << measurement.label << ' ' << measurement.value << '\n';
    }
)";

}  // namespace

extern constinit const TaskDefinition regress_task = {
    .rank_output = rank_output,
    .decode_row = decode,
    .add_json = add_json,
    .to_text = to_text,
    .example = example,
};

}  // namespace ferry
