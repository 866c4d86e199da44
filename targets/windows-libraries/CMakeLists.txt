# The static libraries for Windows whose own builds do not cross-compile from what the registries
# have. scripts/windows.sh configures it once for each, with LIBRARY and the folder of its SOURCES.
cmake_minimum_required(VERSION 3.25)
project(ferry_windows_libraries LANGUAGES C CXX)

if(LIBRARY STREQUAL zlib)
  file(GLOB sources ${SOURCES}/*.c)
  add_library(z STATIC ${sources})
  target_compile_definitions(z PRIVATE HAVE_UNISTD_H)
  install(TARGETS z)
  install(FILES ${SOURCES}/zlib.h ${SOURCES}/zconf.h TYPE INCLUDE)
  return()
endif()

# libonnx, from the sources in its wheel. Its schemas' documentation is left out.
find_program(PROTOC protoc PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
set(protos onnx/onnx-ml onnx/onnx-data onnx/onnx-operators-ml)
list(TRANSFORM protos APPEND .proto OUTPUT_VARIABLE proto_files)
execute_process(COMMAND ${PROTOC} --cpp_out=${PROJECT_BINARY_DIR} ${proto_files}
                WORKING_DIRECTORY ${SOURCES} COMMAND_ERROR_IS_FATAL ANY)
file(GLOB_RECURSE sources RELATIVE ${SOURCES} ${SOURCES}/onnx/*.cc)
list(FILTER sources EXCLUDE REGEX "^onnx/(test/|cpp2py)|\\.pb\\.cc$")
list(TRANSFORM sources PREPEND ${SOURCES}/)
file(GLOB generated ${PROJECT_BINARY_DIR}/onnx/*.pb.cc)

# It spells this header as only a file system that ignores case finds it.
file(WRITE ${PROJECT_BINARY_DIR}/Windows.h "#include <windows.h>\n")

add_library(onnx STATIC ${sources} ${generated})
target_compile_features(onnx PRIVATE cxx_std_17)
target_compile_options(onnx PRIVATE -Wa,-mbig-obj)
target_compile_definitions(onnx PRIVATE __ONNX_NO_DOC_STRINGS
                           PUBLIC ONNX_NAMESPACE=onnx ONNX_ML=1 ONNX_USE_LITE_PROTO=1)
target_include_directories(onnx PRIVATE ${PROJECT_BINARY_DIR} ${SOURCES} ${CMAKE_INSTALL_PREFIX}/include)
target_precompile_headers(onnx PRIVATE <onnx/defs/schema.h>)
set_source_files_properties(${generated} PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
target_link_libraries(onnx INTERFACE $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/lib/libprotobuf-lite.a>)

install(TARGETS onnx EXPORT onnx INCLUDES DESTINATION include)
install(EXPORT onnx NAMESPACE ONNX:: FILE ONNXConfig.cmake DESTINATION lib/cmake/ONNX)
install(DIRECTORY ${SOURCES}/onnx ${PROJECT_BINARY_DIR}/onnx TYPE INCLUDE FILES_MATCHING
        PATTERN *.h PATTERN backend EXCLUDE)
