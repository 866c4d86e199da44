#include "flags.h"

#include <fmt/ranges.h>

#include "ferry/options.h"
#include "image/recipe.h"

namespace ferry::cli::flags {
namespace common = common_options;

std::string name_of(const OptionInfo& info) {
  std::string name = info.flag ? info.flag : std::string("--") + info.name;
  std::ranges::replace(name, '_', '-');
  return name;
}

std::string help_of(const OptionInfo& info, const std::string& shown) {
  std::string help = info.help;
  const std::size_t remark = help.ends_with(')') ? help.rfind(" (") : help.size();
  if (remark == help.size() && !shown.empty()) help += " (" + shown + ")";
  std::string choices = info.choices;
  for (const char* joint = " or "; choices.find('|') != std::string::npos; joint = ", ") {
    choices.replace(choices.rfind('|'), 1, joint);
  }
  return choices.empty() ? help : help.insert(remark, ": " + choices);
}

Argument refine(Argument argument, const OptionInfo& info) {
  const bool has_commas = std::string_view(info.word).find(',') != std::string_view::npos;
  if (has_commas && info.form == OptionInfo::Form::words) argument.comma_separated();
  if (info.least != info.most) argument.between(info.least, info.most);
  if (info.is_required) argument.required();
  return argument;
}

Argument model(Command& command, std::string& path) {
  return command.add("model", path, "MODEL", "The ONNX model").required();
}

Argument output(Command& command, std::string& path) {
  return command.add("-o,--output", path, "FILE", "The ONNX file to write");
}

Argument json(Command& command, bool& json) {
  return command.flag("--json", json, "Print the report as JSON");
}

Argument threads(Command& command, int& count) { return add(command, common::threads, count); }

Argument threads(Command& command, std::vector<int>& counts) {
  return command.add("--threads", counts, "N,...", "Thread counts (one for each usable CPU)")
      .comma_separated()
      .between(common::threads.least, common::threads.most);
}

Argument provider(Command& command, std::string& name) {
  return add(command, common::provider, name);
}

Argument provider(Command& command, std::vector<std::string>& names) {
  return add(command, common::providers, names);
}

Argument device(Command& command, std::string& device) {
  return add(command, common::device, device);
}

Argument provider_option(Command& command, std::map<std::string, std::string>& options) {
  return add(command, common::provider_options, options);
}

Argument strict(Command& command, bool& strict) {
  return command.flag(
      "--strict", strict,
      "Refuse to leave any node but shape arithmetic to ONNX Runtime's CPU kernels");
}

void running(Command& command, Options& options) {
  provider(command, options.provider);
  device(command, options.device);
  provider_option(command, options.provider_options);
  strict(command, options.strict);
  threads(command, options.threads);
}

Argument shape(Command& command, std::vector<std::string>& shapes) {
  return add(command, common::shapes, shapes);
}

Argument recipe(Command& command, std::string& preset_or_path) {
  return add(command, common::recipe, preset_or_path);
}

Argument labels(Command& command, std::string& path) {
  return command.add("--labels", path, "FILE",
                     "The class names, in class order, instead of the model's");
}

Meaning MeaningWords::chosen() const {
  Meaning meaning = parse_meaning(task, head, scores);
  meaning.answer = answer;
  return meaning;
}

void meaning(Command& command, MeaningWords& words) {
  command.add("--task", words.task, "TASK",
              fmt::format("What the outputs mean: {}", fmt::join(words_for(Recipe::Task()), ", ")));
  command.add("--answer", words.answer, "NAME",
              "The output that holds the answer, if several could");
  command.add("--scores", words.scores, "KIND",
              "logits, probabilities or log_probabilities, if the graph does not show which");
  command.add("--head", words.head, "LAYOUT,...",
              "A detector's layout, its boxes' form, or their units, as in lists,yxyx,fractions");
}

Argument data(Command& command, std::vector<std::string>& paths) {
  return add(command, common::data, paths);
}

Argument force(Command& command, bool& force) { return add(command, common::force, force); }

}  // namespace ferry::cli::flags
