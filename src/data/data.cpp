#include "data/data.h"

#include <algorithm>
#include <limits>
#include <memory>

#include "base/error.h"
#include "base/tensor.h"
#include "data/convert.h"
#include "formats/npy.h"
#include "ir/onnx/io.h"
#include "ir/tensors.h"
#include "model/image_feeder.h"
#include "model/pipeline/input_files.h"
#include "model/pipeline/text_files.h"
#include "model/text_feeder.h"
#include "model_file/input_check.h"
#include "os/system.h"
#include "tasks/model_recipe.h"

namespace ferry::verification {
namespace {

namespace fs = std::filesystem;

/// The folder itself if it is a test_data_set_N, or else those within it.
std::vector<fs::path> test_sets_in(const fs::path& folder) {
  if (is_there(folder / "input_0.pb")) return {folder};
  std::vector<fs::path> sets;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    if (entry->path().filename().string().starts_with("test_data_set_")) sets.push_back(*entry);
  }
  std::ranges::sort(sets, {},
                    [](const fs::path& set) { return std::pair(set.native().size(), set); });
  return sets;
}

Tensors read_test_set(const fs::path& folder, const ModelHeader& header) {
  Tensors tensors;
  for (std::size_t i = 0;; ++i) {
    const fs::path file = folder / fmt::format("input_{}.pb", i);
    if (!is_there(file)) return tensors;
    auto [name, tensor] = ir::read_onnx_tensor(file);
    // Older test sets name their tensors at will, or not at all.
    const bool is_known = std::ranges::count(header.inputs, name, &TensorInfo::name) > 0 ||
                          std::ranges::count(header.optional_inputs, name, &TensorInfo::name) > 0;
    tensors[is_known || i >= header.inputs.size() ? name : header.inputs[i].name] = tensor;
  }
}

/// By name, or in order as numpy.savez names them. Others, such as labels, are left out.
Tensors pick_inputs(const Tensors& arrays, const ModelHeader& header) {
  Tensors picked;
  for (std::size_t i = 0; i < header.inputs.size(); ++i) {
    auto found = arrays.find(header.inputs[i].name);
    if (found == arrays.end()) found = arrays.find(fmt::format("arr_{}", i));
    if (found == arrays.end()) return arrays;  // The refusal will name what it holds.
    picked[header.inputs[i].name] = found->second;
  }
  for (const TensorInfo& input : header.optional_inputs) {
    if (arrays.contains(input.name)) picked[input.name] = arrays.at(input.name);
  }
  return picked;
}

Tensor rows_of(const Tensor& stack, std::int64_t start, std::int64_t count, bool drops_axis) {
  Shape shape = stack.shape();
  const std::size_t row_bytes = stack.byte_size() / shape[0];
  shape[0] = std::min(count, shape[0] - start);
  if (drops_axis) shape.erase(shape.begin());
  return Tensor::view(stack.type(), shape,
                      static_cast<const std::uint8_t*>(stack.data()) + start * row_bytes,
                      std::make_shared<Tensor>(stack));
}

/// How many rows of an array make one sample, or 0 if it is not a stack of samples.
std::int64_t rows_per_sample(const TensorInfo& input, const Tensor& array,
                             std::int64_t largest_batch) {
  if (!input.shape || array.size() == 0 || bits_per_element(array.type()) < 8) return 0;
  if (array.shape().size() == input.shape->size() + 1) return 1;
  if (array.shape().size() != input.shape->size() || input.shape->empty()) return 0;
  const std::int64_t batch = input.shape->front();
  const std::int64_t rows = array.shape()[0];
  // A dynamic first axis may as well be time, or points, which must stay together.
  const bool is_batch =
      input.shape->size() >= 4 || input.axis_names[0].find("atch") != std::string::npos;
  if (batch < 0) return is_batch && rows > largest_batch ? largest_batch : 0;
  return batch > 0 && rows > batch && rows % batch == 0 ? batch : 0;
}

/// Gives arrays the types of the inputs, and the batch axis if that is all that they lack.
Tensors adapted(Tensors arrays, const ModelHeader& header) {
  for (const TensorInfo& input : header.inputs) {
    const auto found = arrays.find(input.name);
    if (found == arrays.end()) continue;
    Tensor& array = found->second = converted(found->second, input.type);
    Shape batch_of_one = array.shape();
    batch_of_one.insert(batch_of_one.begin(), 1);
    if (input.shape && fits(input, batch_of_one)) array = ir::reshaped(array, batch_of_one);
  }
  return arrays;
}

/// The classes in an array of integers that is named as labels, and is no input.
std::vector<int> classes_in(const Tensors& arrays, const ModelHeader& header) {
  for (const char* name : {"labels", "label", "targets", "target", "y"}) {
    if (!arrays.contains(name) || std::ranges::count(header.inputs, name, &TensorInfo::name) > 0) {
      continue;
    }
    if (const auto numbers = ir::to_integers(arrays.at(name))) {
      return {numbers->begin(), numbers->end()};
    }
  }
  return {};
}

class DataReader {
 public:
  DataReader(const ModelHeader& header, const SampleSettings& settings, std::int64_t largest_batch)
      : header_(header), settings_(settings), largest_batch_(largest_batch) {}

  std::vector<Sample> read() {
    for (const std::string& path : settings_.data) {
      const std::vector<fs::path> sets = test_sets_in(path);
      for (const fs::path& set : sets)
        add(set.string(), adapted(read_test_set(set, header_), header_));
      if (!sets.empty()) continue;
      for (const InputFile& file : list_inputs({path})) add_file(file);
    }
    if (!by_stem_.empty()) add_stack(".npy files named for the inputs", by_stem_);
    return std::move(samples_);
  }

  std::vector<Sample> read_with_given() {
    for (std::size_t i = 0; i < settings_.given.size(); ++i) {
      add_arrays(fmt::format("given sample {}", i), settings_.given[i]);
    }
    return read();
  }

 private:
  void add_file(const InputFile& file) {
    const fs::path path = file.path;
    if (file.kind == InputFile::Kind::unusable) throw Error(file.problem);
    if (is_named_as_texts(path)) return add_texts(path);
    if (file.kind == InputFile::Kind::image) return add_image(path);
    if (header_.inputs.size() > 1 && path.extension() == ".npy" &&
        std::ranges::count(header_.inputs, path.stem().string(), &TensorInfo::name) > 0) {
      if (by_stem_.contains(path.stem().string())) {
        refuse("{}: is a second array for its input; save each sample as a .npz file", file.path);
      }
      by_stem_[path.stem().string()] = read_npy(path);
    } else {
      const std::size_t before = samples_.size();
      add_arrays(file.path, read_arrays(path, header_));
      if (samples_.size() != before + 1 || samples_.back().title != file.path ||
          !fs::is_regular_file(path))
        return;
      // A folder may hold thousands of such files.
      if (!shared_header_) shared_header_ = std::make_shared<ModelHeader>(header_);
      samples_.back().inputs = [path, header = shared_header_] {
        return adapted(pick_inputs(read_arrays(path, *header), *header), *header);
      };
    }
  }

  void add_arrays(const std::string& title, const Tensors& arrays) {
    const std::size_t before = samples_.size();
    add_stack(title, pick_inputs(arrays, header_));
    const std::span added = std::span(samples_).subspan(before);
    const std::vector<int> classes = classes_in(arrays, header_);
    std::size_t rows = 0;
    for (const Sample& sample : added) rows += sample.rows;
    if (classes.size() != rows) return;
    auto next = classes.begin();
    for (Sample& sample : added) {
      sample.classes.assign(next, next + sample.rows);
      next += sample.rows;
    }
  }

  void add_image(const fs::path& path) {
    if (!feeder_) {
      feeder_ = std::make_shared<ImageFeeder>(
          header_, require_recipe(header_, {.recipe = settings_.recipe}));
    }
    samples_.push_back({path.string(),
                        [feeder = feeder_, path] {
                          const Tensor image = feeder->prepare(path);
                          return feeder->make_batch({&image, 1});
                        },
                        /*is_image=*/true});
  }

  void add_texts(const fs::path& path) {
    const auto feeder = std::make_shared<const TextFeeder>(
        header_, require_text_recipe(header_, {.recipe = settings_.recipe}));
    for (const NamedText& text : read_texts(path)) {
      samples_.push_back({text.name, [feeder, text] {
                            const Tokens tokens =
                                about(text.name, [&] { return feeder->prepare(text.view()); });
                            return feeder->make_batch(std::array{&tokens});
                          }});
    }
  }

  /// Cuts arrays that hold many samples into batches that the model takes.
  void add_stack(const std::string& title, const Tensors& given) {
    const Tensors arrays = adapted(given, header_);
    const auto lead = header_.inputs.empty() ? arrays.end() : arrays.find(header_.inputs[0].name);
    const std::int64_t step =
        lead == arrays.end() ? 0 : rows_per_sample(header_.inputs[0], lead->second, largest_batch_);
    if (step == 0) return add(title, arrays);
    const std::int64_t rows = lead->second.shape()[0];
    for (std::int64_t start = 0; start < rows; start += step) {
      Tensors part = arrays;
      for (const TensorInfo& input : header_.inputs) {
        const auto found = part.find(input.name);
        if (found == part.end()) continue;
        Tensor& array = found->second;
        if (rows_per_sample(input, array, largest_batch_) != step || array.shape()[0] != rows)
          continue;
        array = rows_of(array, start, step, array.shape().size() > input.shape->size());
      }
      add(fmt::format("{}, row {}", title, start), std::move(part));
    }
  }

  void add(const std::string& title, Tensors inputs) {
    about(title, [&] { check_inputs(header_, inputs); });
    const Shape lead = header_.inputs.empty() ? Shape() : inputs.at(header_.inputs[0].name).shape();
    samples_.push_back(
        {.title = title,
         .inputs = [inputs = std::move(inputs)] { return inputs; },
         .rows = static_cast<std::size_t>(lead.size() > 1 && lead[0] > 0 ? lead[0] : 1)});
  }

  const ModelHeader& header_;
  const SampleSettings& settings_;
  std::int64_t largest_batch_;
  std::shared_ptr<const ImageFeeder> feeder_;
  std::shared_ptr<const ModelHeader> shared_header_;
  Tensors by_stem_;
  std::vector<Sample> samples_;
};

}  // namespace

std::vector<Sample> list_samples(const ModelHeader& header, const SampleSettings& settings) {
  return DataReader(header, settings, usual_batch).read_with_given();
}

std::vector<fs::path> files_in_data(const std::vector<std::string>& data) {
  std::vector<fs::path> files;
  for (const std::string& path : data) {
    const std::vector<fs::path> sets = test_sets_in(path);
    for (const fs::path& set : sets) std::ranges::move(list_folder(set), std::back_inserter(files));
    if (!sets.empty()) continue;
    for (const InputFile& file : list_inputs({path})) files.emplace_back(file.path);
  }
  return files;
}

std::vector<Sample> read_data(const ModelHeader& header, const SampleSettings& settings,
                              std::vector<std::string>& notes, std::int64_t largest_batch) {
  std::vector<Sample> all = DataReader(header, settings, largest_batch).read();
  const std::size_t most = settings.most_data;
  if (all.size() <= most) return all;
  notes.push_back(fmt::format("{} of the {} samples in the data were used", most, all.size()));
  std::vector<Sample> spread(most);
  for (std::size_t i = 0; i < most; ++i) spread[i] = std::move(all[i * all.size() / most]);
  return spread;
}

std::optional<Tensors> first_arrays(const ModelHeader& header, const SampleSettings& settings) {
  const std::vector<Sample> samples =
      DataReader(header, settings, std::numeric_limits<std::int64_t>::max()).read();
  if (samples.empty() || samples.front().is_image) return std::nullopt;
  return samples.front().inputs();
}

}  // namespace ferry::verification
