# What `cmake --install` writes, and the package that find_package(ferry) reads. See docs/install.md.
include(CMakePackageConfigHelpers)

# The last step changes the installed binaries, so none of them is ever up to date.
install(CODE "set(ENV{CMAKE_INSTALL_ALWAYS} 1)")

install(TARGETS ferry DESTINATION bin)
install(DIRECTORY include/ferry DESTINATION include)
install(DIRECTORY examples DESTINATION share/ferry FILES_MATCHING
        PATTERN *.c PATTERN *.cpp PATTERN *.cs PATTERN CMakeLists.txt PATTERN __pycache__ EXCLUDE)
if(NOT FERRY_RUNTIME_ONLY)
  install(DIRECTORY python/ferry DESTINATION lib/ferry/python PATTERN __pycache__ EXCLUDE)
endif()

if(FERRY_ONNXRUNTIME)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/${FERRY_ORT_PLACE} DESTINATION ${FERRY_ORT_FOLDER})
  install(FILES ${FERRY_ORT_PACKAGE}/LICENSE ${FERRY_ORT_PACKAGE}/ThirdPartyNotices.txt
          DESTINATION share/ferry/licenses/onnxruntime)
endif()

# The build folder is a package too.
set(package ${PROJECT_BINARY_DIR}/lib/cmake/ferry)
configure_file(cmake/ferry-config.cmake ${package}/ferry-config.cmake COPYONLY)
write_basic_package_version_file(${package}/ferry-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${package}/ferry-config.cmake ${package}/ferry-config-version.cmake
        DESTINATION lib/cmake/ferry)

if(WIN32)
  include(${CMAKE_CURRENT_LIST_DIR}/InstallWindows.cmake)
else()
  include(${CMAKE_CURRENT_LIST_DIR}/InstallLinux.cmake)
endif()

set(environments ${CMAKE_PREFIX_PATH} ${CMAKE_FIND_ROOT_PATH})
string(CONFIGURE [[
  set(environments "@environments@")
  set(ours ${CMAKE_INSTALL_MANIFEST_FILES})
  list(TRANSFORM ours PREPEND "$ENV{DESTDIR}")
  execute_process(
    COMMAND "@Python_EXECUTABLE@" -B "@PROJECT_SOURCE_DIR@/scripts/finish_install.py"
            --prefix "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}" --nm "@CMAKE_NM@" --strip "@CMAKE_STRIP@"
            --environments ${environments} --files ${ours}
    OUTPUT_VARIABLE added COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\n]+" added "${added}")
  list(TRANSFORM added PREPEND "${CMAKE_INSTALL_PREFIX}/")
  list(APPEND CMAKE_INSTALL_MANIFEST_FILES ${added})
]] finish @ONLY)
install(CODE "${finish}")
