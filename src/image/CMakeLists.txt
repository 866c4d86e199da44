find_package(JPEG REQUIRED)
find_package(PNG 1.6.31 REQUIRED)
find_package(WebP CONFIG REQUIRED)
find_library(YAML_LIBRARY NAMES libyaml.a yaml REQUIRED)
target_link_libraries(ferry_runtime PRIVATE
  highway_headers JPEG::JPEG PNG::PNG WebP::webp WebP::webpdemux ${YAML_LIBRARY})

target_sources(ferry_runtime PRIVATE
  compare/compare.cpp
  compare/planes.cpp
  compare/search.cpp
  compare/values.cpp
  decode/bmp.cpp
  decode/decode.cpp
  decode/exif.cpp
  decode/jpeg.cpp
  decode/png.cpp
  decode/stored_image.cpp
  decode/webp.cpp
  deep.cpp
  draw/draw.cpp
  draw/font.cpp
  geometry.cpp
  labels.cpp
  numbered_lines.cpp
  pixel_kernels.cpp
  preprocess.cpp
  recipe.cpp
  recipe_json.cpp
  recipe_text.cpp
  resize/kernels.cpp
  resize/resize.cpp
  resize/weights.cpp
  strict_json.cpp
  yaml.cpp
)
if(FERRY_TIFF)
  find_package(TIFF 4.5 REQUIRED)
  target_link_libraries(ferry_runtime PRIVATE TIFF::TIFF)
  target_sources(ferry_runtime PRIVATE decode/tiff.cpp)
else()
  target_sources(ferry_runtime PRIVATE decode/no_tiff.cpp)
endif()

cmake_path(GET Python_EXECUTABLE PARENT_PATH python_folder)
find_file(FERRY_FONT DejaVuSans.ttf HINTS ${python_folder}/../fonts PATH_SUFFIXES fonts
          PATHS /usr/share/fonts/truetype/dejavu NO_CMAKE_FIND_ROOT_PATH REQUIRED)
set(glyphs ${CMAKE_CURRENT_BINARY_DIR}/glyphs.inc)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS draw/make_glyphs.py)
if(${CMAKE_CURRENT_SOURCE_DIR}/draw/make_glyphs.py IS_NEWER_THAN ${glyphs})
  execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/draw/make_glyphs.py
                          ${FERRY_FONT} ${glyphs} COMMAND_ERROR_IS_FATAL ANY)
endif()
set_source_files_properties(draw/font.cpp TARGET_DIRECTORY ferry_runtime PROPERTIES
                            INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})

ferry_shrink(compare/compare.cpp compare/search.cpp labels.cpp numbered_lines.cpp recipe*.cpp
             strict_json.cpp yaml.cpp)
# A fused multiply-add would round the weights differently from one CPU to the next.
set_source_files_properties(resize/weights.cpp TARGET_DIRECTORY ferry_runtime
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off SKIP_PRECOMPILE_HEADERS ON)
# ARM has it in every function, where x86 has it only in the kernels.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(ferry_runtime PRIVATE -ffp-contract=off)
  set_source_files_properties(resize/kernels.cpp TARGET_DIRECTORY ferry_runtime
                              PROPERTIES COMPILE_OPTIONS -ffp-contract=fast SKIP_PRECOMPILE_HEADERS ON)
endif()
