# ingot_page(TARGET PAGE [STYLE file] [SCRIPTS file...])
#
# Fills the @style@ and @script@ of a text file, and lets the target include the result as a string literal:
# "profile.html.inc" for profile.html.
function(ingot_page target page)
  cmake_parse_arguments(PARSE_ARGV 2 page "" "STYLE" "SCRIPTS")
  cmake_path(GET page PARENT_PATH folder)
  cmake_path(GET page FILENAME name)
  list(TRANSFORM page_STYLE PREPEND ${folder}/)
  list(TRANSFORM page_SCRIPTS PREPEND ${folder}/)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page} ${page_STYLE} ${page_SCRIPTS})

  file(READ ${page} text)
  if(page_STYLE)
    file(READ ${page_STYLE} style)
  endif()
  foreach(file IN LISTS page_SCRIPTS)
    file(READ ${file} part)
    string(APPEND script "${part}")
  endforeach()
  string(CONFIGURE "${text}" text @ONLY)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/pages/${name}.inc CONTENT "R\"page(@text@)page\"\n" @ONLY)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/pages)
endfunction()

# ingot_pages(TARGET FOLDER)
#
# Lets the target include all files of a folder as a list of {name, text}: "library.inc" for the folder library.
function(ingot_pages target folder)
  file(GLOB names CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/${folder} ${folder}/*)
  foreach(name IN LISTS names)
    ingot_page(${target} ${folder}/${name})
    string(APPEND entries "{\"${name}\",\n#include \"${name}.inc\"\n},\n")
  endforeach()
  cmake_path(GET folder FILENAME table)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/pages/${table}.inc CONTENT "${entries}")
endfunction()
