# ferry::runtime for any compiler and configuration, since only C crosses the DLL.
if(CMAKE_SIZEOF_VOID_P EQUAL 4)
  message(FATAL_ERROR "ferry.dll is for 64-bit programs; configure with -A x64")
endif()
if(NOT TARGET ferry::runtime)
  get_filename_component(ferry_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(ferry::runtime SHARED IMPORTED)
  set_target_properties(ferry::runtime PROPERTIES
    IMPORTED_LOCATION "${ferry_prefix}/bin/ferry.dll"
    IMPORTED_IMPLIB "${ferry_prefix}/lib/ferry.lib"
    INTERFACE_INCLUDE_DIRECTORIES "${ferry_prefix}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_17)
  unset(ferry_prefix)
endif()
