target_sources(ferry_core PRIVATE cpu_info.cpp)
if(FERRY_X86)
  find_package(CpuFeatures 0.9 REQUIRED)
  target_link_libraries(ferry_core PUBLIC CpuFeatures::cpu_features)
endif()

target_sources(ferry_runtime PRIVATE
  cgroup.cpp
  cpus.cpp
  elf.cpp
  file.cpp
  interrupt.cpp
  lines.cpp
  mapped_file.cpp
  output.cpp
  service.cpp
  swap.cpp
  temporary_folder.cpp
)
set(for_onnxruntime crash.cpp shared_library.cpp system.cpp)
if(FERRY_ONNXRUNTIME)
  target_sources(ferry_runtime PRIVATE ${for_onnxruntime})
else()
  ferry_add_to_tools(${for_onnxruntime})
endif()
ferry_add_to_tools(counters.cpp isolate.cpp process.cpp progress.cpp socket.cpp usage.cpp)
ferry_shrink(cgroup.cpp counters.cpp cpus.cpp crash.cpp elf.cpp file.cpp interrupt.cpp isolate.cpp
             lines.cpp mapped_file.cpp output.cpp process.cpp progress.cpp service.cpp shared_library.cpp
             socket.cpp swap.cpp system.cpp temporary_folder.cpp usage.cpp)
