// Loads a model, runs it once on zeros, and ends: first_answer MODEL THREADS SIZE...
// With ORT_LIBRARY defined it uses that ONNX Runtime, and nothing of ferry's.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#ifdef ORT_LIBRARY
#include <dlfcn.h>
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

void answer(const char* path, int threads, const std::vector<std::int64_t>& shape) {
  void* entry = dlsym(dlopen(ORT_LIBRARY, RTLD_NOW), "OrtGetApiBase");
  Ort::InitApi(reinterpret_cast<decltype(&OrtGetApiBase)>(entry)()->GetApi(ORT_API_VERSION));
  const Ort::Env environment;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads);
  Ort::Session session(environment, path, options);
  Ort::IoBinding binding(session);
  const Ort::AllocatorWithDefaultOptions allocator;
  for (std::size_t i = 0; i < session.GetInputCount(); ++i) {
    const auto type = session.GetInputTypeInfo(i).GetTensorTypeAndShapeInfo().GetElementType();
    Ort::Value input = Ort::Value::CreateTensor(allocator, shape.data(), shape.size(), type);
    std::memset(input.GetTensorMutableRawData(), 0, input.GetTensorSizeInBytes());
    binding.BindInput(session.GetInputNames()[i].c_str(), input);
  }
  for (const std::string& name : session.GetOutputNames())
    binding.BindOutput(name.c_str(), allocator.GetInfo());
  session.Run(Ort::RunOptions(), binding);
  std::_Exit(0);
}
#else
#include <ferry/model.h>

static void answer(const char* path, int threads, const ferry::Shape& shape) {
  const ferry::Model model(path, {.threads = threads});
  ferry::Tensors inputs;
  for (const ferry::TensorInfo& info : model.inputs()) {
    ferry::Tensor& input = inputs[info.name] = ferry::Tensor(info.type, shape);
    std::memset(input.data(), 0, input.byte_size());
  }
  model.run(inputs);
  std::_Exit(0);
}
#endif

int main(int argc, char** argv) {
  std::vector<std::int64_t> shape;
  for (int i = 3; i < argc; ++i) shape.push_back(std::stoll(argv[i]));
  answer(argv[1], std::stoi(argv[2]), shape);
}
