// Which nodes ONNX Runtime has given to a provider, and which it has left to the CPU.
#pragma once

#include <string>
#include <vector>

#include "backends/ort/ort.h"
#include "backends/ort/providers.h"
#include "model_file/header.h"
#include "os/file.h"

namespace ferry {

constexpr std::string_view ort_cpu_provider = "CPUExecutionProvider";

/// Make it before the session, on the thread that opens that.
class PlacementRecorder {
 public:
  /// An ORT before 1.24 says it only in its verbose log, which is then printed if `prints_log`.
  PlacementRecorder(const OrtLibrary& ort, OrtSessionOptions* settings, bool prints_log = false);

  /// Empty if ORT does not say, as for a .ort file. Where an older one gives only a count, they are
  /// the header's operators, without names.
  std::vector<PlacedNode> nodes(OrtSession* session, const ModelHeader& header) const;

 private:
  const OrtLibrary& ort_;
  OrtLog log_;
};

/// The nodes on the CPU, as "Op" or "Op (name)", except shape arithmetic, which ORT keeps there on
/// purpose and which costs no copy.
std::vector<std::string> left_to_cpu(const std::vector<PlacedNode>& nodes, const ir::Module& model);

}  // namespace ferry
