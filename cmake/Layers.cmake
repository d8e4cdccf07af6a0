add_compile_options(-Wall -Wextra -Wno-missing-field-initializers
                    $<$<BOOL:${INGOT_WARNINGS_AS_ERRORS}>:-Werror>)

# ingot_layer(NAME [USES layer...] [LINKS library...] [EXCEPT subfolder])
#
# Makes src/NAME the library ingot_NAME. A layer sees the headers of the layers that it uses and no others:
# its include directory holds one link, to its own folder.
function(ingot_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "EXCEPT" "USES;LINKS")
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${folder} ${view}/${name} SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(layer_EXCEPT)
    file(GLOB apart ${folder}/${layer_EXCEPT}/*.cpp)
    list(REMOVE_ITEM sources ${apart})
  endif()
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

# ingot_test(LAYER [USES layer...]) makes tests/LAYER/*.cpp the GoogleTest program LAYER_test.
function(ingot_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "USES")
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${name}/*.cpp)
  list(TRANSFORM test_USES PREPEND ingot_)
  add_executable(${name}_test ${sources})
  target_compile_options(${name}_test PRIVATE -O0)
  target_link_libraries(${name}_test PRIVATE ingot_${name} ${test_USES} GTest::gmock GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests)
endfunction()
