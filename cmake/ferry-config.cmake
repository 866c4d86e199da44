# find_package(ferry) gives ferry::runtime and, unless only that was built, ferry::tools.
# Either can be asked for as a component.
include("${CMAKE_CURRENT_LIST_DIR}/ferry-targets.cmake")

foreach(ferry_component IN LISTS ferry_FIND_COMPONENTS)
  if(TARGET ferry::${ferry_component})
    set(ferry_${ferry_component}_FOUND TRUE)
  elseif(ferry_FIND_REQUIRED_${ferry_component})
    set(ferry_FOUND FALSE)
    set(ferry_NOT_FOUND_MESSAGE "this ferry has no component \"${ferry_component}\"")
  endif()
endforeach()
unset(ferry_component)
