# A CMake toolchain file for 64-bit Windows, with conda-forge's MinGW from $FERRY_MINGW/bin or PATH.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR AMD64)

find_program(MINGW_GCC x86_64-w64-mingw32-gcc HINTS ENV FERRY_MINGW PATH_SUFFIXES bin REQUIRED)
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES MINGW_GCC)
set(CMAKE_C_COMPILER ${MINGW_GCC})
string(REGEX REPLACE "gcc$" "g++" CMAKE_CXX_COMPILER ${MINGW_GCC})
string(REGEX REPLACE "gcc$" "windres" CMAKE_RC_COMPILER ${MINGW_GCC})

# g++ cannot align this stack for AVX, so its spills must not be aligned moves.
set(CMAKE_C_FLAGS_INIT -Wa,-muse-unaligned-vector-move)
set(CMAKE_CXX_FLAGS_INIT -Wa,-muse-unaligned-vector-move)

# Here, GNU's linker drops no unused function that has unwind tables, and lld drops some.
cmake_path(GET MINGW_GCC PARENT_PATH mingw_bin)
foreach(kind EXE MODULE SHARED)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-B${mingw_bin} -fuse-ld=lld -Wl,--gc-sections,--icf=all")
endforeach()

# Nothing of this machine's is found by mistake.
list(APPEND CMAKE_FIND_ROOT_PATH ${CMAKE_PREFIX_PATH} ${mingw_bin}/../x86_64-w64-mingw32/sysroot)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
