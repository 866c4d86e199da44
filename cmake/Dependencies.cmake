# Said here, because a package that says it later would change every flag at the next configure.
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)
find_package(fmt 10 REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
if(FERRY_RUNTIME_ONLY)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)
else()
  find_package(ONNX 1.22 REQUIRED)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
               OPTIONAL_COMPONENTS Development.SABIModule)
endif()

# Highway as headers alone, so that the plugin needs no library beside it. See os/simd.h.
find_path(HIGHWAY_INCLUDE_DIR hwy/highway.h REQUIRED)
add_library(highway_headers INTERFACE)
target_include_directories(highway_headers SYSTEM INTERFACE ${HIGHWAY_INCLUDE_DIR})

find_path(BOOST_INCLUDE_DIR boost/beast/http/parser.hpp REQUIRED)
add_library(boost_headers INTERFACE)
target_include_directories(boost_headers SYSTEM INTERFACE ${BOOST_INCLUDE_DIR})

# ONNX Runtime is opened at run time, never linked.
find_path(ORT_INCLUDE_DIR onnxruntime_c_api.h PATH_SUFFIXES onnxruntime/core/session onnxruntime
          REQUIRED)
add_library(ort_headers INTERFACE)
target_include_directories(ort_headers SYSTEM INTERFACE ${ORT_INCLUDE_DIR})

# The copy that ferry loads by default is the one in Microsoft's wheel.
set(FERRY_ORT_PACKAGE ${Python_SITEARCH}/onnxruntime CACHE PATH
    "The onnxruntime folder of Microsoft's wheel for the target")
file(GLOB ort_in_wheel ${FERRY_ORT_PACKAGE}/capi/libonnxruntime.so.*)
if(NOT ort_in_wheel)
  message(FATAL_ERROR "${FERRY_ORT_PACKAGE} has no ONNX Runtime; run: pip install onnxruntime")
endif()
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ferry)
file(COPY_FILE ${ort_in_wheel} ${PROJECT_BINARY_DIR}/lib/ferry/libonnxruntime.so ONLY_IF_DIFFERENT)
