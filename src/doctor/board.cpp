#include "doctor/board.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string_view>

#include "os/cpus.h"
#include "os/system.h"

namespace ferry::doctor {
namespace {

struct KnownNpu {
  std::string_view name;
  std::string_view signs;  ///< Chips as the device tree names them, and the drivers' devices.
  std::string_view provider;
  std::string_view needs;
};

constexpr auto known_npus = std::to_array<KnownNpu>({
    {"Rockchip RK1808 NPU", "rockchip,rk1808", "rknpu", "an ONNX Runtime built with --use_rknpu"},
    {"Rockchip RKNN NPU",
     "rockchip,rk3588 rockchip,rk3588s rockchip,rk3576 rockchip,rk3568 rockchip,rk3566 "
     "rockchip,rk3562",
     "rknn", "a file from `ferry convert --to rknn`, and Rockchip's librknnrt.so"},
    {"VeriSilicon NPU", "fsl,imx8mp amlogic,a311d amlogic,s905d3", "vsinpu",
     "an ONNX Runtime built with --use_vsinpu"},
    {"Qualcomm Hexagon NPU", "qcom,qcs6490 qcom,qcm6490 fastrpc-cdsp fastrpc-cdsp-secure", "qnn",
     "an ONNX Runtime built with --use_qnn"},
    {"Huawei Ascend NPU", "davinci0", "cann", "an ONNX Runtime built with --use_cann"},
    {"Jetson GPU, and DLA where fitted", "nvidia,tegra194 nvidia,tegra234", "tensorrt",
     "an ONNX Runtime built for its JetPack with --use_tensorrt"},
    {"Hailo NPU", "hailo0", "", "Hailo's own compiler and runtime"},
    {"Coral Edge TPU", "apex_0", "", "a TensorFlow Lite model"},
    {"Arm Ethos-U NPU", "ethosu0", "", "a TensorFlow Lite model"},
});

/// A property of the device tree is a list of strings, each ended by a zero byte.
std::vector<std::string> device_tree(const char* property) {
  std::vector<std::string> values;
  for (const std::string& line : read_lines(system_path("/proc/device-tree") / property)) {
    std::istringstream stream(line);
    for (std::string value; std::getline(stream, value, '\0');) values.push_back(value);
  }
  return values;
}

std::string core_name(long maker, long part) {
  constexpr long arm = 0x41;
  static const std::map<long, std::string> names = {
      {0xd03, "Cortex-A53"},   {0xd04, "Cortex-A35"},  {0xd05, "Cortex-A55"},
      {0xd07, "Cortex-A57"},   {0xd08, "Cortex-A72"},  {0xd09, "Cortex-A73"},
      {0xd0a, "Cortex-A75"},   {0xd0b, "Cortex-A76"},  {0xd0c, "Neoverse N1"},
      {0xd0d, "Cortex-A77"},   {0xd40, "Neoverse V1"}, {0xd41, "Cortex-A78"},
      {0xd42, "Cortex-A78AE"}, {0xd44, "Cortex-X1"},   {0xd46, "Cortex-A510"},
      {0xd47, "Cortex-A710"},  {0xd49, "Neoverse N2"}, {0xd4f, "Neoverse V2"},
      {0xd80, "Cortex-A520"},  {0xd81, "Cortex-A720"}};
  const auto found = names.find(part);
  if (maker == arm && found != names.end()) return found->second;
  return fmt::format("part {:#05x} of maker {:#04x}", part, maker);
}

std::vector<Board::Cores> count_cores() {
  std::vector<Board::Cores> kinds;
  long maker = 0;
  for (const std::string& line : read_lines(system_path("/proc/cpuinfo"))) {
    const long number = std::strtol(line.c_str() + (line.find(':') + 1), nullptr, 16);
    if (line.starts_with("CPU implementer")) maker = number;
    if (!line.starts_with("CPU part")) continue;
    const std::string name = core_name(maker, number);
    auto kind = std::ranges::find(kinds, name, &Board::Cores::name);
    if (kind == kinds.end()) kind = kinds.insert(kind, {name});
    ++kind->count;
  }
  return kinds;
}

bool is_present(const KnownNpu& npu, const std::vector<std::string>& chips) {
  std::istringstream signs{std::string(npu.signs)};
  for (std::string sign; signs >> sign;) {
    if (std::ranges::count(chips, sign) > 0 || is_there(system_path("/dev") / sign)) {
      return true;
    }
  }
  return false;
}

}  // namespace

Board examine_board() {
  if (is_windows()) return {.default_threads = default_threads()};
  Board board{.cores = count_cores(), .default_threads = default_threads()};
  if (const auto names = device_tree("model"); !names.empty()) board.name = names.front();
  const std::vector<std::string> chips = device_tree("compatible");
  for (const KnownNpu& npu : known_npus) {
    if (!is_present(npu, chips)) continue;
    board.npus.push_back(
        {std::string(npu.name), std::string(npu.provider), std::string(npu.needs)});
  }
  return board;
}

}  // namespace ferry::doctor
