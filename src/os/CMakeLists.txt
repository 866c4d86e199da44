# What both systems share is here. Each of the rest is in posix/ and in windows/.
function(of_this_system list)
  list(TRANSFORM ARGN PREPEND ${FERRY_SYSTEM}/)
  set(${list} ${${list}} ${ARGN} PARENT_SCOPE)
endfunction()

set(core cpu_info.cpp)
of_this_system(core detect_cpu.cpp open_file.cpp platform.cpp)

set(runtime binary.cpp elf.cpp file.cpp lines.cpp output.cpp pe.cpp swap.cpp temporary_folder.cpp)
of_this_system(runtime cpus.cpp interrupt.cpp mapped_file.cpp paths.cpp service.cpp
               shared_library.cpp)

set(for_onnxruntime system.cpp)
of_this_system(for_onnxruntime crash.cpp system.cpp)

set(tools channel.cpp progress.cpp socket.cpp)
of_this_system(tools counters.cpp isolate.cpp process.cpp terminal.cpp usage.cpp)

if(WIN32)
  of_this_system(core processors.cpp thread_storage.cpp win32.cpp)
  target_link_libraries(ferry_core PUBLIC
    -Wl,--wrap=__mingwthr_key_dtor,--undefined=__wrap___mingwthr_key_dtor)
  of_this_system(runtime folders.cpp remove_folder.cpp wildcards.cpp)
  target_link_libraries(ferry_runtime PRIVATE setupapi ws2_32 -Wl,--undefined=_wopendir)
else()
  of_this_system(runtime cgroup.cpp)
  if(FERRY_X86)
    find_package(CpuFeatures 0.9 REQUIRED)
    target_link_libraries(ferry_core PUBLIC CpuFeatures::cpu_features)
  endif()
endif()

if(FERRY_ONNXRUNTIME)
  list(APPEND runtime ${for_onnxruntime})
else()
  list(APPEND tools ${for_onnxruntime})
endif()
target_sources(ferry_core PRIVATE ${core})
target_sources(ferry_runtime PRIVATE ${runtime})
ferry_add_to_tools(${tools})
ferry_shrink(${runtime} ${tools})
set_source_files_properties(socket.cpp TARGET_DIRECTORY ferry_runtime PROPERTIES
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/${FERRY_SYSTEM})
