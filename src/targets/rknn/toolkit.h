// Rockchip's rknn-toolkit2, in a child Python. The other end is python/ferry/_rknn_child.py.
#pragma once

#include <span>

#include "data/data.h"
#include "ir/graph.h"
#include "os/process.h"
#include "os/temporary_folder.h"

namespace ferry::rknn {

class Toolkit {
 public:
  /// Refuses if the toolkit is not installed, or does not know the chip.
  explicit Toolkit(const std::string& soc);

  /// Once. It is int8 if there are samples to calibrate on. Gives the file that it has written.
  std::filesystem::path build(const ir::Module& model,
                              std::span<const verification::Sample> calibration);

  /// Runs what was built.
  Tensors simulate(const Tensors& inputs);

 private:
  void await_reply();

  TemporaryFolder folder_;
  ChildProcess child_;
  ModelHeader header_;
};

}  // namespace ferry::rknn
