find_package(JPEG REQUIRED)
find_package(PNG 1.6.31 REQUIRED)
find_package(WebP CONFIG REQUIRED)
target_link_libraries(ferry_runtime PRIVATE
  highway_headers JPEG::JPEG PNG::PNG WebP::webp WebP::webpdemux)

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
  decode/stored_picture.cpp
  decode/webp.cpp
  geometry.cpp
  labels.cpp
  pixel_kernels.cpp
  preprocess.cpp
  recipe.cpp
  recipe_json.cpp
  resize/kernels.cpp
  resize/resize.cpp
  resize/weights.cpp
)
if(FERRY_TIFF)
  find_package(TIFF 4.5 REQUIRED)
  target_link_libraries(ferry_runtime PRIVATE TIFF::TIFF)
  target_sources(ferry_runtime PRIVATE decode/tiff.cpp)
else()
  target_sources(ferry_runtime PRIVATE decode/no_tiff.cpp)
endif()

# Nothing there is hot, and the JSON library is slow to optimize.
set_source_files_properties(recipe_json.cpp TARGET_DIRECTORY ferry_runtime
                            PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
# A fused multiply-add would round the weights differently from one CPU to the next.
set_source_files_properties(resize/weights.cpp TARGET_DIRECTORY ferry_runtime
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=off SKIP_PRECOMPILE_HEADERS ON)
# ARM has it in every function, where x86 has it only in the kernels.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(ferry_runtime PRIVATE -ffp-contract=off)
  set_source_files_properties(resize/kernels.cpp TARGET_DIRECTORY ferry_runtime
                              PROPERTIES COMPILE_OPTIONS -ffp-contract=fast SKIP_PRECOMPILE_HEADERS ON)
endif()
