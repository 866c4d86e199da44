set(sources factory.cpp graph_reader.cpp kernel_host.cpp options.cpp provider.cpp)

# A bundle has no room for the engine twice. Its runtime has the plugin's entry points, and the
# loader finds them through a library that has nothing of its own.
if(FERRY_RUNTIME_ONLY AND NOT WIN32)
  target_sources(ferry_runtime PRIVATE ${sources})
  ferry_shrink(${sources})
  file(CONFIGURE OUTPUT nothing.cpp CONTENT "")
  add_library(ferry_cpu MODULE ${CMAKE_CURRENT_BINARY_DIR}/nothing.cpp)
  target_link_libraries(ferry_cpu PRIVATE ferry_runtime)
  target_link_options(ferry_cpu PRIVATE LINKER:--no-as-needed)
  return()
endif()

add_library(ferry_cpu MODULE ${sources})
target_link_libraries(ferry_cpu PRIVATE ferry_engine ferry_fmt ferry_json ferry_ort)
target_compile_definitions(ferry_cpu PRIVATE FERRY_VERSION="${PROJECT_VERSION}")
if(WIN32)
  target_sources(ferry_cpu PRIVATE exports.def)
else()
  target_link_options(ferry_cpu PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined)
endif()
# It must load into any process, whichever libstdc++ that has. The sanitizers need the shared one.
if(NOT FERRY_SANITIZE)
  target_link_options(ferry_cpu PRIVATE -static-libstdc++ -static-libgcc)
endif()
add_dependencies(ferry_runtime ferry_cpu)
