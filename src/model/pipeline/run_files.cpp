// Each worker decodes its own images and runs them on one shared session, on its own thread.
// That leaves no core waiting for another, as splitting each layer would.
#include "model/pipeline/run_files.h"

#include <algorithm>
#include <optional>

#include "backends/backend.h"
#include "base/error.h"
#include "base/log.h"
#include "base/ordered_work.h"
#include "base/tensor.h"
#include "formats/npy.h"
#include "image/decode/decode.h"
#include "image/draw/draw.h"
#include "image/preprocess.h"
#include "image/recipe.h"
#include "model/image_feeder.h"
#include "model/pipeline/head_start.h"
#include "os/cpus.h"
#include "tasks/answer_output.h"
#include "tasks/model_recipe.h"

namespace ferry {
namespace {

namespace fs = std::filesystem;
using Work = OrderedWork<RunResult>;
using Kind = InputFile::Kind;

constexpr std::size_t most_bytes_prepared_early = 96 << 20;
/// Per worker. With fewer images, planning for a batch costs ferry's kernels more than it saves.
constexpr std::size_t fewest_images_for_batches = 64;

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) refuse("{}: cannot be made a folder: {}", folder.string(), error.message());
}

void with_raw_as_fix(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    throw Error(fmt::format("{}; --raw gives the outputs as they are", error.what()), error.kind());
  }
}

class FileRun {
 public:
  FileRun(const fs::path& model, const Options& options, const std::vector<InputFile>& inputs,
          const RunSettings& settings)
      : file_(model), options_(options), inputs_(inputs), settings_(settings) {
    if (std::ranges::count(inputs, Kind::image, &InputFile::kind) > 0) {
      feeder_.emplace(header(), require_recipe(header(), options));
    }
    if (!settings.raw) choose_reading();
    if (!settings.save_folder.empty()) prepare_saving(model);
  }

  void run(const Work::Consume& report) {
    const int threads = options_.threads > 0 ? options_.threads : default_threads();
    Work::Pacing plan = make_pacing(threads);
    options_.largest_batch = feeder_ ? static_cast<int>(plan.chunk) : settings_.batch;
    // Loading the model and planning its first run keep only one core busy.
    HeadStart<Prepared> images(inputs_.size(), threads > 1 ? most_bytes_prepared_early : 0,
                               [this](std::size_t index) { return prepare(inputs_[index]); });
    backend_ = open_in_lanes(threads, static_cast<int>(plan.workers));
    const bool is_ours_to_choose = settings_.batch == 0 && plan.is_even;
    const bool is_short = inputs_.size() < fewest_images_for_batches * plan.workers;
    if (is_ours_to_choose && is_short && backend_->provider() == "ferry") plan.chunk = 1;
    log::detail(fmt::format("workers: {}, batch: {}", plan.workers, plan.chunk));
    const auto produce = [&](std::size_t first, std::size_t count) {
      std::vector<RunResult> results = process(first, count, images);
      images.stop();
      return results;
    };
    Work::run(plan, produce, report);
  }

 private:
  struct Prepared {
    Tensor tensor;
    Geometry geometry;
    Image image;  ///< Kept only to be drawn on.

    std::size_t byte_size() const { return tensor.byte_size() + image.pixels.size(); }
  };

  const ModelHeader& header() const { return file_.header(); }
  bool has_one_output() const { return header().outputs.size() == 1; }

  /// Threads that have no input of their own help with the others' layers.
  std::unique_ptr<Backend> open_in_lanes(int threads, int workers) {
    options_.threads = threads - workers + 1;
    std::unique_ptr<Backend> whole = open_backend(file_, options_);
    std::unique_ptr<Backend> lanes = whole->in_lanes(threads / workers, workers);
    return lanes ? std::move(lanes) : std::move(whole);
  }

  bool locates() const { return reader_ && reader_->row_reader() == nullptr; }

  void choose_reading() {
    using enum Recipe::Task;
    std::optional<Recipe> recipe = feeder_ ? feeder_->recipe() : find_recipe(header(), options_);
    const AnswerOptions& asked = settings_.answer;
    const bool is_asked = asked.top > 0 || asked.threshold || !options_.labels.empty();
    if (!recipe && !is_asked) return;
    // Asking for top classes from a model with no recipe implies that it is a classifier.
    if (!recipe) recipe = Recipe{.labels = find_labels(header(), options_)};
    const Recipe::Task task = recipe->task;
    if (task == raw && is_asked && !options_.meaning.task) {
      refuse(
          "{}: does not say what its outputs mean, so they have no classes to name or rank; say "
          "so with --task",
          header().name);
    }
    if (task == raw || (!feeder_ && definition_of(task).locates())) {
      if (!is_asked) return;
      return log::warning(fmt::format("{}: the recipe's task is {}, so its outputs{} are given raw",
                                      header().name, word_for(task), feeder_ ? "" : " for arrays"));
    }
    // Somebody who saves the outputs may want no classes of them.
    const bool may_go_without =
        task == classify && !is_asked && recipe->labels.empty() && !settings_.save_folder.empty();
    try {
      with_raw_as_fix([&] { reader_.emplace(header(), *recipe); });
    } catch (const Error&) {
      if (!may_go_without) throw;
    }
    gives_outputs_too_ = task == embed;
    // A whole map of features is for --save, and not for a line of text.
    if (task == embed && !row_length(reader_->row_reader()->output().shape.value_or(Shape()))) {
      reader_.reset();
    }
  }

  /// A batch saves reading the weights for each image, and costs cache for its activations. So it
  /// pays where the weights are too large for the cache, and the images are small.
  std::size_t dynamic_batch() const {
    if (settings_.batch > 0) return settings_.batch;
    const Shape prepared = preprocessed_shape(1024, 768, feeder_->recipe());
    const bool pays =
        file_.byte_size() > 24 << 20 && byte_size_of(ElementType::float32, prepared) < 2 << 20;
    return pays ? 4 : 1;
  }

  Work::Pacing make_pacing(std::size_t threads) const {
    const std::size_t fixed = feeder_ ? feeder_->fixed_batch() : 1;
    const std::size_t asked = settings_.batch;
    if (feeder_ && fixed > 0 && asked > 0 && asked != fixed) {
      log::warning(fmt::format("{}: takes a fixed batch of {}, so --batch is ignored",
                               header().name, fixed));
    }
    const std::size_t least_chunk = std::max<std::size_t>(fixed, 1);
    const std::size_t most_chunks = (inputs_.size() + least_chunk - 1) / least_chunk;
    return {.count = inputs_.size(),
            .workers = std::clamp<std::size_t>(most_chunks, 1, threads),
            .chunk = fixed > 0 ? fixed : dynamic_batch(),
            .is_even = fixed == 0};
  }

  Prepared prepare(const InputFile& input) const {
    if (input.kind != Kind::image) return {};
    const Recipe& recipe = feeder_->recipe();
    Image image = decode_file(input.path, recipe.decode);
    Prepared prepared{about(input.path, [&] { return feeder_->prepare(image); }),
                      geometry_of(image.width, image.height, recipe)};
    if (!drawing_paths_.empty()) prepared.image = std::move(image);
    return prepared;
  }

  std::vector<RunResult> process(std::size_t first, std::size_t count,
                                 HeadStart<Prepared>& source) const {
    std::vector<RunResult> results(count);
    std::vector<Prepared> prepared;
    std::vector<Tensor> images;
    std::vector<std::size_t> image_indices;
    for (std::size_t index = first; index < first + count; ++index) {
      const InputFile& input = inputs_[index];
      RunResult& result = results[index - first];
      result.input = input.path;
      attempt(result, [&] {
        if (input.kind == Kind::unusable) throw Error(input.problem);
        if (input.kind == Kind::arrays) {
          return finish(index, backend_->run(read_arrays(input.path, header())), result);
        }
        images.push_back(prepared.emplace_back(source.take(index)).tensor);
        image_indices.push_back(index);
      });
    }
    if (images.empty()) return results;
    const std::vector<Outcome> outcomes = feeder_->run(*backend_, images);
    for (std::size_t i = 0; i < outcomes.size(); ++i) {
      RunResult& result = results[image_indices[i] - first];
      attempt(result, [&] {
        if (outcomes[i].error) throw Error(*outcomes[i].error);
        if (locates()) return locate(image_indices[i], prepared[i], outcomes[i].outputs, result);
        finish(image_indices[i], outcomes[i].outputs, result);
      });
    }
    return results;
  }

  void prepare_saving(const fs::path& model) {
    const fs::path& folder = settings_.save_folder;
    make_folder(folder);
    save_paths_ = output_paths(inputs_, folder, has_one_output() ? ".npy" : ".npz");
    if (locates()) drawing_paths_ = output_paths(inputs_, folder, ".png");
    protect_model(writer_, model, header());
    for (const InputFile& input : inputs_) writer_.protect(input.path, "one of the inputs");
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      const bool is_drawn = locates() && inputs_[i].kind == Kind::image;
      writer_.check_unprotected((is_drawn ? drawing_paths_ : save_paths_)[i]);
    }
  }

  /// For an image's objects or segments.
  void locate(std::size_t index, Prepared& prepared, const Tensors& outputs,
              RunResult& result) const {
    with_raw_as_fix([&] {
      result.answers.push_back(reader_->read(outputs, prepared.geometry, settings_.answer));
    });
    if (drawing_paths_.empty()) return;
    const Answer& answer = result.answers.back();
    answer.task->draw(prepared.image, answer);
    result.saved = drawing_paths_[index];
    make_folder(fs::path(result.saved).parent_path());
    write_png(result.saved, prepared.image, writer_);
  }

  void finish(std::size_t index, const Tensors& outputs, RunResult& result) const {
    if (!save_paths_.empty()) result.saved = save(save_paths_[index], outputs);
    const bool is_image = inputs_[index].kind == Kind::image;
    if (reader_ && !locates()) {
      result.answers = is_image ? std::vector{reader_->read(outputs, {}, settings_.answer)}
                                : reader_->read_rows(outputs, settings_.answer);
      if (is_image && !gives_outputs_too_) return;
    }
    result.outputs = summarize(header(), outputs);
  }

  std::string save(const fs::path& path, const Tensors& outputs) const {
    make_folder(path.parent_path());
    has_one_output() ? write_npy(path, outputs.begin()->second, writer_)
                     : write_npz(path, outputs, writer_);
    return path.string();
  }

  const ModelFile file_;
  Options options_;
  const std::vector<InputFile>& inputs_;
  const RunSettings& settings_;
  std::optional<ImageFeeder> feeder_;
  std::optional<OutputReader> reader_;
  bool gives_outputs_too_ = false;  ///< Beside an image's answer.
  std::unique_ptr<Backend> backend_;
  OutputWriter writer_ = settings_.writer;
  std::vector<std::string> save_paths_;
  std::vector<std::string> drawing_paths_;
};

}  // namespace

void run_files(const fs::path& model, const Options& options, const std::vector<InputFile>& inputs,
               const RunSettings& settings, const Reporter& report) {
  FileRun(model, options, inputs, settings).run(report);
}

}  // namespace ferry
