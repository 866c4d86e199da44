# A CMake toolchain file for 32-bit ARM Linux with NEON and FMA: the Cortex-A7 and later.
#
#   cmake -B build --toolchain armv7-linux.cmake -DCMAKE_PREFIX_PATH=<the target's libraries>
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv7)

find_program(ARMV7_GCC arm-linux-gnueabihf-gcc)
if(NOT ARMV7_GCC)
  message(FATAL_ERROR "There is no compiler for armv7 on PATH. Install Debian's g++-arm-linux-gnueabihf.")
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ARMV7_GCC)
set(CMAKE_C_COMPILER ${ARMV7_GCC})
string(REGEX REPLACE "gcc$" "g++" CMAKE_CXX_COMPILER ${ARMV7_GCC})
set(CMAKE_C_FLAGS_INIT "-march=armv7-a -mfpu=neon-vfpv4 -mfloat-abi=hard")
set(CMAKE_CXX_FLAGS_INIT ${CMAKE_C_FLAGS_INIT})

# The folder above the C library's.
execute_process(COMMAND ${ARMV7_GCC} -print-file-name=libc.so.6 OUTPUT_VARIABLE armv7_libc
                OUTPUT_STRIP_TRAILING_WHITESPACE)
get_filename_component(armv7_libc ${armv7_libc} REALPATH)
get_filename_component(ARMV7_SYSROOT ${armv7_libc}/../.. ABSOLUTE)

# Nothing of this machine's is found by mistake.
list(APPEND CMAKE_FIND_ROOT_PATH ${CMAKE_PREFIX_PATH} ${ARMV7_SYSROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

find_program(ARMV7_QEMU NAMES qemu-arm qemu-arm-static)
if(ARMV7_QEMU)
  set(CMAKE_CROSSCOMPILING_EMULATOR ${ARMV7_QEMU} -cpu cortex-a7 -L ${ARMV7_SYSROOT})
endif()
