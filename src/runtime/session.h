#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/temporary_folder.h"
#include "ferry/model.h"
#include "runtime/header.h"
#include "runtime/model_file.h"

struct OrtSession;
struct OrtMemoryInfo;

namespace ferry {

struct Provider;

/// A model that ONNX Runtime has opened on one provider: tensors in, tensors out.
class Session {
 public:
  Session(const ModelFile& file, Options options);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  const ModelHeader& header() const { return header_; }
  const std::string& provider() const { return provider_; }

  /// Safe from many threads.
  Tensors run(const Tensors& inputs) const;

 private:
  void open_on_best_provider(const ModelFile& file, const Options& options);
  void open(const ModelFile& file, const Options& options, const Provider& provider);
  Tensors run_checked(const Tensors& inputs) const;
  void write_profile() const;

  ModelHeader header_;
  std::string provider_;
  std::vector<const char*> output_names_;
  std::filesystem::path profile_path_;
  std::unique_ptr<TemporaryFolder> profile_folder_;
  std::shared_ptr<OrtMemoryInfo> cpu_memory_;
  std::shared_ptr<OrtSession> session_;
};

}  // namespace ferry
