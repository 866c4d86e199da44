add_library(ferry_cpu MODULE
  factory.cpp
  graph_reader.cpp
  options.cpp
  provider.cpp
)
target_link_libraries(ferry_cpu PRIVATE ferry_engine ort_headers nlohmann_json::nlohmann_json)
if(FERRY_RUNTIME_ONLY)
  ferry_shrink(TARGET ferry_cpu *.cpp)
endif()
target_compile_definitions(ferry_cpu PRIVATE FERRY_VERSION="${PROJECT_VERSION}")
target_link_options(ferry_cpu PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined)
# It must load into any process, whichever libstdc++ that has. The sanitizers need the shared one.
if(NOT FERRY_SANITIZE)
  target_link_options(ferry_cpu PRIVATE -static-libstdc++ -static-libgcc)
endif()
add_dependencies(ferry_runtime ferry_cpu)
