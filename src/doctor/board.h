// An ARM board's name, its kinds of core, and its NPU.
#pragma once

#include <string>
#include <vector>

namespace ferry::doctor {

struct Board {
  struct Cores {
    std::string name;  ///< "Cortex-A76"
    int count = 0;
  };

  struct Npu {
    std::string name;
    std::string provider;  ///< As `--provider` takes it. Empty if ONNX Runtime has none for it.
    std::string needs;
  };

  std::string name;  ///< From the device tree. Empty on a machine that has none.
  std::vector<Cores> cores;
  int default_threads = 0;
  std::vector<Npu> npus;
};

Board examine_board();

}  // namespace ferry::doctor
