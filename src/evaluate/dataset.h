// The samples that a model is evaluated on, and how they are run.
#pragma once

#include <functional>

#include "data/samples.h"
#include "ferry/evaluate.h"
#include "model/pipeline/results.h"
#include "model/pipeline/text_files.h"

namespace ferry::evaluation {

/// What `--labels` names, told apart by content.
struct LabelSources {
  std::string names;
  std::vector<std::string> tables;
  std::vector<std::string> coco_files;
  std::vector<std::string> folders;
};

LabelSources sort_label_sources(const std::vector<std::string>& paths);
bool is_coco_file(const std::filesystem::path& path);

/// What a table, or an array of labels, says of one sample.
struct Entry {
  std::size_t sample = 0;
  std::string place;  ///< "labels.csv: line 3"
  std::vector<std::string> cells;
  std::shared_ptr<const std::vector<std::string>> header;  ///< Empty if there is none.
};

struct Dataset {
  enum class Kind { images, texts, arrays };

  Kind kind = Kind::images;
  std::vector<std::string> roots;  ///< As the user named them.
  LabelSources sources;
  std::vector<std::string> titles;  ///< One for each sample. An image's is its path.
  std::vector<NamedText> texts;
  std::vector<verification::Sample> batches;  ///< Of arrays.
  std::vector<Entry> entries;
  std::vector<std::string> absent;  ///< A message for each label whose image is not there.

  /// Runs the chosen samples, and reports each in order.
  void run(const std::filesystem::path& model, const Options& options, const AnswerOptions& asked,
           const std::vector<std::size_t>& chosen,
           const std::function<void(std::size_t sample, const RunResult&)>& report) const;
};

/// No image is opened.
Dataset read_dataset(const ModelHeader& header, const Recipe& recipe,
                     const EvaluateOptions& options);

/// The file with this extension that holds an image's labels: in a folder of `--labels`, in one of
/// `folder_names` in place of the image's own folder or one above it, or beside it. Empty if none.
std::filesystem::path companion_of(const Dataset& data, std::size_t sample,
                                   std::string_view extension,
                                   std::span<const std::string_view> folder_names);

/// A message for each file like those, in their folders, that belongs to no image.
std::vector<std::string> orphans_beside(const std::vector<std::filesystem::path>& companions);

}  // namespace ferry::evaluation
