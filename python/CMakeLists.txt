# build/python is a folder for PYTHONPATH: links to the sources, and the compiled module.
set(package ${PROJECT_BINARY_DIR}/python/ferry)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS LIST_DIRECTORIES true ferry/*)
list(FILTER sources EXCLUDE REGEX "__pycache__$")
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
