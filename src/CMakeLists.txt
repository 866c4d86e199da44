# ferry::runtime is what a user's program links. Each folder adds its own sources.
add_library(ferry_runtime)
add_library(ferry::runtime ALIAS ferry_runtime)
set_target_properties(ferry_runtime PROPERTIES EXPORT_NAME runtime)
target_include_directories(ferry_runtime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# A program gets C++20 unless it asks for 17.
target_compile_features(ferry_runtime INTERFACE
  $<IF:$<STREQUAL:$<TARGET_PROPERTY:CXX_STANDARD>,17>,cxx_std_17,cxx_std_20>)
if(NOT WIN32)
  # Beside ONNX Runtime the command shares the library's C++. Otherwise only the C interface shows,
  # so that the linker drops all that it does not need.
  set(shared $<IF:$<BOOL:${FERRY_RUNTIME_ONLY}>,bundle.map,ferry.map>)
  set(exports ${PROJECT_SOURCE_DIR}/cmake/$<IF:$<BOOL:${FERRY_ONNXRUNTIME}>,${shared},c_api.map>)
  target_link_options(ferry_runtime PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined
                      $<$<BOOL:${FERRY_RUNTIME_ONLY}>:LINKER:--gc-sections>)
  # conda's linker does not follow a library's run path to find the libraries that it needs.
  foreach(prefix IN LISTS CMAKE_PREFIX_PATH)
    target_link_options(ferry_runtime INTERFACE $<BUILD_INTERFACE:LINKER:-rpath-link,${prefix}/lib>)
  endforeach()
  target_link_options(ferry_runtime INTERFACE
    $<INSTALL_INTERFACE:LINKER:-rpath-link,$<INSTALL_PREFIX>/lib/ferry>)
endif()

# What our own code sees beyond the public headers.
add_library(ferry_internal INTERFACE)
target_include_directories(ferry_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(ferry_internal INTERFACE FERRY_VERSION="${PROJECT_VERSION}")
# A small build does without fmt's shared library.
target_link_libraries(ferry_internal INTERFACE
  ferry_json $<IF:$<BOOL:${FERRY_SMALL}>,ferry_fmt,fmt::fmt>)
target_link_libraries(ferry_runtime PRIVATE ferry_internal Threads::Threads ${CMAKE_DL_LIBS})
ferry_precompile(ferry_runtime <filesystem> <fmt/format.h> <fmt/ranges.h>)

# What both the runtime and the plugin are made of. The plugin needs no shared library, not even
# fmt's.
add_library(ferry_core OBJECT)
target_include_directories(ferry_core PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ferry_core PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ferry_core PRIVATE ferry_fmt)
target_compile_options(ferry_core PRIVATE $<$<BOOL:${FERRY_SMALL}>:-Os>)
ferry_precompile(ferry_core <fmt/format.h>)
target_link_libraries(ferry_runtime PRIVATE ferry_core)

# ferry::tools makes, changes, times and serves models. It may use Python, which a deployed program
# never needs. On a board it is only what the command adds, and is linked into that.
if(FERRY_COMMAND)
  include(Tools.cmake)
endif()

add_subdirectory(base)
add_subdirectory(os)
add_subdirectory(formats)
add_subdirectory(image)
add_subdirectory(text)
add_subdirectory(ir)
add_subdirectory(cpu)
add_subdirectory(model_file)
add_subdirectory(tasks)
add_subdirectory(backends)
add_subdirectory(model)
add_subdirectory(c_api)

if(NOT FERRY_COMMAND)
  return()
endif()

add_subdirectory(bench)
add_subdirectory(self_test)
add_subdirectory(serve)
if(FERRY_ONNXRUNTIME)
  add_subdirectory(doctor)
endif()

if(FERRY_RUNTIME_ONLY)
  return()
endif()

add_subdirectory(bridge)
add_subdirectory(analysis)
add_subdirectory(data)
add_subdirectory(compare)
add_subdirectory(accuracy)
add_subdirectory(passes)
add_subdirectory(steps)
add_subdirectory(inspect)
add_subdirectory(targets/ncnn)
add_subdirectory(targets/rknn)
add_subdirectory(targets/convert)
add_subdirectory(targets/bundle)
add_subdirectory(verify)
add_subdirectory(page)
add_subdirectory(evaluate)
add_subdirectory(deploy)

# Instrumented, the tools take far longer to compile with optimization, and gain little.
if(FERRY_SANITIZE)
  target_compile_options(ferry_tools PRIVATE -O0)
endif()
