if(FERRY_SMALL)
  add_library(ferry_tools STATIC)
else()
  add_library(ferry_tools SHARED)
  # Protobuf asks for all of Abseil, of which a third is never used.
  target_link_options(ferry_tools PRIVATE LINKER:--as-needed
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/ferry.map LINKER:--no-undefined)
endif()
add_library(ferry::tools ALIAS ferry_tools)
set_target_properties(ferry_tools PROPERTIES EXPORT_NAME tools)
target_link_libraries(ferry_tools PRIVATE ferry_internal Threads::Threads)
ferry_precompile(ferry_tools <filesystem> <fmt/format.h> <fmt/ranges.h>)

if(FERRY_ONNXRUNTIME)
  target_link_libraries(ferry_tools PUBLIC ferry::runtime)
else()
  # That library hides its C++, so the command has a copy.
  target_sources(ferry_tools PRIVATE $<TARGET_OBJECTS:ferry_core>
                 $<FILTER:$<TARGET_OBJECTS:ferry_runtime>,EXCLUDE,draw/nothing>)
  target_link_libraries(ferry_tools PUBLIC $<LINK_ONLY:$<TARGET_PROPERTY:ferry_runtime,LINK_LIBRARIES>>)
  target_include_directories(ferry_tools PUBLIC ${PROJECT_SOURCE_DIR}/include)
endif()
