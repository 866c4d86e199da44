#include "targets/rknn/toolkit.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/log.h"
#include "bridge/interpreter.h"
#include "formats/npy.h"
#include "ir/onnx/io.h"
#include "os/platform.h"

namespace ferry::rknn {
namespace {

namespace fs = std::filesystem;

/// The toolkit's pins clash with those of ferry's own Python.
std::string toolkit_python() {
  const std::string chosen = variable("FERRY_RKNN_PYTHON");
  return chosen.empty() ? python_interpreter() : chosen;
}

}  // namespace

Toolkit::Toolkit(const std::string& soc)
    : child_({toolkit_python(), (python_package() / "_rknn_child.py").string(),
              folder_.path().string(), soc, log::is_verbose() ? "verbose" : "quiet"}) {
  await_reply();
}

fs::path Toolkit::build(const ir::Module& model,
                        std::span<const verification::Sample> calibration) {
  header_ = header_of(model, "");
  ir::write_onnx(model, folder_.path() / "model.onnx");
  std::string list;
  for (std::size_t sample = 0; sample < calibration.size(); ++sample) {
    const Tensors inputs = calibration[sample].inputs();
    for (std::size_t i = 0; i < header_.inputs.size(); ++i) {
      const std::string name = fmt::format("sample-{}-{}.npy", sample, i);
      write_npy(folder_.path() / name, inputs.at(header_.inputs[i].name));
      list += name + (i + 1 < header_.inputs.size() ? ' ' : '\n');
    }
  }
  write_file(folder_.path() / "samples.txt", {as_bytes(list)});
  child_.channel().write_line("build");
  await_reply();
  return folder_.path() / "model.rknn";
}

Tensors Toolkit::simulate(const Tensors& inputs) {
  Tensors numbered;
  for (const TensorInfo& input : header_.inputs)
    numbered.emplace(std::to_string(numbered.size()), inputs.at(input.name));
  write_npz(folder_.path() / "inputs.npz", numbered);
  child_.channel().write_line("simulate");
  await_reply();
  const Tensors results = read_npz(folder_.path() / "outputs.npz");
  Tensors outputs;
  for (const TensorInfo& output : header_.outputs)
    outputs.emplace(output.name, results.at(fmt::format("arr_{}", outputs.size())));
  return outputs;
}

void Toolkit::await_reply() {
  const std::optional<std::string> line = child_.channel().read_line();
  if (!line) fail("Rockchip's toolkit {}; -v shows how far it gets", describe(child_.wait()));
  const auto reply = nlohmann::json::parse(*line);
  if (reply.contains("refusal")) throw Error(reply.at("refusal"));
  if (reply.contains("failure")) throw Error(reply.at("failure"), Error::Kind::failed);
}

}  // namespace ferry::rknn
