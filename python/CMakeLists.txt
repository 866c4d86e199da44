set(bindings bindings/arrays.cpp bindings/data.cpp bindings/export.cpp bindings/images.cpp
             bindings/model.cpp bindings/module.cpp bindings/steps.cpp)
if(WIN32)
  include(Windows.cmake)
  return()
endif()

# build/python is a folder for PYTHONPATH: links to the sources, and the compiled module.
set(package ${PROJECT_BINARY_DIR}/python/ferry)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS LIST_DIRECTORIES true ferry/*)
list(FILTER sources EXCLUDE REGEX "__pycache__$")
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE
                COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 2.4 CONFIG REQUIRED)
# With a domain of its own, it shares no state with other nanobind modules, such as onnx's, whose
# libstdc++ may not be ours. The stable ABI applies from Python 3.12 on.
nanobind_add_module(ferry_python NB_SUPPRESS_WARNINGS NB_DOMAIN ferry STABLE_ABI ${bindings})
target_link_libraries(ferry_python PRIVATE ferry::runtime ferry::tools ferry_internal)
set_target_properties(ferry_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
target_link_options(ferry_python PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
get_directory_property(nanobind_library BUILDSYSTEM_TARGETS)
list(FILTER nanobind_library INCLUDE REGEX "^nanobind")
target_compile_options(${nanobind_library} PRIVATE -w)
