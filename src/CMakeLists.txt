# ferry::runtime is what a user's program links. Each folder adds its own sources.
add_library(ferry_runtime SHARED)
add_library(ferry::runtime ALIAS ferry_runtime)
target_include_directories(ferry_runtime PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_features(ferry_runtime PUBLIC cxx_std_20)
target_link_options(ferry_runtime PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/ferry.map LINKER:--no-undefined)

# What our own code sees beyond the public headers.
add_library(ferry_internal INTERFACE)
target_include_directories(ferry_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(ferry_internal INTERFACE FERRY_VERSION="${PROJECT_VERSION}")
target_link_libraries(ferry_internal INTERFACE fmt::fmt nlohmann_json::nlohmann_json)
target_link_libraries(ferry_runtime PRIVATE ferry_internal Threads::Threads ${CMAKE_DL_LIBS})

add_subdirectory(base)
add_subdirectory(image)
add_subdirectory(cpu)
add_subdirectory(provider)
add_subdirectory(runtime)
