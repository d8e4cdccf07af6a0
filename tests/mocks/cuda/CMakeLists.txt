# A folder that stands in for NVIDIA's libraries when it is in LD_LIBRARY_PATH.
set(emulator ${PROJECT_BINARY_DIR}/cuda-emulator)
file(GLOB sources CONFIGURE_DEPENDS emulator/*.cpp)
add_library(cuda_emulator SHARED ${sources})
set_source_files_properties(emulator/modules.cpp PROPERTIES COMPILE_DEFINITIONS
  "HOST_COMPILER=\"${CMAKE_CXX_COMPILER}\";BUILTINS=\"${CMAKE_CURRENT_SOURCE_DIR}/emulator/builtins.hpp\"")
target_link_libraries(cuda_emulator PRIVATE ${CMAKE_DL_LIBS})
target_link_options(cuda_emulator PRIVATE LINKER:--build-id=sha1)  # as NVRTC has, for the compile cache's keys
set_target_properties(cuda_emulator PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${emulator} CXX_VISIBILITY_PRESET default)
file(MAKE_DIRECTORY ${emulator})
foreach(name libcuda.so.1 libnvrtc.so.13)
  file(CREATE_LINK libcuda_emulator.so ${emulator}/${name} SYMBOLIC)
endforeach()
# The libraries that a machine may lack are in a folder of their own.
file(MAKE_DIRECTORY ${emulator}/libraries)
foreach(name libcublasLt.so.13 libcudnn.so.9)
  file(CREATE_LINK ../libcuda_emulator.so ${emulator}/libraries/${name} SYMBOLIC)
endforeach()

# The property tests of the CPU, on each device. PoCL compiles on one core, and takes longer than all other tests.
foreach(shard 0 1)
  add_test(NAME opencl_${shard} COMMAND cpu_test)
  set_tests_properties(opencl_${shard} PROPERTIES
    ENVIRONMENT "INGOT_TEST_DEVICE=opencl;GTEST_TOTAL_SHARDS=2;GTEST_SHARD_INDEX=${shard}")
endforeach()
add_test(NAME emulated_cuda COMMAND cpu_test)
set_tests_properties(emulated_cuda PROPERTIES ENVIRONMENT "INGOT_TEST_DEVICE=cuda;LD_LIBRARY_PATH=${emulator}")

add_executable(places_test places_test.cpp)
target_compile_options(places_test PRIVATE -O0)
target_link_libraries(places_test PRIVATE ingot::compiler ingot::runtime GTest::gmock GTest::gtest_main)
add_test(NAME places COMMAND places_test)
set_tests_properties(places PROPERTIES ENVIRONMENT "INGOT_CACHE=0;LD_LIBRARY_PATH=${emulator}")
