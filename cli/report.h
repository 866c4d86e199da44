// How a command that writes a model prints its report.
#pragma once

#include <fmt/format.h>

#include <string>
#include <type_traits>

#include "base/log.h"
#include "base/report_json.h"
#include "base/text.h"
#include "command.h"

namespace ferry::cli {

template <typename Report>
using ReportWriter = std::type_identity_t<std::string (*)(const Report&)>;

/// Warnings go to stderr. A result that was declined, and so not written, is a failure.
/// `output` is the file that was written, for a report that does not name it.
template <typename Report>
Status print_report(const Report& report, bool as_json, ReportWriter<Report> to_text,
                    const std::string& output = {}) {
  for (const std::string& warning : report.warnings) log::warning(warning);
  fmt::print("{}", as_json ? json_text(report) + "\n" : to_text(report));
  if constexpr (requires { report.is_written; }) {
    if (!report.is_written) return Status::failed;
  }
  if (!as_json && !output.empty()) fmt::print("wrote       {}\n", printable(output));
  return Status::done;
}

}  // namespace ferry::cli
