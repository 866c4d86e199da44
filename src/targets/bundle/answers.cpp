#include "targets/bundle/answers.h"

#include <algorithm>
#include <cmath>

#include "compare/agreement.h"
#include "compare/recording.h"
#include "compare/tolerance.h"
#include "formats/npy.h"
#include "model/image_feeder.h"
#include "os/mapped_file.h"
#include "os/output.h"
#include "targets/bundle/folder.h"
#include "tasks/model_recipe.h"

namespace ferry::bundling {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_samples = 4;

bool takes_images(const ModelHeader& header) {
  try {
    const ImageFeeder feeder(header, require_recipe(header, {}));
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// Coloured rings that get finer outwards, so that a wrong filter or channel order shows. As BMP,
/// it is a seventh the size of the tensor that it becomes.
void write_test_image(const fs::path& path) {
  constexpr std::uint32_t width = 200;  // A row is then a whole number of words.
  constexpr std::uint32_t height = 150;
  constexpr std::uint32_t start = 54;
  constexpr std::uint32_t size = 3 * width * height;
  constexpr std::uint32_t one_plane_of_24_bits = 1 | 24 << 16;
  std::vector<std::uint8_t> file = {'B', 'M'};
  for (const std::uint32_t field : {start + size, 0U, start, 40U, width, height,
                                    one_plane_of_24_bits, 0U, size, 0U, 0U, 0U, 0U}) {
    for (int shift = 0; shift < 32; shift += 8) file.push_back(field >> shift & 0xff);
  }
  for (std::uint32_t i = 0; i < size; ++i) {
    const std::uint32_t row = i / 3 / width;
    const double channel = i % 3;
    const double radius = std::hypot(i / 3 % width - 70 - 25 * channel, row - 60.0);
    file.push_back(static_cast<std::uint8_t>(128 + 100 * std::cos(radius * radius / 400)));
  }
  write_file(path, {file});
}

/// Not every runtime decodes TIFF or WebP.
bool has_optional_format(const fs::path& image) {
  const MappedFile file(image);
  const std::string_view start = as_text(file.bytes());
  return start.starts_with("II") || start.starts_with("MM") || start.starts_with("RIFF");
}

std::string store_input(const verification::Sample& sample, const std::string& stem,
                        const fs::path& bundle) {
  if (!sample.is_image || has_optional_format(sample.title)) {
    write_npz(bundle / (stem + ".npz"), sample.inputs());
    return stem + ".npz";
  }
  // An image's format is told from its contents.
  copy_contents(sample.title, bundle / (stem + ".picture"));
  return stem + ".picture";
}

}  // namespace

std::vector<std::string> store_answers(const ir::Module& module, const ModelHeader& header,
                                       const BundleOptions& options, const fs::path& bundle,
                                       Manifest& manifest) {
  verification::SampleSettings settings{.data = options.data,
                                        .shapes = options.shapes,
                                        .most_data = most_samples,
                                        .adds_other_sizes = false};
  const TemporaryFolder scratch;
  if (options.data.empty() && options.shapes.empty() && takes_images(header)) {
    write_test_image(settings.data.emplace_back((scratch.path() / "rings.bmp").string()));
  }
  const verification::Agreement agreement(module.clone(), {});
  verification::Recording recording = record(agreement.model(), header.name, settings, {});
  if (recording.answers.empty()) {
    return {"the self-test will only load the model, and check no answer: " + recording.failure};
  }
  // One generated sample shows as much as several. But a rescaled one covers a blank output.
  std::vector<verification::Answer>& answers = recording.answers;
  const auto is_usual = [](const verification::Answer& each) { return each.only_for.empty(); };
  const auto usual_end = std::ranges::find_if_not(answers, is_usual);
  const std::ptrdiff_t wanted = options.data.empty() ? 1 : most_samples;
  answers.erase(answers.begin() + std::min(wanted, usual_end - answers.begin()), usual_end);

  fs::create_directories(bundle / answers_folder);
  for (const auto& [sample, outputs, only_for] : recording.answers) {
    const std::size_t number = manifest.samples.size();
    const std::string answer = fmt::format("{}outputs-{}.npz", answers_folder, number);
    Tensors numeric;
    for (const TensorInfo& output : header.outputs) {
      if (only_for.empty() || only_for.contains(output.name))
        numeric[output.name] = outputs.at(output.name);
    }
    write_npz(bundle / answer, numeric);
    manifest.samples.push_back(
        {store_input(sample, fmt::format("{}input-{}", answers_folder, number), bundle), answer});
  }

  if (verification::has_random_operators(module)) {
    return {"the model draws random numbers, so the self-test will run it and compare nothing"};
  }
  manifest.min_snr_db = std::min(verification::least_snr_db_across_engines,
                                 min_snr_db(verification::precision_across_engines(module)));
  for (const verification::OutputTraits& output : agreement.outputs()) {
    if (output.is_probability) manifest.probabilities.push_back(output.name);
  }
  std::erase_if(recording.notes, [](const auto& note) { return !note.starts_with("left out"); });
  if (!recording.failure.empty()) {
    recording.notes.push_back("the self-test shows little: " + recording.failure);
  }
  return recording.notes;
}

}  // namespace ferry::bundling
