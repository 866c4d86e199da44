#include "tasks/answer.h"

#include "base/error.h"
#include "tasks/answer_output.h"
#include "tasks/ultralytics.h"

namespace ferry {

OutputReader::OutputReader(const ModelHeader& header, Recipe recipe)
    : header_{.name = header.name, .outputs = header.outputs, .ranges = header.ranges},
      recipe_(std::move(recipe)) {
  if (recipe_.task == Recipe::Task::raw) {
    refuse(
        "{}: its recipe's task is raw, so only its outputs can be given; if they mean more, say "
        "so with --task, or the task option",
        header_.name);
  }
  if (!task().locates()) {
    rows_.emplace(header, recipe_);
    return;
  }
  about(header_.name, [&] {
    refuse_other_ultralytics_task(header, recipe_.task);
    check_output_names(header_.outputs, recipe_);
    const std::optional<OutputShapes> shapes = declared_shapes(header_.outputs);
    if (shapes && layouts_for(*shapes).empty()) semantic_layout(*shapes);
  });
}

void OutputReader::check_options(const DetectOptions& options) {
  const auto check_share = [](std::string_view name, std::optional<double> value) {
    if (value && !(*value >= 0 && *value <= 1)) refuse("{} is {}, expected 0 to 1", name, *value);
  };
  check_share("threshold", options.threshold);
  check_share("iou", options.iou);
  if (options.top < 1) refuse("top is {}, expected 1 or more", options.top);
}

Answer OutputReader::read(const Tensors& outputs, const Geometry& geometry,
                          const AnswerOptions& options) const {
  if (!rows_) return locate(recipe_.task, outputs, geometry, options);
  return {&task(), decode(rows_->only_row(outputs), options), geometry.x.image, geometry.y.image};
}

Answer OutputReader::locate(Recipe::Task task, const Tensors& outputs, const Geometry& geometry,
                            const AnswerOptions& options) const {
  DetectOptions wanted{options.threshold, options.iou};
  if (options.top != 0) wanted.top = options.top;
  const TaskDefinition& definition = definition_of(task);
  return {&definition, definition.decode_image(*this, outputs, geometry, wanted), geometry.x.image,
          geometry.y.image};
}

std::vector<Answer> OutputReader::read_rows(const Tensors& outputs,
                                            const AnswerOptions& options) const {
  std::vector<Answer> answers;
  for (const RowReader::Row& row : rows_->rows(outputs)) {
    answers.push_back({&task(), decode(row, options)});
  }
  return answers;
}

std::any OutputReader::decode(const RowReader::Row& row, const AnswerOptions& options) const {
  check_options({options.threshold, options.iou});
  return task().decode_row(*rows_, row, options);
}

std::string OutputReader::label_of(int index) const {
  if (recipe_.labels.empty()) return std::to_string(index);
  if (index >= std::ssize(recipe_.labels)) {
    refuse("gives the class {}, but there are {} labels; give one for each class, counting from 0",
           index, recipe_.labels.size());
  }
  return recipe_.labels[index];
}

}  // namespace ferry
