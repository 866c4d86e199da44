target_sources(ferry_runtime PRIVATE
  byte_size.cpp
  cgroup.cpp
  counters.cpp
  cpus.cpp
  crash.cpp
  elements.cpp
  elf.cpp
  file.cpp
  interrupt.cpp
  isolate.cpp
  log.cpp
  lookalike.cpp
  mapped_file.cpp
  npy.cpp
  output.cpp
  packing.cpp
  process.cpp
  progress.cpp
  service.cpp
  shared_library.cpp
  socket.cpp
  swap.cpp
  system.cpp
  temporary_folder.cpp
  tensor.cpp
  text.cpp
  unicode.cpp
  usage.cpp
  zip.cpp
)
ferry_shrink(byte_size.cpp cgroup.cpp counters.cpp cpus.cpp crash.cpp elf.cpp file.cpp interrupt.cpp
             isolate.cpp log.cpp lookalike.cpp mapped_file.cpp npy.cpp output.cpp process.cpp
             progress.cpp service.cpp shared_library.cpp socket.cpp swap.cpp system.cpp
             temporary_folder.cpp usage.cpp zip.cpp)

find_package(ZLIB REQUIRED)
target_link_libraries(ferry_runtime PRIVATE ZLIB::ZLIB)
