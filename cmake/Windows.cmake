# ferry.dll holds the runtime and the command, and shows only C. ferry.exe loads it.
enable_language(RC)

set(header ${PROJECT_SOURCE_DIR}/include/ferry/c_api.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
file(STRINGS ${header} functions REGEX "^[a-z][a-z0-9_ ]+\\*? ferry_[a-z0-9_]+\\(")
string(REGEX MATCHALL " ferry_[a-z0-9_]+\\(" functions "${functions}")
string(REPLACE "(" "\n" functions ${functions})
set(exports ${PROJECT_BINARY_DIR}/ferry.def)
file(CONFIGURE OUTPUT ${exports} CONTENT "LIBRARY ferry.dll\nEXPORTS\n${functions} ferry_command\n")
target_sources(ferry_dll PRIVATE ${exports})
set_target_properties(ferry_dll PROPERTIES OUTPUT_NAME ferry)

# In Microsoft's own format, which MinGW reads too.
find_program(LLD_LINK lld-link HINTS ENV FERRY_MINGW PATH_SUFFIXES bin REQUIRED)
set(FERRY_IMPORT_LIBRARY ${PROJECT_BINARY_DIR}/lib/ferry.lib)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_custom_command(OUTPUT ${FERRY_IMPORT_LIBRARY} DEPENDS ${exports}
                   COMMAND ${LLD_LINK} -lib -machine:x64 -def:${exports} -out:${FERRY_IMPORT_LIBRARY})

add_executable(ferry src/os/windows/main.cpp src/os/windows/ferry.rc ${FERRY_IMPORT_LIBRARY})
target_include_directories(ferry PRIVATE src examples)  # The examples have the same manifest.
# Every thread gets as much stack as on Linux.
target_link_options(ferry PRIVATE -municode LINKER:--stack,8388608)
add_dependencies(ferry ferry_dll)
