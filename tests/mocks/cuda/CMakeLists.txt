# A folder that stands in for NVIDIA's libraries when it is in LD_LIBRARY_PATH.
set(emulator ${cuda_emulator_folder})
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(cuda_emulator SHARED ${sources})
set_source_files_properties(modules.cpp PROPERTIES COMPILE_DEFINITIONS
  "HOST_COMPILER=\"${CMAKE_CXX_COMPILER}\";BUILTINS=\"${CMAKE_CURRENT_SOURCE_DIR}/builtins.hpp\"")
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
