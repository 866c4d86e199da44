# Compiler settings and the layout of the build folder, which is that of an installed ferry.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
if(FERRY_COMMAND)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
endif()

if(MSVC)
  message(FATAL_ERROR "ferry is not built by Visual C++; use its DLL, as docs/windows.md says")
elseif(WIN32)
  set(FERRY_SYSTEM windows)
  # Everything is linked into ferry.dll, of which only the C interface shows. See Windows.cmake.
  set(BUILD_SHARED_LIBS OFF)
  if(FERRY_COMMAND)
    set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  endif()
  set(CMAKE_SHARED_LIBRARY_PREFIX "")
  set(CMAKE_SHARED_MODULE_PREFIX "")
  add_compile_definitions(_WIN32_WINNT=0x0A00 NOMINMAX _FILE_OFFSET_BITS=64 _USE_MATH_DEFINES)
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-mbig-obj>)
  add_link_options(-static)
else()
  set(FERRY_SYSTEM posix)
endif()
# All of Windows' builds have the same flags, so that they share a compiler cache.
if(FERRY_RUNTIME_ONLY OR WIN32)
  set(FERRY_SMALL ON)
endif()

# The kernels are of no use unoptimized, whatever the project around them is built for.
if(NOT PROJECT_IS_TOP_LEVEL OR NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
  add_compile_definitions(NDEBUG)
endif()
if(FERRY_RUNTIME_ONLY AND NOT WIN32)
  add_compile_options(-ffunction-sections -fdata-sections)
  add_link_options(LINKER:--hash-style=gnu)
endif()
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  add_compile_definitions(_FILE_OFFSET_BITS=64)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(FERRY_X86 ON)
endif()

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -fno-semantic-interposition)
# g++ 12 reports these inside std::string at -O2, wrongly.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)
# A kernel file has nothing in it for some instruction sets.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Wno-pragma-clang-attribute>)
# g++ on ARM notes every function whose calling convention changed in g++ 10.
if(NOT FERRY_X86)
  add_compile_options(-Wno-psabi)
  add_link_options(-Wno-psabi)
endif()

if(FERRY_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

# Parsing these is nearly half of the time that a typical file takes to compile. A file with
# options of its own must set SKIP_PRECOMPILE_HEADERS.
function(ferry_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <chrono> <cmath> <functional> <map> <memory> <mutex> <numeric> <optional>
    <set> <span> <string> <unordered_map> <variant> <vector> ${ARGN})
endfunction()

# Adds what only the command and the tools use, if those are built.
function(ferry_add_to_tools)
  if(FERRY_COMMAND)
    target_sources(ferry_tools PRIVATE ${ARGN})
  endif()
endfunction()

# For those of a bundle's sources that are large and not hot, since a bundle has a size to keep
# to. It takes file names and patterns, and TARGET for another than ferry_runtime.
function(ferry_shrink)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" TARGET "")
  if(NOT arg_TARGET)
    set(arg_TARGET ferry_runtime)
  endif()
  if(NOT TARGET ${arg_TARGET})
    return()
  endif()
  file(GLOB sources ${arg_UNPARSED_ARGUMENTS})
  set_source_files_properties(${sources} TARGET_DIRECTORY ${arg_TARGET}
                              PROPERTIES COMPILE_OPTIONS -Os SKIP_PRECOMPILE_HEADERS ON)
endfunction()
