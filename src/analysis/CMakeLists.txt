target_sources(ferry_tools PRIVATE
  fused_operators.cpp
  onnx/convert.cpp
  onnx/downgrade.cpp
  onnx/schemas.cpp
  read.cpp
  run.cpp
  shapes/declare.cpp
  shapes/elementwise.cpp
  shapes/indexing.cpp
  shapes/infer.cpp
  shapes/layers.cpp
  shapes/reshaping.cpp
)
target_link_libraries(ferry_tools PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
