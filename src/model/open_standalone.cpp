// In place of open_backend.cpp, in a build with no ONNX Runtime.
#include "backends/native/native_backend.h"
#include "backends/rknn/rknn_backend.h"
#include "base/error.h"
#include "model_file/rknn_file.h"
#include "model_file/run_limits.h"

namespace ferry {

std::unique_ptr<Backend> open_backend(const ModelFile& file, const Options& given,
                                      Backend::Voice voice) {
  if (is_rknn(file.bytes())) return open_rknn_backend(file, given);
  const Options options = checked_options(given, file.header());
  if (options.provider != "auto" && options.provider != "ferry") {
    refuse("the provider \"{}\" needs ONNX Runtime, which this ferry is built without; use ferry",
           options.provider);
  }
  if (wanted_backend(options) == "plugin")
    refuse("the plugin needs ONNX Runtime, which this ferry is built without");
  if (options.provider == "auto" && RunLimits::of(file.header()).avoided_provider == "ferry") {
    refuse("{}: its {} rules out the ferry provider, and this ferry is built with no other",
           file.header().name, RunLimits::metadata_key);
  }
  std::unique_ptr<Backend> backend = insist_on_native_backend(file, options);
  backend->set_reason("this ferry is built without ONNX Runtime");
  if (voice == Backend::Voice::usual) report_placement(*backend, options, /*is_usual=*/true);
  return backend;
}

}  // namespace ferry
