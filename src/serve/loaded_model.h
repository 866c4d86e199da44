#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "model/image_feeder.h"
#include "model/text_feeder.h"
#include "os/temporary_folder.h"
#include "serve/batcher.h"
#include "serve/warmup.h"
#include "tasks/answer.h"

namespace ferry::serve {

/// One version of a model, ready to serve. Its files may be overwritten once it has loaded.
class LoadedModel {
 public:
  /// Errors of its runs give `name`, and never the path.
  LoadedModel(const std::filesystem::path& path, const std::string& name, Options options);
  LoadedModel(const LoadedModel&) = delete;
  LoadedModel& operator=(const LoadedModel&) = delete;

  const ModelHeader& header() const { return wide_->header(); }
  const std::string& provider() const { return wide_->provider(); }
  const Runner& runner() const { return runner_; }
  const Warmup& rehearsal() const { return rehearsal_; }

  /// The cost of the largest run that `elements` of input need. `rows` is from batched_rows.
  Cost cost_of_run(std::size_t elements, std::size_t rows) const;

  /// Frees the arena memory left by unusually large runs, once they have been over for a while.
  void release_memory_if_idle() const;

  bool takes_images() const { return feeder_.has_value(); }
  /// Refuses, with the reason, unless it takes images.
  const ImageFeeder& feeder() const;
  bool takes_texts() const { return text_feeder_.has_value(); }
  const TextFeeder& text_feeder() const;  ///< Likewise.
  /// Absent if the outputs for an image are given raw, as an embedding is.
  const std::optional<OutputReader>& reader() const { return reader_; }

  /// Refuses this model as a replacement if a request that `old` answers would now fail.
  void check_replaces(const LoadedModel& old) const;

 private:
  void open(const ModelFile& file, const Options& options);
  Tensors run(const Backend& backend, const Tensors& inputs) const;
  void open_lanes(const ModelFile& file, Options options);
  void follow_recipe(const ModelHeader& header, const Options& options);

  std::optional<TemporaryFolder> own_files_;
  std::unique_ptr<Backend> wide_;
  std::vector<std::unique_ptr<Backend>> narrower_;  ///< The narrowest first.
  Runner runner_;
  Warmup rehearsal_;
  std::optional<ImageFeeder> feeder_;
  std::optional<TextFeeder> text_feeder_;
  std::string recipe_problem_;
  std::optional<OutputReader> reader_;
  /// When the last unusually large run ended; zero once its memory has been given back.
  mutable std::atomic<std::chrono::steady_clock::time_point> large_run_end_;
};

/// The model's file, and those of its weights if it can be read.
std::vector<std::filesystem::path> files_of_model(const std::filesystem::path& path);

}  // namespace ferry::serve
