target_sources(ferry_tools PRIVATE
  builder.cpp
  dim.cpp
  graph.cpp
  invariants.cpp
  onnx/convert.cpp
  onnx/decode.cpp
  onnx/downgrade.cpp
  onnx/encode.cpp
  onnx/io.cpp
  onnx/message.cpp
  onnx/names.cpp
  onnx/order.cpp
  onnx/schemas.cpp
  onnx/tensor_reader.cpp
  ort_model.cpp
  polynomial.cpp
  rewriter.cpp
  run.cpp
  shapes/declare.cpp
  shapes/elementwise.cpp
  shapes/indexing.cpp
  shapes/infer.cpp
  shapes/layers.cpp
  shapes/reshaping.cpp
  tensors.cpp
)
target_link_libraries(ferry_tools PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf ort_headers)
