# find_package(ferry) gives ferry::runtime and, unless only that was built, ferry::tools.
# Either can be asked for as a component.
include("${CMAKE_CURRENT_LIST_DIR}/ferry-targets.cmake")

# Windows has no run path, so a program needs ferry's DLLs beside it. Elsewhere this does nothing.
function(ferry_copy_dlls target)
  if(NOT WIN32)
    return()
  endif()
  get_target_property(library ferry::runtime IMPORTED_LOCATION)
  get_filename_component(folder "${library}" DIRECTORY)
  file(GLOB_RECURSE dlls RELATIVE "${folder}" "${folder}/*.dll")
  foreach(dll IN LISTS dlls)
    add_custom_command(TARGET ${target} POST_BUILD VERBATIM COMMAND "${CMAKE_COMMAND}" -E
                       copy_if_different "${folder}/${dll}" "$<TARGET_FILE_DIR:${target}>/${dll}")
  endforeach()
endfunction()

foreach(ferry_component IN LISTS ferry_FIND_COMPONENTS)
  if(TARGET ferry::${ferry_component})
    set(ferry_${ferry_component}_FOUND TRUE)
  elseif(ferry_FIND_REQUIRED_${ferry_component})
    set(ferry_FOUND FALSE)
    set(ferry_NOT_FOUND_MESSAGE "this ferry has no component \"${ferry_component}\"")
  endif()
endforeach()
unset(ferry_component)
