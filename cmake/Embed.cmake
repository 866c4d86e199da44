# Makes text files into constants, `constexpr std::string_view NAME`, in a generated header.
#
#   ferry_embed_texts(TARGET HEADER [NAMESPACE NAME] TEXTS NAME=FILE... [PARTS FILE...]
#                     FOR SOURCE...)
#
# The sources of the target that FOR lists may include HEADER. Each of PARTS takes the place of
# @ITS_FILE_NAME@ in the texts.
function(ferry_embed_texts target header)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" NAMESPACE "TEXTS;PARTS;FOR")
  set(constants "")
  foreach(entry IN LISTS arg_TEXTS)
    if(NOT entry MATCHES "^([a-z0-9_]+)=(.+)$")
      message(FATAL_ERROR "${header}: expected NAME=FILE, got ${entry}")
    endif()
    set(name ${CMAKE_MATCH_1})
    file(READ ${CMAKE_MATCH_2} text)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_MATCH_2} ${arg_PARTS})
    foreach(part IN LISTS arg_PARTS)
      file(READ ${part} part_text)
      cmake_path(GET part FILENAME mark)
      string(REPLACE "@${mark}@" "${part_text}" text "${text}")
    endforeach()
    string(APPEND constants "constexpr std::string_view ${name} = R\"text(${text})text\";\n")
  endforeach()
  if(arg_NAMESPACE)
    set(constants "namespace ${arg_NAMESPACE} {\n${constants}}\n")
  endif()
  file(CONFIGURE OUTPUT generated/${header} @ONLY CONTENT "#include <string_view>\n@constants@")
  set_source_files_properties(${arg_FOR} TARGET_DIRECTORY ${target} PROPERTIES
    INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)
endfunction()
