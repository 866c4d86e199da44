#include "backends/ort/save_optimized.h"

#include "backends/ort/exact_int8.h"
#include "backends/ort/session.h"
#include "base/error.h"

namespace ferry {

void save_optimized(const ModelFile& file, Options::Optimization level,
                    const std::filesystem::path& path) {
  const OrtLibrary& ort = ort_library();
  const auto settings = new_session_options(ort, file.header(), level);
  check(ort->SetOptimizedModelFilePath(settings.get(), path.c_str()));
  set_config(ort, settings.get(), "session.optimized_model_external_initializers_file_name",
             path.filename().string() + ".data");
  set_config(ort, settings.get(), "session.disable_prepacking", "1");
  if (ort_int8_saturates() && can_saturate(file)) ask_for_exact_int8(ort, settings.get());
  about("ONNX Runtime cannot optimize it", [&] { open_session(ort, *settings, file); });
}

void save_ort_format(const ModelFile& file, bool is_for_arm, const std::filesystem::path& path) {
  const OrtLibrary& ort = ort_library();
  // NchwcTransformer would lay out the weights for this machine's vector width.
  const auto settings =
      new_session_options(ort, file.header(), Options::Optimization::all, {"NchwcTransformer"});
  check(ort->SetOptimizedModelFilePath(settings.get(), path.c_str()));
  set_config(ort, settings.get(), "session.save_model_format", "ORT");
  // ARM's kernels take signed activations as they are; x86's want them unsigned.
  set_config(ort, settings.get(), "session.qdqisint8allowed", is_for_arm ? "1" : "0");
  const bool may_saturate = !is_for_arm && can_saturate(file);
  if (may_saturate) ask_for_exact_int8(ort, settings.get());
  about("the model cannot be written in .ort format", [&] { open_session(ort, *settings, file); });
  if (may_saturate && can_saturate(ModelFile(path))) {
    refuse(
        "in .ort format its int8 weights would saturate on x86 without VNNI; quantize it again "
        "with `ferry quantize`, or leave out --minimal");
  }
}

}  // namespace ferry
