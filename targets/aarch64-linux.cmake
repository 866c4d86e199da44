# A CMake toolchain file for 64-bit ARM Linux. It suits any project, ONNX Runtime included:
#
#   cmake -B build --toolchain aarch64-linux.cmake -DCMAKE_PREFIX_PATH=<the target's libraries>
#
# The compiler is conda-forge's or Debian's, from $FERRY_TOOLCHAIN/bin or else from PATH.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)

find_program(AARCH64_GCC NAMES aarch64-conda-linux-gnu-gcc aarch64-linux-gnu-gcc
             HINTS ENV FERRY_TOOLCHAIN PATH_SUFFIXES bin)
if(NOT AARCH64_GCC)
  message(FATAL_ERROR "There is no compiler for aarch64 on PATH. Install Debian's "
                      "g++-aarch64-linux-gnu, or set FERRY_TOOLCHAIN to a conda environment that "
                      "has gxx_impl_linux-aarch64.")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES AARCH64_GCC)
set(CMAKE_C_COMPILER ${AARCH64_GCC})
set(CMAKE_ASM_COMPILER ${AARCH64_GCC})
string(REGEX REPLACE "gcc$" "g++" CMAKE_CXX_COMPILER ${AARCH64_GCC})

# No -march: both compilers default to ARMv8.0, which every 64-bit board runs.

# The folder above the C library's: conda's sysroot, or Debian's /usr/aarch64-linux-gnu.
execute_process(COMMAND ${AARCH64_GCC} -print-file-name=libc.so.6 OUTPUT_VARIABLE aarch64_libc
                OUTPUT_STRIP_TRAILING_WHITESPACE)
get_filename_component(aarch64_libc ${aarch64_libc} REALPATH)
get_filename_component(AARCH64_SYSROOT ${aarch64_libc}/../.. ABSOLUTE)

# Nothing of this machine's is found by mistake.
list(APPEND CMAKE_FIND_ROOT_PATH ${CMAKE_PREFIX_PATH} ${AARCH64_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

# CTest runs tests through this. $QEMU_CPU chooses the core.
find_program(AARCH64_QEMU NAMES qemu-execve-aarch64 qemu-aarch64 qemu-aarch64-static
             HINTS ENV FERRY_TOOLCHAIN PATH_SUFFIXES bin)
if(AARCH64_QEMU)
  set(CMAKE_CROSSCOMPILING_EMULATOR ${AARCH64_QEMU} -L ${AARCH64_SYSROOT})
endif()
