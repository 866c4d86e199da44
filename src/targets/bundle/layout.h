// Where a target's bundle keeps its programs.
#pragma once

#include <string>

namespace ferry::bundling {

struct Layout {
  static Layout of(const std::string& target) {
    if (target == "windows") {
      return {true,
              "x86_64",
              "bin/ferry.exe",
              "bin/ferry.dll",
              "bin/ferry_cpu.dll",
              "bin/ferry.libs/onnxruntime.dll"};
    }
    return {false,
            target,
            "bin/ferry",
            "lib/libferry_runtime.so",
            "lib/libferry_cpu.so",
            "lib/ferry/libonnxruntime.so"};
  }

  bool is_for_windows;
  std::string architecture;
  std::string command, runtime, plugin, onnxruntime;
};

}  // namespace ferry::bundling
