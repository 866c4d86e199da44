#include "backends/ort/ort_values.h"

#include "backends/ort/ort_types.h"

namespace ferry {

OrtPointer<OrtValue> wrap(const OrtLibrary& ort, const Tensor& tensor,
                          const OrtMemoryInfo* memory) {
  OrtValue* value = nullptr;
  ort.check(ort->CreateTensorWithDataAsOrtValue(
      memory, const_cast<void*>(tensor.data()), tensor.byte_size(), tensor.shape().data(),
      tensor.shape().size(), to_ort_type(tensor.type()), &value));
  return {value, ort->ReleaseValue};
}

Tensor adopt(const OrtLibrary& ort, OrtPointer<OrtValue> value) {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  ort.check(ort->GetTensorTypeAndShape(value.get(), &info));
  const OrtPointer<OrtTensorTypeAndShapeInfo> owner(info, ort->ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType type{};
  ort.check(ort->GetTensorElementType(info, &type));
  std::size_t rank = 0;
  ort.check(ort->GetDimensionsCount(info, &rank));
  Shape shape(rank);
  ort.check(ort->GetDimensions(info, shape.data(), rank));
  void* data = nullptr;
  ort.check(ort->GetTensorMutableData(value.get(), &data));
  return Tensor::view(static_cast<ElementType>(from_ort_type(type)), std::move(shape), data,
                      std::move(value));
}

}  // namespace ferry
