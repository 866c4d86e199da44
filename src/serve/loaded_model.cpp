#include "serve/loaded_model.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "backends/ort/providers.h"
#include "base/error.h"
#include "base/log.h"
#include "ir/ort_format/reader.h"
#include "model_file/input_check.h"
#include "model_file/rknn_file.h"
#include "os/cpus.h"
#include "os/output.h"
#include "os/platform.h"
#include "serve/datatypes.h"
#include "tasks/model_recipe.h"

namespace ferry::serve {
namespace {

namespace fs = std::filesystem;
using Clock = std::chrono::steady_clock;

constexpr int usual_batch = 8;
// In ONNX Runtime, narrow runs take a session of their own, and so a second copy of the weights.
constexpr std::size_t largest_model_with_lanes = 256 << 20;

std::set<std::string> weight_files(Bytes model, const fs::path& path) {
  if (ir::is_ort_format(model)) return {};
  if (is_rknn(model)) return {description_path(path.filename()).string()};
  return parse_header(model, path.string()).external_files;
}

void check_datatypes(const ModelHeader& header) {
  for (const auto* tensors : {&header.inputs, &header.outputs}) {
    for (const TensorInfo& tensor : *tensors) {
      if (!datatype_of(tensor.type).empty()) continue;
      refuse("{}: \"{}\" is {}, which the Open Inference Protocol lacks; cast it in the model",
             header.name, tensor.name, to_string(tensor.type));
    }
  }
}

void copy_weights(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::create_directories(to.parent_path(), error);
  if (!error) fs::copy_file(from, to, fs::copy_options::skip_existing, error);
  if (error) {
    fail("{}: cannot be copied to {}: {}; set {} to a folder with room for it", from.string(),
         to.string(), error.message(), temporary_folder_variable());
  }
}

bool takes_all_of(const TensorInfo& input, const TensorInfo& old) {
  return input.type == old.type && (!input.shape || (old.shape && fits(input, *old.shape)));
}

}  // namespace

LoadedModel::LoadedModel(const fs::path& path, const std::string& name, Options options) {
  if (options.threads == 0) options.threads = default_threads();
  if (options.largest_batch == 0) options.largest_batch = usual_batch;
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    refuse("{}: is a folder, expected an ONNX model; name the .onnx file", path.string());
  }
  // Read, not mapped: overwriting a mapped file would crash the process.
  const std::vector<std::uint8_t> bytes = read_file(path);
  const std::set<std::string> weights = weight_files(bytes, path);
  if (weights.empty()) {
    open(ModelFile(bytes, name), options);
    return;
  }
  const ModelFile checked(path);  // The weights must lie in the model's folder.
  const fs::path& folder = own_files_.emplace().path();
  for (const std::string& file : weights) copy_weights(path.parent_path() / file, folder / file);
  write_file(folder / path.filename(), {bytes});
  open(ModelFile(folder / path.filename(), name), options);
}

void LoadedModel::open(const ModelFile& file, const Options& options) {
  check_datatypes(file.header());
  follow_recipe(file.header(), options);
  wide_ = open_backend(file, options);
  runner_.widths[options.threads] = [this](const Tensors& inputs) { return run(*wide_, inputs); };
  if (is_on_cpu(provider())) open_lanes(file, options);
  rehearsal_ = warm_up(*wide_, narrower_.empty() ? *wide_ : *narrower_.front(),
                       feeder_ ? std::optional(feeder_->recipe()) : std::nullopt);
  runner_.largest_batch = rehearsal_.batch_problem.empty() ? options.largest_batch : 0;
  runner_.batched_inputs = header().inputs.size();
}

Cost LoadedModel::cost_of_run(std::size_t elements, std::size_t rows) const {
  if (rows > runner_.largest_batch) elements = elements / rows * runner_.largest_batch;
  // Room for inputs that are joined, and for outputs as large.
  constexpr Cost least = {.bytes = 16, .seconds = 1e-9};
  // One row of a fixed shape is the smallest possible request, so it is always admitted.
  const auto has_dynamic_side = [](const TensorInfo& input) {
    return !input.shape || std::ranges::count(*input.shape | std::views::drop(1), -1) > 0;
  };
  if (elements <= count_elements(rehearsal_.row) &&
      std::ranges::none_of(header().inputs, has_dynamic_side)) {
    return {};
  }
  return (rehearsal_.cost_of_element + least) * static_cast<double>(elements);
}

Tensors LoadedModel::run(const Backend& backend, const Tensors& inputs) const {
  constexpr double least_bytes = 128 << 20;
  Tensors outputs = backend.run(inputs);
  const std::size_t elements = count_elements(inputs);
  if (elements > 2 * count_elements(rehearsal_.row) &&
      cost_of_run(elements, 0).bytes > least_bytes) {
    large_run_end_ = Clock::now();
  }
  return outputs;
}

void LoadedModel::release_memory_if_idle() const {
  Clock::time_point end = large_run_end_;
  if (end == Clock::time_point() || Clock::now() < end + std::chrono::seconds(2) ||
      rehearsal_.row.empty() || !large_run_end_.compare_exchange_strong(end, {})) {
    return;
  }
  // ONNX Runtime gives memory back only at the end of a run.
  try {
    wide_->run_and_release(rehearsal_.row);
    for (const auto& backend : narrower_) backend->run_and_release(rehearsal_.row);
  } catch (const std::exception& error) {
    log::detail(error.what());
  }
}

void LoadedModel::open_lanes(const ModelFile& file, Options options) {
  const int threads = std::exchange(options.threads, 1);
  options.provider = provider();
  for (int width = 1; 2 * width <= threads; width *= 2) {
    std::unique_ptr<Backend> lanes = wide_->in_lanes(width, threads / width);
    if (!lanes && width == 1 && file.byte_size() <= largest_model_with_lanes)
      lanes = open_backend(file, options, Backend::Voice::quiet);
    if (!lanes) return;
    runner_.widths[width] = [this, backend = lanes.get()](const Tensors& inputs) {
      return run(*backend, inputs);
    };
    narrower_.push_back(std::move(lanes));
  }
}

/// As in Model, only a recipe or labels that the user gave are refused at once.
void LoadedModel::follow_recipe(const ModelHeader& header, const Options& options) {
  try {
    if (const auto recipe = find_recipe(header, options);
        recipe && recipe->input == Recipe::Input::text) {
      text_feeder_.emplace(header, *recipe);
      if (recipe->task != Recipe::Task::raw) reader_.emplace(header, *recipe);
      recipe_problem_ = header.name + ": takes texts, not images";
      return;
    }
    feeder_.emplace(header, require_recipe(header, options));
    if (feeder_->recipe().task != Recipe::Task::raw) reader_.emplace(header, feeder_->recipe());
  } catch (const Error& error) {
    if (options.recipe || !options.labels.empty() || options.meaning != Meaning()) throw;
    recipe_problem_ = error.what();
    if (feeder_) log::warning(fmt::format("{}; an image gets its raw outputs", error.what()));
  }
}

const ImageFeeder& LoadedModel::feeder() const {
  if (!feeder_) throw Error(recipe_problem_);
  return *feeder_;
}

const TextFeeder& LoadedModel::text_feeder() const {
  if (text_feeder_) return *text_feeder_;
  require_text_recipe(header(), {});
  throw Error(recipe_problem_);
}

void LoadedModel::check_replaces(const LoadedModel& old) const {
  const auto refuse_change = [&](const std::string& change) {
    refuse("{}: {}; restart the server to make that change", header().name, change);
  };
  const ModelHeader& before = old.header();
  if (!std::ranges::is_permutation(header().inputs, before.inputs, {}, &TensorInfo::name,
                                   &TensorInfo::name) ||
      !std::ranges::all_of(before.inputs, [&](const TensorInfo& input) {
        return takes_all_of(input_named(header(), input.name), input);
      })) {
    refuse_change(fmt::format("takes {}, where it took {}", describe(header().inputs),
                              describe(before.inputs)));
  }
  for (const TensorInfo& output : before.outputs) {
    if (std::ranges::count(header().outputs, output.name, &TensorInfo::name) == 0) {
      refuse_change(fmt::format("has lost its output \"{}\"", output.name));
    }
  }
  if (old.text_feeder_ && !text_feeder_) refuse_change("no longer takes texts");
  if ((old.feeder_ && !feeder_) || (old.reader_ && !reader_)) {
    refuse_change("no longer answers images by a recipe");
  }
  if (old.rehearsal_.run_problem.empty() && !rehearsal_.run_problem.empty()) {
    refuse("{}: on generated inputs, {}", header().name, rehearsal_.run_problem);
  }
}

std::vector<fs::path> files_of_model(const fs::path& path) {
  std::vector files = {path};
  try {
    if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return files;
    for (const std::string& file : weight_files(read_file(path), path)) {
      files.push_back(path.parent_path() / file);
    }
    return files;
  } catch (const Error&) {
    return {path};
  }
}

}  // namespace ferry::serve
