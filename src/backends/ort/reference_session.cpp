#include "backends/ort/reference_session.h"

#include <cstring>

#include "backends/ort/ort_types.h"
#include "backends/ort/ort_values.h"
#include "backends/ort/session.h"
#include "base/error.h"
#include "base/tensor.h"
#include "os/crash.h"

namespace ferry {
namespace {

using OwnedValue = OrtPointer<OrtValue>;

/// Here nothing that ONNX Runtime refuses is the user's mistake.
void as_failure(const auto& call) {
  try {
    call();
  } catch (const Error& error) {
    rethrow_if_ours(error);
    fail("{}", error.what());
  }
}

void expect_success(OrtStatus* status) {
  as_failure([&] { check(status); });
}

OwnedValue lend(const Tensor& tensor) {
  static const OrtMemoryInfo* const memory = [] {
    OrtMemoryInfo* made = nullptr;
    expect_success(ort().CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &made));
    return made;
  }();
  OwnedValue value(nullptr, ort().ReleaseValue);
  as_failure([&] { value = wrap(ort_library(), tensor, memory); });
  return value;
}

Tensor copy_strings(const OrtValue& value, std::size_t count) {
  std::string all;
  for (std::size_t i = 0; i < count; ++i) {
    std::size_t length = 0;
    expect_success(ort().GetStringTensorElementLength(&value, i, &length));
    all.resize(all.size() + length + 1);
    expect_success(ort().GetStringTensorElement(&value, length, i, &all[all.size() - length - 1]));
  }
  Tensor bytes(ElementType::uint8, {std::ssize(all)});
  std::memcpy(bytes.data(), all.data(), all.size());
  return bytes;
}

/// A copy, since an output may be an input or a weight that the caller is about to let go.
Tensor copy_tensor(OrtValue& value, bool only_numeric) {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  expect_success(ort().GetTensorTypeAndShape(&value, &info));
  const OrtPointer<OrtTensorTypeAndShapeInfo> owner(info, ort().ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType onnx_type{};
  std::size_t rank = 0;
  expect_success(ort().GetTensorElementType(info, &onnx_type));
  expect_success(ort().GetDimensionsCount(info, &rank));
  Shape shape(rank);
  expect_success(ort().GetDimensions(info, shape.data(), rank));
  const auto type = element_type_from_onnx(from_ort_type(onnx_type));
  if (!type && only_numeric) fail("the result is not numeric");
  if (!type) return copy_strings(value, byte_size_of(ElementType::uint8, shape));

  Tensor tensor(*type, std::move(shape));
  void* data = nullptr;
  expect_success(ort().GetTensorMutableData(&value, &data));
  if (tensor.size() > 0) std::memcpy(tensor.data(), data, tensor.byte_size());
  return tensor;
}

Tensor copy_output(OrtValue* value, bool only_numeric) {
  int has_value = 0;
  ONNXType kind = ONNX_TYPE_UNKNOWN;
  if (value) expect_success(ort().HasValue(value, &has_value));
  if (has_value) expect_success(ort().GetValueType(value, &kind));
  if (kind == ONNX_TYPE_TENSOR) return copy_tensor(*value, only_numeric);
  if (only_numeric) fail("the result is not a tensor");
  if (kind != ONNX_TYPE_SEQUENCE) return {};

  OrtAllocator* allocator = nullptr;
  std::size_t count = 0;
  expect_success(ort().GetAllocatorWithDefaultOptions(&allocator));
  expect_success(ort().GetValueCount(value, &count));
  std::string bytes;
  ElementType type = ElementType::float32;
  for (std::size_t i = 0; i < count; ++i) {
    OrtValue* element = nullptr;
    expect_success(ort().GetValue(value, static_cast<int>(i), allocator, &element));
    const Tensor part = copy_output(OwnedValue(element, ort().ReleaseValue).get(), false);
    type = part.type();
    if (part.size() > 0) bytes.append(static_cast<const char*>(part.data()), part.byte_size());
  }
  Tensor joined(type, {std::ssize(bytes) * 8 / bits_per_element(type)});
  std::memcpy(joined.data(), bytes.data(), bytes.size());
  return joined;
}

}  // namespace

ReferenceSession::ReferenceSession(const std::string& encoded, int threads) {
  const OrtLibrary& ort = ort_library();
  const auto settings = new_session_options(ort, {}, Options::Optimization::none);
  check(ort->SetIntraOpNumThreads(settings.get(), threads));
  check(ort->DisableCpuMemArena(settings.get()));
  check(ort->DisableMemPattern(settings.get()));
  set_config(ort, settings.get(), "session.intra_op.allow_spinning", "0");
  set_config(ort, settings.get(), "session.disable_prepacking", "1");
  as_failure([&] { session_ = open_session(ort, *settings, as_bytes(encoded)); });
}

std::vector<Tensor> ReferenceSession::run(const Tensors& inputs,
                                          const std::vector<std::string>& outputs,
                                          bool only_numeric) const {
  std::vector<OwnedValue> owners;
  std::vector<const char*> input_names, output_names;
  std::vector<const OrtValue*> feeds;
  for (const auto& [name, tensor] : inputs) {
    input_names.push_back(name.c_str());
    feeds.push_back(owners.emplace_back(lend(tensor)).get());
  }
  output_names.reserve(outputs.size());
  for (const std::string& name : outputs) output_names.push_back(name.c_str());
  std::vector<OrtValue*> results(outputs.size());
  const ModelCall call;
  OrtStatus* status = ort().Run(session_.get(), nullptr, input_names.data(), feeds.data(),
                                feeds.size(), output_names.data(), outputs.size(), results.data());
  for (OrtValue* result : results) owners.emplace_back(result, ort().ReleaseValue);
  expect_success(status);
  std::vector<Tensor> tensors;
  for (std::size_t i = feeds.size(); i < owners.size(); ++i) {
    tensors.push_back(copy_output(owners[i].get(), only_numeric));
    owners[i].reset();
  }
  return tensors;
}

}  // namespace ferry
