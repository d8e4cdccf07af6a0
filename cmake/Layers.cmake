add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    $<$<BOOL:${INGOT_WARNINGS_AS_ERRORS}>:-Werror>)

# ingot_layer(NAME FOLDER [USES layer...] [LINKS library...] [EXCEPT subfolder...])
#
# Makes src/FOLDER the library ingot_NAME. A layer sees the headers of the layers that it uses and no others,
# because its include directory holds links to its own files alone. The excepted subfolders are other libraries.
function(ingot_layer name folder)
  cmake_parse_arguments(PARSE_ARGV 2 layer "" "" "USES;LINKS;EXCEPT")
  set(root ${PROJECT_SOURCE_DIR}/src/${folder})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${root} ${root}/*)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${root}/*.cpp)
  foreach(subfolder IN LISTS layer_EXCEPT)
    list(REMOVE_ITEM entries ${subfolder})
    list(FILTER sources EXCLUDE REGEX "/src/${folder}/${subfolder}/")
  endforeach()
  file(MAKE_DIRECTORY ${view}/${folder})
  foreach(entry IN LISTS entries)
    file(CREATE_LINK ${root}/${entry} ${view}/${folder}/${entry} SYMBOLIC)
  endforeach()
  list(TRANSFORM layer_USES PREPEND ingot_)

  add_library(ingot_${name} STATIC ${sources})
  # A unity build compiles each folder as one file.
  set_target_properties(ingot_${name} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH parent)
    cmake_path(GET parent FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  target_include_directories(ingot_${name} PUBLIC $<BUILD_INTERFACE:${view}>
                                                  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(ingot_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LINKS})
endfunction()

# ingot_dependency(NAME library...) names what Ingot links from outside, so that Static.cmake can replace it.
function(ingot_dependency name)
  add_library(${name} INTERFACE)
  target_link_libraries(${name} INTERFACE ${ARGN})
endfunction()

# Shared libraries lie side by side, in the build tree and once installed, and find each other there.
set(CMAKE_BUILD_RPATH ${PROJECT_BINARY_DIR}/lib)

# ingot_exports(TARGET pattern...) makes a shared library show only the symbols that match a pattern.
function(ingot_exports target)
  set(script ${PROJECT_BINARY_DIR}/${target}.exports)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${ARGN}; local: *; };\n")
  target_link_options(${target} PRIVATE LINKER:--version-script=${script},--no-undefined)
  set_target_properties(${target} PROPERTIES
    LINK_DEPENDS ${script} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib INSTALL_RPATH "$ORIGIN"
    INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()
