# The page and the examples become strings in the generated header deploy/texts.h.
set(texts "#include <string_view>\nnamespace ferry::deployment::texts {\n")
foreach(file IN ITEMS page/page.html page/style.css example/project.txt example/classify.txt
                      example/pictures.txt example/tensors.txt)
  file(READ ${file} text)
  cmake_path(GET file STEM name)
  string(APPEND texts "constexpr std::string_view ${name} = R\"text(${text})text\";\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
endforeach()
file(CONFIGURE OUTPUT generated/deploy/texts.h @ONLY CONTENT "@texts@}\n")

set(sources
  chart.cpp
  choice.cpp
  deploy.cpp
  destination.cpp
  example.cpp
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
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated
  COMPILE_OPTIONS $<$<NOT:$<BOOL:${FERRY_SANITIZE}>>:-O1> SKIP_PRECOMPILE_HEADERS ON)

find_package(WebP CONFIG REQUIRED)
target_link_libraries(ferry_tools PRIVATE WebP::webp)
