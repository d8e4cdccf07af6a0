# The soak knows only the C API, so a build with a sanitizer needs no compiler: it takes another build's models.
# It links the layer, since clang leaves a sanitizer's symbols undefined in a shared library.
add_executable(soak soak.cpp)
target_compile_options(soak PRIVATE -O1)
target_link_libraries(soak PRIVATE ingot_runtime Threads::Threads)
add_dependencies(soak toy_driver)

set(environment INGOT_PLUGIN_PATH=${PROJECT_BINARY_DIR}/plugins INGOT_CACHE=0)
set(plain_flags "")
set(faulty_flags --device toy,number=37 --device cpu,threads=1)
set(replicated_flags --device toy,number=5 --device toy --device cpu,threads=1)
set(source ${CMAKE_CURRENT_SOURCE_DIR}/model.graph)
foreach(model plain faulty replicated)
  add_custom_command(OUTPUT ${model}.ingot DEPENDS ${source} ingot toy_backend toy_driver
    COMMAND ${CMAKE_COMMAND} -E env ${environment} $<TARGET_FILE:ingot> compile ${source} ${${model}_flags} -o ${model}.ingot)
endforeach()
add_custom_target(soak_models ALL DEPENDS plain.ingot faulty.ingot replicated.ingot)

add_test(NAME soak COMMAND soak ${CMAKE_CURRENT_BINARY_DIR} 40000)
# glibc would count what its threads' caches slowly gather as memory in use.
set_tests_properties(soak PROPERTIES ENVIRONMENT "${environment};GLIBC_TUNABLES=glibc.malloc.tcache_count=0")
