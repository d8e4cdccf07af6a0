# Shortens the build of llama-cpp-python for the benchmark. CMake reads it after that package's project() call.
# All of ggml, and each file of libllama that runs for every batch of a Llama, keep their default flags.

set(LLAVA_BUILD OFF)
set(LLAMA_BUILD_COMMON OFF)

function(shorten_llama_build)
  set(folder ${CMAKE_SOURCE_DIR}/vendor/llama.cpp)
  set_property(DIRECTORY ${folder}/vendor PROPERTY EXCLUDE_FROM_ALL ON)

  file(GLOB cold ${folder}/src/llama-*.cpp)
  list(FILTER cold INCLUDE REGEX "/llama-(chat|grammar|sampler|quant|model-saver|kv-cache-.*|memory-.*)\\.cpp$")
  # These two repeat private names of other architectures, so they stay out of the unity file.
  set(clashing ${folder}/src/models/glm5-next.cpp ${folder}/src/models/modern-bert.cpp)
  set_source_files_properties(${cold} ${clashing} TARGET_DIRECTORY llama PROPERTIES COMPILE_OPTIONS -O0)

  # All other architectures but Llama are one unity file.
  file(GLOB models ${folder}/src/models/*.cpp)
  list(REMOVE_ITEM models ${folder}/src/models/llama.cpp ${clashing})
  list(TRANSFORM models REPLACE "(.+)" "#include \"\\1\"\n" OUTPUT_VARIABLE includes)
  set(unity ${CMAKE_BINARY_DIR}/other_architectures.cpp)
  file(WRITE ${unity} ${includes})
  set_source_files_properties(${models} TARGET_DIRECTORY llama PROPERTIES HEADER_FILE_ONLY ON)
  set_source_files_properties(${unity} TARGET_DIRECTORY llama PROPERTIES COMPILE_OPTIONS -O0)
  target_sources(llama PRIVATE ${unity})
  set_target_properties(llama PROPERTIES UNITY_BUILD OFF)
endfunction()

cmake_language(DEFER CALL shorten_llama_build)
