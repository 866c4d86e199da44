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
if(WIN32)
  # Its flags stay off the other sources, which the runtimes compile too.
  target_link_libraries(ferry_tools PRIVATE $<LINK_ONLY:ONNX::onnx>)
  set_source_files_properties(onnx/convert.cpp onnx/downgrade.cpp onnx/schemas.cpp
    TARGET_DIRECTORY ferry_tools PROPERTIES SKIP_PRECOMPILE_HEADERS ON
    COMPILE_DEFINITIONS $<TARGET_PROPERTY:ONNX::onnx,INTERFACE_COMPILE_DEFINITIONS>)
else()
  target_link_libraries(ferry_tools PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
endif()
