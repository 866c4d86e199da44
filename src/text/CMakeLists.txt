target_sources(ferry_runtime PRIVATE tokenizer.cpp)
ferry_shrink(tokenizer.cpp)
if(NOT FERRY_TEXT)
  return()
endif()

# With the command it is loaded when a model needs it. Inside another project it is linked.
if(FERRY_COMMAND)
  add_library(ferry_text SHARED $<$<BOOL:${WIN32}>:exports.def>)
  add_dependencies(ferry_runtime ferry_text)
  if(NOT WIN32)
    target_link_options(ferry_text PRIVATE LINKER:--no-undefined
                        LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/c_api.map)
  endif()
else()
  add_library(ferry_text STATIC)
  target_link_libraries(ferry_runtime PRIVATE ferry_text)
  set_source_files_properties(tokenizer.cpp TARGET_DIRECTORY ferry_runtime PROPERTIES
                              COMPILE_DEFINITIONS FERRY_LINKS_TEXT)
endif()

target_sources(ferry_text PRIVATE
  steps/added_tokens.cpp
  steps/character_map.cpp
  steps/encoder.cpp
  steps/normalizers.cpp
  steps/pattern.cpp
  steps/splitters.cpp
  steps/word_models.cpp
)
find_library(PCRE2_LIBRARY pcre2-8 REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
ferry_find_headers(ferry_pcre2 pcre2.h)
ferry_find_headers(ferry_utf8proc utf8proc.h)
target_include_directories(ferry_text PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(ferry_text PRIVATE $<$<BOOL:${WIN32}>:PCRE2_STATIC UTF8PROC_STATIC>)
target_link_libraries(ferry_text PRIVATE ferry_fmt ferry_json ferry_pcre2 ferry_utf8proc ferry_utfcpp
                      ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY})
ferry_precompile(ferry_text <fmt/format.h> <nlohmann/json.hpp>)
