set(sources
  admission.cpp
  batcher.cpp
  connection.cpp
  cost.cpp
  hosts.cpp
  http.cpp
  incoming_request.cpp
  inference.cpp
  json_data.cpp
  loaded_model.cpp
  metrics.cpp
  warmup.cpp
  replies.cpp
  request.cpp
  routes.cpp
  served_model.cpp
  server.cpp
  texts.cpp
  token.cpp
  trial.cpp
)
target_sources(ferry_tools PRIVATE ${sources})
target_link_libraries(ferry_tools PRIVATE ferry_boost)
ferry_embed_texts(ferry_tools serve/page.h NAMESPACE ferry::serve TEXTS page_html=page/page.html
                  PARTS page/style.css page/script.js FOR routes.cpp)
ferry_shrink(TARGET ferry_tools admission.cpp cost.cpp hosts.cpp http.cpp incoming_request.cpp
             inference.cpp loaded_model.cpp metrics.cpp served_model.cpp
             warmup.cpp replies.cpp request.cpp routes.cpp server.cpp texts.cpp token.cpp trial.cpp)

if(WIN32)
  return()
endif()

# The same code under ThreadSanitizer. Preloaded, it takes the place of the library's own, so that
# nothing else need be built again.
list(APPEND sources ../base/tensor.cpp ../os/posix/service.cpp ../os/socket.cpp)
add_library(ferry_serve_tsan SHARED EXCLUDE_FROM_ALL ${sources})
set_target_properties(ferry_serve_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_include_directories(ferry_serve_tsan PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated ../os/posix)
target_link_libraries(ferry_serve_tsan PRIVATE ferry_boost ferry::tools ferry_internal)
target_compile_options(ferry_serve_tsan PRIVATE -fsanitize=thread -O0 -g1)
target_link_options(ferry_serve_tsan PRIVATE -fsanitize=thread
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/ferry.map)
