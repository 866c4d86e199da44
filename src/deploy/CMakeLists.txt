ferry_embed_texts(ferry_tools deploy/texts.h NAMESPACE ferry::deployment::texts
  FOR example.cpp page.cpp TEXTS
  page=page/page.html
  style=page/style.css
  project=example/project.txt
  task=example/task.txt
  images=example/images.txt
  tensors=example/tensors.txt
)

set(sources
  chart.cpp
  choice.cpp
  deploy.cpp
  destination.cpp
  example.cpp
  export.cpp
  html.cpp
  page.cpp
  race.cpp
  report.cpp
  steps.cpp
  targets.cpp
)
target_sources(ferry_tools PRIVATE ${sources})
# Nothing here is hot.
set_source_files_properties(${sources} TARGET_DIRECTORY ferry_tools PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<BOOL:${FERRY_SANITIZE}>>:-O1> SKIP_PRECOMPILE_HEADERS ON)

find_package(WebP CONFIG REQUIRED)
target_link_libraries(ferry_tools PRIVATE WebP::webp)
