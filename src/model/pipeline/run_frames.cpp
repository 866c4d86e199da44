#include "model/pipeline/run_frames.h"

#include <cstdio>

#include "base/error.h"
#include "image/view.h"
#include "model/image_feeder.h"
#include "os/open_file.h"
#include "tasks/model_recipe.h"

namespace ferry {
namespace {

/// Fills the buffer again and again, and passes on what it holds, which is less only at the end.
void read_frames(const std::string& stream, std::span<std::uint8_t> buffer,
                 const std::function<void(Bytes)>& take) {
  std::optional<OpenFile> file;
  const auto read_some = [&](std::span<std::uint8_t> room) -> std::size_t {
    if (stream == "-") return std::fread(room.data(), 1, room.size(), stdin);
    try {
      return (file ? *file : file.emplace(stream, OpenFile::Use::read)).read(room);
    } catch (const std::system_error& error) {
      refuse("{}: cannot be read: {}", stream, error.code().message());
    }
  };
  for (bool is_first = true;; is_first = false) {
    std::size_t size = 0;
    for (std::size_t count = 1; count > 0 && size < buffer.size(); size += count)
      count = read_some(buffer.subspan(size));
    if (size > 0 || is_first) take(buffer.first(size));
    if (size < buffer.size()) return;
  }
}

}  // namespace

void run_frames(const std::filesystem::path& model, const Options& options,
                const std::vector<std::string>& streams, const ImageView& format,
                const RunSettings& settings, const Reporter& report) {
  const ModelFile file(model);
  const ImageFeeder feeder(file.header(), require_recipe(file.header(), options));
  const Geometry geometry = geometry_of(format.width, format.height, feeder.recipe());
  std::optional<OutputReader> reader;
  if (!settings.raw && feeder.recipe().task != Recipe::Task::raw)
    reader.emplace(file.header(), feeder.recipe());
  const std::unique_ptr<Backend> backend = open_backend(file, options);

  std::vector<std::uint8_t> buffer(bytes_in(format));
  for (const std::string& stream : streams) {
    std::size_t number = 0;
    read_frames(stream, buffer, [&](Bytes bytes) {
      RunResult result{fmt::format("{}frame {}", stream == "-" ? "" : stream + ", ", number++)};
      attempt(result, [&] {
        const Tensor image = feeder.prepare(frame_in(bytes, format));
        const Outcome outcome = feeder.run(*backend, {&image, 1}).front();
        if (outcome.error) throw Error(*outcome.error);
        if (reader)
          return result.answers.push_back(reader->read(outcome.outputs, geometry, settings.answer));
        result.outputs = summarize(file.header(), outcome.outputs);
      });
      report(result);
    });
  }
}

}  // namespace ferry
