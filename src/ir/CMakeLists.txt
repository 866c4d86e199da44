target_sources(ferry_core PRIVATE
  builder.cpp
  dim.cpp
  facts.cpp
  graph.cpp
  patterns/arithmetic.cpp
  patterns/attention.cpp
  patterns/gelu.cpp
  patterns/norm.cpp
  polynomial.cpp
  rewriter.cpp
  tensors.cpp
)

target_sources(ferry_runtime PRIVATE
  invariants.cpp
  onnx/decode.cpp
  onnx/encode.cpp
  onnx/message.cpp
  onnx/names.cpp
  onnx/order.cpp
  onnx/read.cpp
  onnx/tensor_reader.cpp
  onnx/write.cpp
  onnx/wrong_file.cpp
  ort_format/reader.cpp
)
if(FERRY_RUNTIME_ONLY)
  ferry_shrink(invariants.cpp onnx/*.cpp ort_format/*.cpp)
endif()
