target_sources(ferry_core PRIVATE cpu_info.cpp)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  find_package(CpuFeatures 0.9 REQUIRED)
  target_link_libraries(ferry_core PUBLIC CpuFeatures::cpu_features)
endif()

target_sources(ferry_runtime PRIVATE
  cgroup.cpp
  counters.cpp
  cpus.cpp
  crash.cpp
  elf.cpp
  file.cpp
  interrupt.cpp
  isolate.cpp
  mapped_file.cpp
  output.cpp
  progress.cpp
  service.cpp
  shared_library.cpp
  socket.cpp
  swap.cpp
  system.cpp
  temporary_folder.cpp
  usage.cpp
)
ferry_shrink(cgroup.cpp counters.cpp cpus.cpp crash.cpp elf.cpp file.cpp interrupt.cpp isolate.cpp
             mapped_file.cpp output.cpp progress.cpp service.cpp shared_library.cpp
             socket.cpp swap.cpp system.cpp temporary_folder.cpp usage.cpp)

target_sources(ferry_tools PRIVATE process.cpp)
ferry_shrink(TARGET ferry_tools process.cpp)
