# The libraries, and how a program links them.
set(libraries ferry_runtime)
if(NOT FERRY_RUNTIME_ONLY)
  list(APPEND libraries ferry_tools)
endif()

# Left to itself, CMake makes room for another run path with an empty entry, which the loader takes
# for the working folder.
if(FERRY_RUNTIME_ONLY AND FERRY_ONNXRUNTIME)
  set(modules ferry_cpu)
endif()
if(FERRY_TEXT)
  list(APPEND modules ferry_text)
  install(TARGETS ferry_text LIBRARY DESTINATION lib)
endif()
set_target_properties(ferry ${libraries} ${modules} PROPERTIES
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

install(TARGETS ${libraries} EXPORT ferry LIBRARY DESTINATION lib INCLUDES DESTINATION include)
if(FERRY_ONNXRUNTIME)
  install(TARGETS ferry_cpu LIBRARY DESTINATION lib)
endif()
if(TARGET ferry_python)
  install(PROGRAMS $<TARGET_FILE:ferry_python> DESTINATION lib/ferry/python/ferry)
endif()

export(EXPORT ferry NAMESPACE ferry:: FILE ${package}/ferry-targets.cmake)
install(EXPORT ferry NAMESPACE ferry:: FILE ferry-targets.cmake DESTINATION lib/cmake/ferry)

configure_file(cmake/ferry.pc.in ferry.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ferry.pc DESTINATION lib/pkgconfig)
if(NOT FERRY_RUNTIME_ONLY)
  configure_file(cmake/ferry-tools.pc.in ferry-tools.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/ferry-tools.pc DESTINATION lib/pkgconfig)
endif()
