#include "serve/served_model.h"

#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "formats/unicode.h"
#include "os/paths.h"
#include "serve/trial.h"

namespace ferry::serve {
namespace {

bool is_folder(const std::filesystem::path& path) {
  std::error_code ignored;
  return is_directory(path, ignored);
}

/// Every folder of `ferry deploy` has a model.onnx, so it goes by the folder's name.
std::string name_of(const std::filesystem::path& path) {
  if (!is_folder(path)) return path.stem().string();
  return (absolute_path(path) / "").lexically_normal().parent_path().filename().string();
}

}  // namespace

ServedModel::ServedModel(const std::filesystem::path& path, const Settings& settings)
    : path_(is_folder(path) ? path / "model.onnx" : path),
      name_(as_valid_utf8(name_of(path))),
      settings_(settings),
      small_places_(settings.queue),
      large_places_(settings.queue) {}

Batcher::Counts ServedModel::batcher_counts() const {
  Batcher::Counts sum;
  for (const Batcher& batcher : batchers_) sum = sum + batcher.counts();
  return sum;
}

std::shared_ptr<const LoadedModel> ServedModel::current() const {
  const std::lock_guard lock(mutex_);
  return current_;
}

std::vector<FileStamp> ServedModel::stamps() const {
  std::vector<FileStamp> stamps;
  stamps.reserve(files_.size());
  for (const std::filesystem::path& file : files_) stamps.push_back(stamp_of(file));
  return stamps;
}

std::shared_ptr<const LoadedModel> ServedModel::open() const {
  return {new LoadedModel(path_, name_, settings_.options), [](const LoadedModel* model) {
            delete model;
            return_free_memory();
          }};
}

void ServedModel::publish(std::shared_ptr<const LoadedModel> model) {
  return_free_memory();
  const std::lock_guard lock(mutex_);
  current_.swap(model);  // The old one is destroyed after the lock is released.
}

void ServedModel::load() {
  files_ = files_of_model(path_);
  tried_ = last_seen_ = stamps();
  publish(open());
}

void ServedModel::try_in_another_process(const std::function<bool()>& is_needless) const {
  if (settings_.trial_command.empty()) return;
  std::vector<std::string> command = settings_.trial_command;
  command.push_back(path_.string());
  log::detail(fmt::format("{}: trying its new file", name_));
  const ChildProcess::Ending ending = run_trial(command, is_needless);
  if (!is_needless() && (ending.signal != 0 || ending.exit_status != 0)) {
    fail("{}: a trial of its new file {}", name_, describe(ending));
  }
}

void ServedModel::reload_if_changed(const std::stop_token& stop) {
  const std::vector<FileStamp> seen_before = std::exchange(last_seen_, stamps());
  if (last_seen_ == tried_ || last_seen_ != seen_before) return;
  try {
    tried_ = last_seen_;
    files_ = files_of_model(path_);
    tried_ = last_seen_ = stamps();
    const auto is_needless = [&] { return stop.stop_requested() || stamps() != tried_; };
    try_in_another_process(is_needless);
    if (is_needless()) return;
    std::shared_ptr<const LoadedModel> replacement = open();
    if (is_needless()) return;
    replacement->check_replaces(*current());
    publish(std::move(replacement));
    log::note(fmt::format("{}: reloaded from {}", name_, path_.string()));
    metrics_.count_reload(true);
  } catch (const std::exception& error) {
    log::warning(fmt::format("{}; the old model keeps serving", error.what()));
    metrics_.count_reload(false);
  }
}

}  // namespace ferry::serve
