# A module for each Python in FERRY_WINDOWS_PYTHONS: 3.11's own, and from 3.12 on one for all. They
# are not run here, so nanobind's CMake, which asks the interpreter, cannot make them.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --include_dir OUTPUT_VARIABLE nanobind
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
cmake_path(GET nanobind PARENT_PATH nanobind)
set_source_files_properties(${nanobind}/src/nb_combined.cpp PROPERTIES COMPILE_OPTIONS -w)

foreach(python IN LISTS FERRY_WINDOWS_PYTHONS)
  if(EXISTS ${python}/libs/python311.lib)
    set(module ferry_python_311)
    add_library(${module} MODULE)
    set_target_properties(${module} PROPERTIES SUFFIX .cp311-win_amd64.pyd)
    target_link_libraries(${module} PRIVATE ${python}/libs/python311.lib)
  else()
    set(module ferry_python_abi3)
    add_library(${module} MODULE)
    set_target_properties(${module} PROPERTIES SUFFIX .pyd)
    target_link_libraries(${module} PRIVATE ${python}/libs/python3.lib)
    target_compile_definitions(${module} PRIVATE Py_LIMITED_API=0x030C0000)
  endif()
  set_target_properties(${module} PROPERTIES OUTPUT_NAME _core)
  target_sources(${module} PRIVATE ${bindings} ${nanobind}/src/nb_combined.cpp)
  target_include_directories(${module} SYSTEM PRIVATE
    ${python}/include ${nanobind}/include ${nanobind}/ext/robin_map/include)
  target_compile_definitions(${module} PRIVATE MS_WIN64 NB_DOMAIN=ferry NB_COMPACT_ASSERTIONS)
  target_compile_options(${module} PRIVATE -Os -fno-strict-aliasing)
  target_link_libraries(${module} PRIVATE ferry::tools ferry_internal)
endforeach()
