target_sources(ferry_runtime PRIVATE backend.cpp input_history.cpp native/native_backend.cpp
               rknn/rknn_backend.cpp)
target_link_libraries(ferry_runtime PRIVATE ferry_engine)
ferry_shrink(*.cpp native/*.cpp rknn/*.cpp)

if(FERRY_ONNXRUNTIME)
  add_subdirectory(ort)
elseif(FERRY_COMMAND)
  target_sources(ferry_tools PRIVATE ort/absent.cpp)
endif()
