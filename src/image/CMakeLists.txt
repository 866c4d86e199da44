target_sources(ferry_runtime PRIVATE
  decode/bmp.cpp
  decode/decode.cpp
  decode/exif.cpp
  decode/left_out.cpp
  decode/stored_image.cpp
  deep.cpp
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
  source_rows.cpp
  strict_json.cpp
  view.cpp
  yuv.cpp
)
target_link_libraries(ferry_runtime PRIVATE ferry_highway)
ferry_add_to_tools(compare/compare.cpp compare/planes.cpp compare/search.cpp compare/values.cpp)

# add_codec(NAME "find_package's arguments" TARGET...)
macro(add_codec name package)
  string(TOUPPER FERRY_${name} option)
  set_property(SOURCE decode/left_out.cpp TARGET_DIRECTORY ferry_runtime APPEND
               PROPERTY COMPILE_DEFINITIONS ${option}=$<BOOL:${${option}}>)
  if(${option})
    find_package(${package} REQUIRED)
    target_sources(ferry_runtime PRIVATE decode/${name}.cpp)
    target_link_libraries(ferry_runtime PRIVATE ${ARGN})
  endif()
endmacro()
add_codec(tiff "TIFF;4.5" TIFF::TIFF)  # First, since a static one needs the next two.
add_codec(jpeg JPEG JPEG::JPEG)
add_codec(png "PNG;1.6.31" PNG::PNG)
add_codec(webp "WebP;CONFIG" WebP::webp WebP::webpdemux)

if(FERRY_YAML)
  find_library(YAML_LIBRARY NAMES libyaml.a yaml REQUIRED)
  ferry_find_headers(ferry_yaml yaml.h)
  target_compile_definitions(ferry_yaml INTERFACE $<$<BOOL:${WIN32}>:YAML_DECLARE_STATIC>)
  target_sources(ferry_runtime PRIVATE yaml.cpp)
  target_link_libraries(ferry_runtime PRIVATE ${YAML_LIBRARY} ferry_yaml)
else()
  target_sources(ferry_runtime PRIVATE no_yaml.cpp)
endif()

if(FERRY_ONNXRUNTIME)
  set(drawer ferry_runtime)
else()
  set(drawer ferry_tools)
  target_sources(ferry_runtime PRIVATE draw/nothing.cpp)
endif()
if(FERRY_COMMAND)
  find_package(PNG 1.6.31 REQUIRED)
  target_sources(ferry_tools PRIVATE draw/write_png.cpp)
  target_link_libraries(ferry_tools PRIVATE PNG::PNG)
  target_sources(${drawer} PRIVATE draw/draw.cpp draw/font.cpp)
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
endif()

if(FERRY_SMALL)
  ferry_shrink(decode/decode.cpp decode/exif.cpp)
endif()
ferry_shrink(compare/compare.cpp compare/search.cpp decode/left_out.cpp geometry.cpp labels.cpp
             numbered_lines.cpp recipe*.cpp strict_json.cpp view.cpp yaml.cpp)
# A fused multiply-add would round the weights differently from one CPU to the next.
set_source_files_properties(resize/weights.cpp TARGET_DIRECTORY ferry_runtime
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off SKIP_PRECOMPILE_HEADERS ON)
# ARM has it in every function, where x86 has it only in the kernels.
if(NOT FERRY_X86)
  foreach(target ferry_runtime ferry_tools)
    if(TARGET ${target})
      target_compile_options(${target} PRIVATE -ffp-contract=off)
    endif()
  endforeach()
  set_source_files_properties(resize/kernels.cpp TARGET_DIRECTORY ferry_runtime
                              PROPERTIES COMPILE_OPTIONS -ffp-contract=fast SKIP_PRECOMPILE_HEADERS ON)
endif()
