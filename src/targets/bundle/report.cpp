#include "targets/bundle/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/byte_size.h"
#include "base/text.h"
#include "os/binary.h"

namespace ferry::bundling {

std::string platform_of(const BundleReport& report) {
  if (report.target == "windows") return "64-bit Windows 10 or later";
  return fmt::format("{} with glibc {} or later", report.target, printable(report.glibc));
}

std::string to_text(const BundleReport& report) {
  std::string text = fmt::format(
      "Wrote {} for {}.\n"
      "  model    {:>10}, with {}\n"
      "  runtime  {:>10}, {}; ferry's own part is {}\n",
      printable(report.folder), platform_of(report), size_text(report.model_bytes),
      counted(report.samples, "stored answer"), size_text(report.runtime_bytes),
      report.standalone
          ? "without ONNX Runtime"
          : "with ONNX Runtime " + (report.onnxruntime.empty() ? "of an unknown version"
                                                               : printable(report.onnxruntime)),
      size_text(report.ferry_bytes));
  std::vector<std::string> needs = report.system_libraries;
  if (std::erase_if(needs, is_visual_cpp_runtime) > 0)
    needs.push_back(fmt::format("Visual C++'s runtime ({})", install_visual_cpp_runtime));
  if (!needs.empty())
    text += printable(fmt::format("The target must also have {}.", fmt::join(needs, ", "))) + '\n';
  text += report.tested ? "Its self-test passed on this machine." : "It has not run yet.";
  return fmt::format("{} Copy the folder to the target, and run .{}self-test in it.\n", text,
                     report.target == "windows" ? '\\' : '/');
}

}  // namespace ferry::bundling
