#include "targets/bundle/report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/byte_size.h"
#include "base/text.h"

namespace ferry::bundling {

std::string to_text(const BundleReport& report) {
  std::string text = fmt::format(
      "Wrote {} for {} with glibc {} or later.\n"
      "  model    {:>10}, with {}\n"
      "  runtime  {:>10}, {}; ferry's own part is {}\n",
      printable(report.folder), report.target, printable(report.glibc),
      size_text(report.model_bytes), counted(report.samples, "stored answer"),
      size_text(report.runtime_bytes),
      report.standalone
          ? "without ONNX Runtime"
          : "with ONNX Runtime " + (report.onnxruntime.empty() ? "of an unknown version"
                                                               : printable(report.onnxruntime)),
      size_text(report.ferry_bytes));
  if (!report.system_libraries.empty()) {
    text += printable(
        fmt::format("The target must also have {}.", fmt::join(report.system_libraries, ", ")));
    text += '\n';
  }
  text += report.tested ? "Its self-test passed on this machine." : "It has not run yet.";
  return text + " Copy the folder to the target, and run ./self-test in it.\n";
}

}  // namespace ferry::bundling
