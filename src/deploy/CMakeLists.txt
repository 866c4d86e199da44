ferry_embed_texts(ferry_tools deploy/texts.h NAMESPACE ferry::deployment::texts
  FOR example.cpp page.cpp TEXTS
  page=page/page.html
  project=example/project.txt
  task=example/task.txt
  text=example/text.txt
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
