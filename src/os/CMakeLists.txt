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
  process.cpp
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
             mapped_file.cpp output.cpp process.cpp progress.cpp service.cpp shared_library.cpp
             socket.cpp swap.cpp system.cpp temporary_folder.cpp usage.cpp)
