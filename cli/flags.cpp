#include "flags.h"

#include "ferry/model.h"
#include "image/recipe.h"

namespace ferry::cli::flags {
namespace {

constexpr int most_threads = 1024;

Argument max_drop_of(Command& command, auto& points) {
  return command.add("--max-drop", points, "POINTS", "The most top-1 accuracy that may be lost (1)")
      .between(0, 100);
}

}  // namespace

Argument model(Command& command, std::string& path) {
  return command.add("model", path, "MODEL", "The ONNX model").required();
}

Argument output(Command& command, std::string& path) {
  return command.add("-o,--output", path, "FILE", "The ONNX file to write");
}

Argument json(Command& command, bool& json) {
  return command.flag("--json", json, "Print the report as JSON");
}

Argument threads(Command& command, int& count) {
  return command.add("--threads", count, "N", "Threads in all (one for each usable CPU)")
      .between(1, most_threads);
}

Argument threads(Command& command, std::vector<int>& counts) {
  return command.add("--threads", counts, "N,...", "Thread counts (one for each usable CPU)")
      .comma_separated()
      .between(1, most_threads);
}

Argument provider(Command& command, std::string& name) {
  return command.add("--provider", name, "NAME",
                     "ferry, cpu for ONNX Runtime's own, cuda, tensorrt, openvino, dnnl, xnnpack, "
                     "qnn, cann, a plugin's path, or auto for the best that works (auto)");
}

Argument provider(Command& command, std::vector<std::string>& names) {
  return command.add("--provider", names, "NAME,...", "The providers (all that are available)")
      .comma_separated();
}

Argument device(Command& command, std::string& device) {
  return command.add("--device", device, "DEVICE",
                     "Which of the provider's devices: a number, or cpu, gpu or npu (its first)");
}

Argument provider_option(Command& command, std::map<std::string, std::string>& options) {
  return command.add("--provider-option", options, "KEY=VALUE",
                     "A setting of the provider, once for each");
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
  return command.add("--shape", shapes, "NAME:1,3,224,224",
                     "An input's shape, once for each input; a word is a free axis");
}

Argument recipe(Command& command, std::string& preset_or_path) {
  return command.add("--recipe", preset_or_path, "PRESET|FILE",
                     "Prepare pictures so, instead of by the model's recipe");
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
  command.add(
      "--task", words.task, "TASK",
      "What the outputs mean: classify, multilabel, regress, embed, detect, segment or raw");
  command.add("--answer", words.answer, "NAME",
              "The output that holds the answer, if several could");
  command.add("--scores", words.scores, "KIND",
              "logits, probabilities or log_probabilities, if the graph does not show which");
  command.add("--head", words.head, "LAYOUT,...",
              "A detector's layout, its boxes' form, or their units, as in lists,yxyx,fractions");
}

void source(Command& command, std::string& checkpoint, std::string& weights, std::string& transform,
            int& depth) {
  command.add("--checkpoint", checkpoint, "FILE", "Your weights: .pth, .pt, .ckpt, .safetensors");
  command.add("--weights", weights, "KEY",
              "Which set of weights, in a checkpoint that has several");
  command.add("--transform", transform, "FILE.py:NAME",
              "The validation transform, from which the recipe is read");
  command.add("--depth", depth, "BITS", "How many bits of a 16-bit picture are used")
      .between(8, 16);
}

Argument data(Command& command, std::vector<std::string>& paths) {
  return command.add("--data", paths, "PATH",
                     "Samples: pictures, .npy, .npz, or test_data_set_N folders");
}

Argument force(Command& command, bool& force) {
  return command.flag("--force", force,
                      "Write the result even if it is slower, past the budget or unchecked");
}

Argument max_drop(Command& command, double& points) { return max_drop_of(command, points); }

Argument max_drop(Command& command, std::optional<double>& points) {
  return max_drop_of(command, points);
}

}  // namespace ferry::cli::flags
