#include "evaluate/dataset.h"

#include <algorithm>
#include <set>

#include "backends/backend.h"
#include "base/error.h"
#include "data/csv.h"
#include "data/data.h"
#include "data/label_table.h"
#include "data/labelling.h"
#include "evaluate/label_masks.h"
#include "formats/unicode.h"
#include "model/pipeline/run_files.h"
#include "model/pipeline/run_texts.h"
#include "os/mapped_file.h"
#include "os/system.h"
#include "tasks/model_recipe.h"

namespace ferry::evaluation {
namespace {

namespace fs = std::filesystem;
using verification::CsvRow;
using verification::folded_case;
using Header = std::vector<std::string>;

void add_images(Dataset& data, const Recipe& recipe) {
  for (const InputFile& file : list_inputs(data.roots)) {
    if (file.kind == InputFile::Kind::unusable) throw Error(file.problem);
    const bool is_mask =
        recipe.task == Recipe::Task::segment && is_among_masks(file, data.sources.folders);
    if (!is_mask) data.titles.push_back(file.path);
  }
  const verification::ImageIndex index(data.titles);
  const std::vector<std::string>& stated = data.sources.tables;
  for (const std::string& path : stated.empty() ? verification::tables_in(data.roots) : stated) {
    const verification::ImageTable table = verification::read_image_table(path, index);
    const auto header = std::make_shared<const Header>(table.header);
    for (const auto& [line, image, cells] : table.rows)
      data.entries.push_back({image, fmt::format("{}: line {}", path, line), cells, header});
    for (const auto& row : table.absent)
      data.absent.push_back(
          fmt::format("{}: line {}: there is no image {}", path, row.line, row.cells[0]));
  }
}

/// "text", "sentence 2" or "Question_A", but not "question_id" or "text_label".
bool is_headed_as_text(const std::string& heading) {
  std::string word = folded_case(heading);
  if (word.size() > 2 && word.find_last_of("_ ") == word.size() - 2) word.resize(word.size() - 2);
  word.erase(word.find_last_not_of("0123456789") + 1);
  constexpr auto words = std::to_array<std::string_view>(
      {"text", "texts", "sentence", "query", "question", "passage", "premise", "hypothesis"});
  return std::ranges::count(words, word) > 0;
}

/// From the headings on. A title or a few notes may come before them.
std::vector<CsvRow> rows_of_texts(const std::string& path) {
  constexpr std::size_t most_notes = 10;
  const std::string contents = read_lines_of_texts(path);
  std::array tables = {verification::parse_csv(contents, ','),
                       verification::parse_csv(contents, ';'),
                       verification::parse_csv(contents, '\t')};
  for (std::size_t i = 0; i < most_notes; ++i) {
    for (std::vector<CsvRow>& rows : tables) {
      const auto count =
          i < rows.size() ? std::ranges::count_if(rows[i].cells, is_headed_as_text) : 0;
      if (count == 0 || count > 2 || count == std::ssize(rows[i].cells)) continue;
      rows.erase(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(i));
      return std::move(rows);
    }
  }
  refuse(R"({}: expected a table with a column headed "text", or for pairs two, and one "label")",
         path);
}

/// One or two columns are texts, and the others their labels.
void add_texts(Dataset& data, const std::string& path) {
  const std::vector<CsvRow> rows = rows_of_texts(path);
  const Header& headings = rows.front().cells;
  const auto header = std::make_shared<Header>(headings);
  std::erase_if(*header, is_headed_as_text);
  for (const CsvRow& row : std::span(rows).subspan(1)) {
    const std::string name = fmt::format("{}:{}", path, row.line);
    if (row.cells.size() > headings.size())
      refuse("{}: has {} cells under {} headings; put a text with the separator in quotes", name,
             row.cells.size(), headings.size());
    Entry entry{data.titles.size(), name, {}, header};
    std::vector<std::string> texts;
    for (std::size_t i = 0; i < headings.size(); ++i)
      (is_headed_as_text(headings[i]) ? texts : entry.cells)
          .push_back(i < row.cells.size() ? row.cells[i] : "");
    data.titles.push_back(name);
    data.texts.push_back(
        {name, texts[0], texts.size() == 2 ? std::optional(texts[1]) : std::nullopt});
    data.entries.push_back(std::move(entry));
  }
}

void add_arrays(Dataset& data, const ModelHeader& header, const EvaluateOptions& options) {
  const auto no_header = std::make_shared<const Header>();
  data.batches =
      verification::list_samples(header, {.data = options.data, .given = options.samples});
  for (const verification::Sample& batch : data.batches) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      data.titles.push_back(batch.rows > 1 ? fmt::format("{} + {}", batch.title, row)
                                           : batch.title);
      if (row < batch.classes.size())
        data.entries.push_back({data.titles.size() - 1,
                                data.titles.back(),
                                {std::to_string(batch.classes[row])},
                                no_header});
    }
  }
}

void run_batches(const Dataset& data, const fs::path& model, const Options& options,
                 const AnswerOptions& asked,
                 const std::function<void(std::size_t, const RunResult&)>& report) {
  const ModelFile file(model);
  const OutputReader reader(file.header(), find_recipe(file.header(), options).value());
  const std::unique_ptr<Backend> backend = open_backend(file, options);
  std::size_t sample = 0;
  for (const verification::Sample& batch : data.batches) {
    RunResult whole{batch.title};
    attempt(whole, [&] {
      whole.answers = reader.read_rows(backend->run(batch.inputs()), asked);
      if (whole.answers.size() != batch.rows)
        fail("gives {} answers for {} rows", whole.answers.size(), batch.rows);
    });
    for (std::size_t row = 0; row < batch.rows; ++row, ++sample)
      report(sample, whole.error.empty() ? RunResult{.answers = {whole.answers[row]}} : whole);
  }
}

}  // namespace

bool is_coco_file(const fs::path& path) {
  return extension_of(path) == ".json" &&
         as_text(MappedFile(path).bytes()).find("\"annotations\"") != std::string_view::npos;
}

LabelSources sort_label_sources(const std::vector<std::string>& paths) {
  LabelSources sources;
  std::vector<std::string> others;
  for (const std::string& path : paths) {
    std::error_code ignored;
    (fs::is_directory(path, ignored) ? sources.folders
     : is_coco_file(path)            ? sources.coco_files
                                     : others)
        .push_back(path);
  }
  const verification::LabelFiles files = verification::sort_label_files(others);
  sources.names = files.names;
  sources.tables = files.tables;
  return sources;
}

Dataset read_dataset(const ModelHeader& header, const Recipe& recipe,
                     const EvaluateOptions& options) {
  Dataset data{.roots = options.data, .sources = sort_label_sources(options.labels)};
  const bool has_arrays =
      !options.samples.empty() || list_inputs(options.data).front().kind == InputFile::Kind::arrays;
  if (has_arrays || recipe.input == Recipe::Input::arrays) {
    if (definition_of(recipe.task).locates())
      refuse("boxes and masks are evaluated on images, and the data holds arrays");
    data.kind = Dataset::Kind::arrays;
    add_arrays(data, header, options);
  } else if (recipe.input == Recipe::Input::text) {
    data.kind = Dataset::Kind::texts;
    for (const std::string& path : options.data) add_texts(data, path);
  } else {
    add_images(data, recipe);
  }
  return data;
}

void Dataset::run(const fs::path& model, const Options& options, const AnswerOptions& asked,
                  const std::vector<std::size_t>& chosen,
                  const std::function<void(std::size_t sample, const RunResult&)>& report) const {
  if (kind == Kind::arrays) {
    return run_batches(*this, model, options, asked,
                       [&](std::size_t sample, const RunResult& result) {
                         if (std::ranges::binary_search(chosen, sample)) report(sample, result);
                       });
  }
  std::vector<NamedText> own_texts;
  std::vector<InputFile> files;
  for (const std::size_t sample : chosen) {
    kind == Kind::texts ? own_texts.push_back(texts[sample])
                        : files.push_back({.path = titles[sample]});
  }
  auto next = chosen.begin();
  const auto in_order = [&](const RunResult& result) { report(*next++, result); };
  kind == Kind::texts ? run_texts(model, options, own_texts, {.answer = asked}, in_order)
                      : run_files(model, options, files, {.answer = asked}, in_order);
}

fs::path companion_of(const Dataset& data, std::size_t sample, std::string_view extension,
                      std::span<const std::string_view> folder_names) {
  constexpr int most_levels = 3;
  const fs::path image = absolute_path(data.titles[sample]).lexically_normal();
  const fs::path name = image.filename().replace_extension(extension);
  // The longest shared ending wins: labels/val/a.txt for images/val/a.jpg, before labels/a.txt.
  fs::path found, folder = image.parent_path(), ending = name;
  const auto consider = [&](const fs::path& path) {
    if (path != image && is_there(path)) found = path;
  };
  if (data.sources.folders.empty()) consider(folder / name);
  for (int level = 0; level < most_levels; ++level) {
    for (const std::string& stated : data.sources.folders) consider(stated / ending);
    for (const std::string_view usual : folder_names) {
      if (data.sources.folders.empty()) consider(folder.parent_path() / usual / ending);
    }
    ending = folder.filename() / ending;
    folder = folder.parent_path();
  }
  return found;
}

std::vector<std::string> orphans_beside(const std::vector<fs::path>& companions) {
  const std::set<fs::path> used(companions.begin(), companions.end());
  std::set<std::pair<fs::path, fs::path>> places;
  for (const fs::path& path : used) {
    if (!path.empty()) places.emplace(path.parent_path(), path.extension());
  }
  std::vector<std::string> messages;
  for (const auto& [folder, extension] : places) {
    for (const fs::path& path : list_folder(folder)) {
      if (path.extension() == extension && !used.contains(path) && path.filename() != "classes.txt")
        messages.push_back(path.string() + ": there is no image for it");
    }
  }
  return messages;
}

}  // namespace ferry::evaluation
