# Said here, because a package that says it later would change every flag at the next configure.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# ferry_find_headers(TARGET HEADER [find_path's options...])
function(ferry_find_headers target header)
  string(TOUPPER ${target}_DIR folder)
  find_path(${folder} ${header} ${ARGN} REQUIRED)
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${${folder}})
endfunction()

# Highway as headers alone, so that the plugin needs no library beside it. See os/simd.h.
ferry_find_headers(ferry_highway hwy/highway.h)
ferry_find_headers(ferry_json nlohmann/json.hpp)
ferry_find_headers(ferry_utfcpp utf8.h PATH_SUFFIXES utf8cpp)

# Without locales fmt's types have another layout, so they get a namespace of their own.
ferry_find_headers(ferry_fmt fmt/format.h)
set(fmt_settings FMT_USE_LOCALE=0
  "FMT_BEGIN_NAMESPACE=namespace fmt { inline namespace no_locale {" "FMT_END_NAMESPACE=}}")
# As headers alone it costs each file seconds, and on Windows 30 kB that the linker cannot drop.
if(FERRY_SMALL AND FERRY_COMMAND)
  add_library(ferry_fmt_code STATIC ${PROJECT_SOURCE_DIR}/src/base/fmt_code.cpp)
  target_include_directories(ferry_fmt_code SYSTEM PRIVATE ${FERRY_FMT_DIR})
  target_compile_definitions(ferry_fmt_code PRIVATE ${fmt_settings})
  target_link_libraries(ferry_fmt INTERFACE ferry_fmt_code)
  target_compile_definitions(ferry_fmt INTERFACE ${fmt_settings})
else()
  target_compile_definitions(ferry_fmt INTERFACE FMT_HEADER_ONLY ${fmt_settings})
endif()

if(FERRY_COMMAND AND FERRY_RUNTIME_ONLY)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
elseif(FERRY_COMMAND AND WIN32)
  find_package(ONNX REQUIRED)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
elseif(FERRY_COMMAND)
  find_package(fmt 10 REQUIRED)
  find_package(ONNX 1.22 REQUIRED)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
               OPTIONAL_COMPONENTS Development.SABIModule)
endif()
if(FERRY_COMMAND)
  ferry_find_headers(ferry_boost boost/beast/http/parser.hpp)
endif()

if(NOT FERRY_ONNXRUNTIME)
  return()
elseif(NOT FERRY_COMMAND)
  message(FATAL_ERROR "FERRY_ONNXRUNTIME needs FERRY_COMMAND, which installs it beside the library")
endif()

# ONNX Runtime is opened at run time, never linked.
ferry_find_headers(ferry_ort onnxruntime_c_api.h PATH_SUFFIXES onnxruntime/core/session onnxruntime)

# The copy that ferry loads by default is the one in Microsoft's wheel.
set(FERRY_ORT_PACKAGE ${Python_SITEARCH}/onnxruntime CACHE PATH
    "The onnxruntime folder of Microsoft's wheel for the target")
if(WIN32)
  set(ort_pattern onnxruntime.dll)
  set(FERRY_ORT_PLACE bin/ferry.libs/onnxruntime.dll)
else()
  set(ort_pattern libonnxruntime.so.*)
  set(FERRY_ORT_PLACE lib/ferry/libonnxruntime.so)
endif()
cmake_path(GET FERRY_ORT_PLACE PARENT_PATH FERRY_ORT_FOLDER)
file(GLOB ort_in_wheel ${FERRY_ORT_PACKAGE}/capi/${ort_pattern})
if(NOT ort_in_wheel)
  message(FATAL_ERROR "${FERRY_ORT_PACKAGE} has no ONNX Runtime; run: pip install onnxruntime")
endif()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${FERRY_ORT_FOLDER})
file(COPY_FILE ${ort_in_wheel} ${PROJECT_BINARY_DIR}/${FERRY_ORT_PLACE} ONLY_IF_DIFFERENT)
