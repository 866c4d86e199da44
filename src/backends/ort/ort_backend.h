#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "os/temporary_folder.h"

struct OrtRunOptions;
struct OrtSession;

struct OrtMemoryInfo;

namespace ferry {

class BoundRunner;
class EngineCache;
struct LoadedProvider;
struct OrtLibrary;

/// A session of ONNX Runtime's.
class OrtBackend final : public Backend {
 public:
  OrtBackend(const ModelFile& file, const Options& options, const LoadedProvider& provider,
             Voice voice);
  ~OrtBackend() override;

  const std::string& provider() const override;
  std::string version() const override;
  bool takes_one_shape() const override;
  bool is_placement_known() const override { return is_placement_known_; }

 private:
  void open(const ModelFile& file, const Options& options, const LoadedProvider& provider);
  const OrtLibrary& library() const;
  Tensors run_once(const Tensors& inputs, bool releases) const override;
  Tensors run_in_place(const Tensors& inputs, const OrtRunOptions* options) const;
  void write_profile() const;

  Voice voice_;
  const LoadedProvider* provider_ = nullptr;
  bool is_placement_known_ = true;
  std::vector<const char*> output_names_;
  std::filesystem::path profile_path_;
  OutputWriter profile_writer_;
  std::unique_ptr<TemporaryFolder> profile_folder_;
  std::shared_ptr<EngineCache> cache_;
  std::shared_ptr<OrtMemoryInfo> cpu_memory_;
  std::shared_ptr<OrtSession> session_;
  std::shared_ptr<BoundRunner> bound_runner_;
  mutable std::mutex turn_;
};

}  // namespace ferry
