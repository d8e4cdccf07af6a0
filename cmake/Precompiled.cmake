# Precompiles the outside headers that nearly every file parses. That speeds a build from nothing, but ccache
# keeps none of its objects, and a missing #include goes unseen.

# ingot_precompile(TARGETS target... HEADERS header...)
#
# The first target compiles the headers for all, so all must have the same flags.
function(ingot_precompile)
  cmake_parse_arguments(PARSE_ARGV 0 group "" "" "TARGETS;HEADERS")
  list(POP_FRONT group_TARGETS first)
  list(TRANSFORM group_HEADERS REPLACE ".+" "<\\0>")
  target_precompile_headers(${first} PRIVATE ${group_HEADERS})
  foreach(target IN LISTS group_TARGETS)
    target_precompile_headers(${target} REUSE_FROM ${first})
  endforeach()
endfunction()

set(common algorithm array filesystem functional list map memory optional ranges set span string
           unordered_map unordered_set variant vector fmt/core.h)

get_directory_property(layers DIRECTORY src BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM layers ingot_runtime ingot_llvm ingot_mlir ingot_cli)
ingot_precompile(TARGETS ${layers} HEADERS ${common})
ingot_precompile(TARGETS ingot_cli HEADERS ${common} nlohmann/json.hpp)

if(INGOT_TESTS)
  get_directory_property(tests DIRECTORY tests BUILDSYSTEM_TARGETS)
  list(FILTER tests INCLUDE REGEX "_test$")
  ingot_precompile(TARGETS ${tests} HEADERS ${common} gmock/gmock.h)
endif()
