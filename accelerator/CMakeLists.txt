# The target `npu-sim`. It sees only Ingot's public headers, and builds alone against an installed Ingot:
#
#   cmake -S accelerator -B build-npu -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25)
project(npu_sim LANGUAGES CXX)
include(GNUInstallDirs)
if(PROJECT_IS_TOP_LEVEL)
  find_package(ingot 0.1 REQUIRED)
endif()

set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# Neither of these two knows Ingot at all.
add_library(npu_device STATIC device/isa.cpp device/memories.cpp device/program.cpp device/simulator.cpp
                              device/units.cpp)
target_include_directories(npu_device PUBLIC .)
target_compile_features(npu_device PUBLIC cxx_std_20)
target_compile_options(npu_device PRIVATE -ffp-contract=off)  # the vector unit rounds after each operation

add_library(npu_scheduler STATIC compiler/scheduler.cpp compiler/tiling.cpp compiler/tokens.cpp)
target_link_libraries(npu_scheduler PUBLIC npu_device)

add_library(npu_backend MODULE backend.cpp compiler/constants.cpp compiler/fusion.cpp compiler/images.cpp
                               compiler/operators.cpp)
target_link_libraries(npu_backend PRIVATE npu_scheduler ingot::compiler)

add_library(npu_driver MODULE driver.cpp)
target_link_libraries(npu_driver PRIVATE npu_device)
target_include_directories(npu_driver PRIVATE $<TARGET_PROPERTY:ingot::runtime,INTERFACE_INCLUDE_DIRECTORIES>)

# Ingot finds a plug-in that lies beside its own libraries.
foreach(role backend driver)
  target_link_options(npu_${role} PRIVATE LINKER:--no-undefined)
  set_target_properties(npu_${role} PROPERTIES
    OUTPUT_NAME ingot-${role}-npu-sim LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib INSTALL_RPATH "$ORIGIN")
endforeach()
install(TARGETS npu_backend npu_driver LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
