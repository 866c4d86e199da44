# What `cmake --install` writes, and the package that find_package(ferry) reads. See docs/install.md.
include(CMakePackageConfigHelpers)

set(libraries ferry_runtime)
if(NOT FERRY_RUNTIME_ONLY)
  list(APPEND libraries ferry_tools)
endif()

# The last step changes the installed binaries, so none of them is ever up to date.
install(CODE "set(ENV{CMAKE_INSTALL_ALWAYS} 1)")

# Left to itself, CMake makes room for another run path with an empty entry, which the loader takes
# for the working folder.
if(FERRY_RUNTIME_ONLY AND FERRY_ONNXRUNTIME)
  set(plugin ferry_cpu)
endif()
set_target_properties(ferry ${libraries} ${plugin} PROPERTIES
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib" INSTALL_RPATH_USE_LINK_PATH ON)

# A board's own libstdc++ is older than the cross compiler's, or absent, so a program takes ours.
if(FERRY_RUNTIME_ONLY AND FERRY_ONNXRUNTIME)
  set(libstdcxx lib/ferry/libstdc++.so.6)
  target_link_libraries(ferry_runtime INTERFACE $<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${libstdcxx}>)
  set(pkg_config_libstdcxx " -Wl,-rpath,\${libdir}/ferry \${prefix}/${libstdcxx}")
endif()
if(CMAKE_CROSSCOMPILING)
  install(FILES ${CMAKE_TOOLCHAIN_FILE} DESTINATION share/ferry)
endif()

install(TARGETS ferry DESTINATION bin)
install(TARGETS ${libraries} EXPORT ferry LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY include/ferry DESTINATION include)
install(DIRECTORY examples DESTINATION share/ferry FILES_MATCHING
        PATTERN *.c PATTERN *.cpp PATTERN CMakeLists.txt PATTERN __pycache__ EXCLUDE)
if(TARGET ferry_python)
  install(DIRECTORY python/ferry DESTINATION lib/ferry/python PATTERN __pycache__ EXCLUDE)
  install(PROGRAMS $<TARGET_FILE:ferry_python> DESTINATION lib/ferry/python/ferry)
endif()

if(FERRY_ONNXRUNTIME)
  install(TARGETS ferry_cpu LIBRARY DESTINATION lib)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/lib/ferry/libonnxruntime.so DESTINATION lib/ferry)
  install(FILES ${FERRY_ORT_PACKAGE}/LICENSE ${FERRY_ORT_PACKAGE}/ThirdPartyNotices.txt
          DESTINATION share/ferry/licenses/onnxruntime)
endif()

# The build folder is a package too.
set(package ${PROJECT_BINARY_DIR}/lib/cmake/ferry)
configure_file(cmake/ferry-config.cmake ${package}/ferry-config.cmake COPYONLY)
write_basic_package_version_file(${package}/ferry-config-version.cmake COMPATIBILITY SameMinorVersion)
export(EXPORT ferry NAMESPACE ferry:: FILE ${package}/ferry-targets.cmake)
install(EXPORT ferry NAMESPACE ferry:: FILE ferry-targets.cmake DESTINATION lib/cmake/ferry)
install(FILES ${package}/ferry-config.cmake ${package}/ferry-config-version.cmake
        DESTINATION lib/cmake/ferry)

configure_file(cmake/ferry.pc.in ferry.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ferry.pc DESTINATION lib/pkgconfig)
if(NOT FERRY_RUNTIME_ONLY)
  configure_file(cmake/ferry-tools.pc.in ferry-tools.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ferry-tools.pc DESTINATION lib/pkgconfig)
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
