# The DLLs, which lie beside the command, and how Visual Studio links them.
install(TARGETS ferry_dll RUNTIME DESTINATION bin)
install(FILES ${FERRY_IMPORT_LIBRARY} DESTINATION lib)
if(FERRY_ONNXRUNTIME)
  install(TARGETS ferry_cpu LIBRARY DESTINATION bin)
endif()
if(NOT FERRY_RUNTIME_ONLY)
  get_directory_property(modules DIRECTORY python BUILDSYSTEM_TARGETS)
  install(TARGETS ${modules} LIBRARY DESTINATION bin)
endif()

install(FILES cmake/windows-targets.cmake DESTINATION lib/cmake/ferry RENAME ferry-targets.cmake)
install(FILES cmake/ferry.props DESTINATION share/ferry)
install(FILES examples/utf8.manifest DESTINATION share/ferry/examples)
# The compiler's own libraries are linked in too, and have notices.
cmake_path(GET MINGW_GCC PARENT_PATH compiler_folder)
list(APPEND CMAKE_FIND_ROOT_PATH ${compiler_folder}/..)
