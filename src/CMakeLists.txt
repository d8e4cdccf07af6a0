# The layers, lowest first.

find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
ingot_layer(runtime LINKS Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(ingot_runtime SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
