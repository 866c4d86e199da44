# ferry::runtime is what a user's program links. Each folder adds its own sources.
add_library(ferry_runtime SHARED)
add_library(ferry::runtime ALIAS ferry_runtime)
set_target_properties(ferry_runtime PROPERTIES EXPORT_NAME runtime)
target_include_directories(ferry_runtime PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(ferry_runtime PUBLIC cxx_std_20)
target_link_options(ferry_runtime PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/ferry.map LINKER:--no-undefined)
# conda's linker does not follow a library's run path to find the libraries that it needs.
foreach(prefix IN LISTS CMAKE_PREFIX_PATH)
  target_link_options(ferry_runtime INTERFACE $<BUILD_INTERFACE:LINKER:-rpath-link,${prefix}/lib>)
endforeach()
target_link_options(ferry_runtime INTERFACE
  $<INSTALL_INTERFACE:LINKER:-rpath-link,$<INSTALL_PREFIX>/lib/ferry>)

# What our own code sees beyond the public headers.
add_library(ferry_internal INTERFACE)
target_include_directories(ferry_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(ferry_internal INTERFACE FERRY_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferry_internal INTERFACE fmt::fmt nlohmann_json::nlohmann_json)
target_link_libraries(ferry_runtime PRIVATE ferry_internal Threads::Threads ${CMAKE_DL_LIBS})
ferry_precompile(ferry_runtime <filesystem> <fmt/format.h> <fmt/ranges.h>)

# What both the runtime and the plugin are made of. The plugin links no library, so here fmt is
# only headers.
add_library(ferry_core OBJECT)
target_include_directories(ferry_core PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(ferry_core PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(ferry_core PRIVATE fmt::fmt-header-only)
# Without locales its types have another layout, so they get a namespace of their own.
target_compile_definitions(ferry_core PRIVATE FMT_USE_LOCALE=0
  "FMT_BEGIN_NAMESPACE=namespace fmt { inline namespace no_locale {" "FMT_END_NAMESPACE=}}")
target_compile_options(ferry_core PRIVATE $<$<BOOL:${FERRY_RUNTIME_ONLY}>:-Os>)
ferry_precompile(ferry_core <fmt/format.h>)
target_link_libraries(ferry_runtime PRIVATE ferry_core)

# ferry::tools makes, changes, times and serves models. It may use Python, which a deployed program
# never needs. On a board it is only what the command adds, and is linked into that.
if(FERRY_RUNTIME_ONLY)
  add_library(ferry_tools STATIC)
else()
  add_library(ferry_tools SHARED)
  # Protobuf asks for all of Abseil, of which a third is never used.
  target_link_options(ferry_tools PRIVATE LINKER:--as-needed
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/ferry.map LINKER:--no-undefined)
endif()
add_library(ferry::tools ALIAS ferry_tools)
set_target_properties(ferry_tools PROPERTIES EXPORT_NAME tools)
target_link_libraries(ferry_tools PUBLIC ferry::runtime PRIVATE ferry_internal Threads::Threads)
ferry_precompile(ferry_tools <filesystem> <fmt/format.h> <fmt/ranges.h>)

add_subdirectory(base)
add_subdirectory(os)
add_subdirectory(formats)
add_subdirectory(image)
add_subdirectory(ir)
add_subdirectory(cpu)
add_subdirectory(model_file)
add_subdirectory(tasks)
add_subdirectory(backends/native)
add_subdirectory(backends/ort)
add_subdirectory(model)
add_subdirectory(bench)
add_subdirectory(self_test)
add_subdirectory(doctor)
add_subdirectory(serve)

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
add_subdirectory(targets/bundle)
add_subdirectory(verify)
add_subdirectory(deploy)

# Instrumented, the tools take far longer to compile with optimization, and gain little.
if(FERRY_SANITIZE)
  target_compile_options(ferry_tools PRIVATE -O0)
endif()
