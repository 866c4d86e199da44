#include "compare/recording.h"

#include <algorithm>

#include "analysis/shapes.h"
#include "base/error.h"
#include "compare/coverage.h"
#include "data/convert.h"
#include "data/data.h"
#include "data/generate.h"
#include "data/interface.h"
#include "data/other_scales.h"
#include "ir/onnx/io.h"
#include "ir/rewriter.h"
#include "model_file/input_check.h"
#include "tasks/model_recipe.h"

namespace ferry::verification {
namespace {

constexpr std::size_t most_output_bytes = std::size_t{1} << 30;

/// Refuses samples in memory that do not suit the model. They need not have every input.
std::vector<Tensors> checked(std::vector<Tensors> samples, const ModelHeader& header) {
  for (Tensors& sample : samples) {
    ModelHeader part = header;
    std::erase_if(part.inputs,
                  [&](const TensorInfo& input) { return !sample.contains(input.name); });
    about(header.name, [&] {
      for (auto& [name, tensor] : sample)
        tensor = converted(tensor, input_named(header, name).type);
      check_inputs(part, sample);
    });
  }
  return samples;
}

/// More where they cost little, or where a branch may be taken on only some values.
int usual_count(const ir::Module& module) {
  if (module.graph().required_inputs().empty()) return 1;
  const auto is_branch = [](const ir::Node* node) { return node->is("If"); };
  const std::vector<ir::Node*> nodes = module.graph().all_nodes();
  const bool is_small = nodes.size() <= 200 && ir::serialized_size(module) < 4 << 20;
  return is_small || std::ranges::any_of(nodes, is_branch) ? 4 : 2;
}

bool is_fed_raw_pixels(const ModelHeader& header, const SampleSettings& settings) {
  constexpr double most_generated = 16;
  try {
    const std::optional<Recipe> recipe = image_recipe(header, {.recipe = settings.recipe});
    return recipe && (255 * recipe->scale - recipe->mean[0]) / recipe->std[0] > most_generated;
  } catch (const Error&) {
    return false;  // A damaged recipe matters only to images.
  }
}

class Recorder final : public Trial {
 public:
  Recorder(const ir::Module& module, const ModelHeader& header, Recording& recording)
      : module_(module), header_(header), recording_(recording), coverage_(traits_of(module)) {}

  void open(const Engine& engine) {
    runner_ = nullptr;
    runner_ = open_runner(module_, engine);
  }

  Tensors run(const Tensors& inputs) override {
    ++runs_;
    return runner_(inputs);
  }

  void keep(Sample sample, Tensors outputs) override {
    add({std::move(sample), std::move(outputs)}, /*is_real=*/false);
  }

  void note(std::string text) override {
    if (std::ranges::count(recording_.notes, text) == 0)
      recording_.notes.push_back(std::move(text));
  }

  void add_data(const std::vector<Sample>& samples) {
    std::string problem;
    for (const Sample& sample : samples) {
      if (bytes_ > most_output_bytes)
        return note("the rest of the data was left out: its outputs pass 1 GiB");
      try {
        const Tensors inputs = sample.inputs();
        add({sample, about(sample.title, [&] { return run(inputs); })}, /*is_real=*/true);
      } catch (const Error& error) {
        rethrow_if_ours(error);
        problem = error.what();
        note("left out " + problem);
      }
    }
    if (recording_.answers.empty() && !problem.empty()) {
      refuse("nothing in the data can be run on {}; {}", header_.name, problem);
    }
  }

  void add_given(const Tensors& inputs) {
    const auto is_given = [&](const TensorInfo& input) { return inputs.contains(input.name); };
    if (std::ranges::all_of(header_.inputs, is_given)) {
      const std::string title = fmt::format("given sample {}", recording_.answers.size());
      try {
        add(answer_to(title, inputs), /*is_real=*/true);
      } catch (const Error& error) {
        rethrow_if_ours(error);
        refuse("{} cannot run the {}: {}", header_.name, title, error.what());
      }
    } else if (const auto why = generate(shapes_of(inputs), inputs, 1); !why.empty()) {
      refuse("{} cannot run the given inputs with generated ones beside them: {}", header_.name,
             why);
    }
  }

  std::string generate(const InputShapes& pinned, const Tensors& fixed, int count) {
    return generate_samples(module_, header_, {.pinned = pinned, .fixed = fixed, .count = count},
                            *this);
  }

  void repeat_data_at_other_sizes() {
    if (std::ranges::none_of(header_.inputs, has_dynamic_axis)) return;
    generate_samples(module_, header_, {.patterns = recording_.answers.front().sample.inputs()},
                     *this);
  }

  /// For a model whose recipe feeds it far larger numbers than generated inputs hold.
  void add_pixel_range() {
    if (std::optional<Answer> answer = answer_at(other_scales().front())) {
      add(std::move(*answer), /*is_real=*/false);
    }
  }

  void wake_blank_outputs() {
    for (const OtherScale& scale : other_scales()) {
      std::set<std::string> woken = coverage_.blank_outputs();
      if (woken.empty()) break;
      std::optional<Answer> answer = answer_at(scale);
      if (!answer) continue;
      coverage_.add(answer->outputs, /*is_real=*/false);
      for (const std::string& name : coverage_.blank_outputs()) woken.erase(name);
      if (woken.empty()) continue;
      answer->only_for = std::move(woken);
      recording_.answers.push_back(std::move(*answer));
    }
    for (std::string& text : coverage_.notes()) note(std::move(text));
    recording_.failure = coverage_.why_empty();
    if (coverage_.blank_outputs().empty() || recording_.failure.empty()) return;
    recording_.failure += "; give inputs on which it varies, with --data";
  }

  /// A failed run may have advanced the random generator, which another model's runs will not.
  void repeat_if_out_of_step(const Engine& engine) {
    if (runs_ == recording_.answers.size()) return;
    open(engine);
    for (Answer& answer : recording_.answers) answer.outputs = run(answer.sample.inputs());
  }

 private:
  void add(Answer answer, bool is_real) {
    for (const auto& [name, output] : answer.outputs) bytes_ += output.byte_size();
    coverage_.add(answer.outputs, is_real);
    recording_.answers.push_back(std::move(answer));
  }

  Answer answer_to(const std::string& title, const Tensors& inputs) {
    Tensors outputs = run(inputs);  // Were it to throw within the braces, GCC 12 would free twice.
    return {{title, [inputs] { return inputs; }}, std::move(outputs)};
  }

  /// At the sizes of the first sample. Nothing, if the model refuses such numbers.
  std::optional<Answer> answer_at(const OtherScale& scale) {
    const Tensors inputs = scale.applied_to(recording_.answers.front().sample.inputs());
    const std::string title = fmt::format("{}, {}", title_for(shapes_of(inputs)), scale.title);
    try {
      return answer_to(title, inputs);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::internal) throw;
      return std::nullopt;
    }
  }

  const ir::Module& module_;
  const ModelHeader& header_;
  Recording& recording_;
  Coverage coverage_;
  Runner runner_;
  std::size_t runs_ = 0;
  std::size_t bytes_ = 0;
};

}  // namespace

Recording record(const ir::Module& model, const std::string& name, const SampleSettings& settings,
                 const Engine& engine) {
  ir::Module module = model.clone();
  analysis::infer_shapes(module);
  Recording recording;
  const ModelHeader header = header_of(module, name);
  if (!header.non_numeric_inputs.empty()) {
    recording.failure =
        fmt::format("input \"{}\" is not a tensor of numbers, and ferry feeds no other",
                    header.non_numeric_inputs.front());
    return recording;
  }
  const InputShapes pinned = parse_shapes(settings.shapes, header);
  const std::vector<Tensors> given = checked(settings.given, header);
  const std::vector<Sample> data = read_data(header, settings, recording.notes);

  Recorder recorder(module, header, recording);
  try {
    recorder.open(engine);
  } catch (const Error& error) {
    rethrow_if_ours(error);
    recording.failure = error.what();
    return recording;
  }
  recorder.add_data(data);
  for (const Tensors& inputs : given) recorder.add_given(inputs);

  const bool has_data = !recording.answers.empty();
  const int count = std::max(settings.count, usual_count(module));
  if (!pinned.empty()) {
    const std::string why = recorder.generate(pinned, {}, settings.adds_other_sizes ? 1 : count);
    if (!why.empty()) refuse("{} cannot run at the shapes given: {}", name, why);
  }
  if (has_data && !settings.adds_noise) {
    if (settings.adds_other_sizes) recorder.repeat_data_at_other_sizes();
  } else if (settings.adds_other_sizes || recording.answers.empty()) {
    const std::string why = recorder.generate({}, {}, count);
    if (recording.answers.empty()) {
      recording.failure =
          fmt::format("it ran on no generated inputs ({}); give it some with --data", why);
      return recording;
    }
    if (!why.empty())
      recorder.note("it ran on no generated inputs, so only the given ones were used");
  }
  if (!has_data && is_fed_raw_pixels(header, settings)) recorder.add_pixel_range();
  recorder.wake_blank_outputs();
  if (has_random_operators(module)) {
    recorder.note("random operators were given a seed");
    recorder.repeat_if_out_of_step(engine);
  }
  return recording;
}

}  // namespace ferry::verification
