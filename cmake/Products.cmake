# What users link and run: two shared libraries made of the layers, the command, and their CMake package.
include(CheckLinkerFlag)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# ingot_product(TARGET NAME LAYERS layer... EXPORTS pattern...)
#
# Makes libingot_NAME.so, which users know as ingot::NAME. It shows only the symbols that match a pattern.
function(ingot_product target name)
  cmake_parse_arguments(PARSE_ARGV 2 product "" "" "LAYERS;EXPORTS")
  add_library(${target} SHARED)
  add_library(ingot::${name} ALIAS ${target})
  foreach(layer IN LISTS product_LAYERS)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:ingot_${layer}>)
    target_link_libraries(${target} PRIVATE ingot_${layer})
  endforeach()
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  ingot_exports(${target} ${product_EXPORTS})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ingot_${name} EXPORT_NAME ${name} SOVERSION ${PROJECT_VERSION_MAJOR})
endfunction()

ingot_product(ingot_c_runtime runtime LAYERS runtime EXPORTS "ingot_*")
target_link_options(ingot_c_runtime PRIVATE LINKER:--gc-sections)
# Identical code folding merges the copies that templates make, a fifteenth of the library. GNU ld lacks it.
check_linker_flag(CXX LINKER:--icf=safe linker_folds_code)
target_link_options(ingot_c_runtime PRIVATE $<$<BOOL:${linker_folds_code}>:LINKER:--icf=safe>)

# The Python package binds the builder of Graph IR, its operators and the lowerings directly, so the library shows
# these too. No installed header declares them, and they promise nothing.
set(for_python "_ZN5ingot*ERKNS_3DimES2_" "_ZN5ingot9to_string*3DimE" "_ZN5ingot6traits*" "_ZN5ingot16arithmetic_dtype*")
foreach(scope 3Dim 5graph 3ops 9lowerings)
  list(APPEND for_python "_ZN5ingot${scope}*" "_ZNK5ingot${scope}*" "_ZT?N5ingot${scope}*")
endforeach()
# The C API for language models. The runtime's C API stays hidden, since a program may link both libraries.
set(for_c "ingot_language_*" "ingot_generation_*" "ingot_sequence_*")
# Mangled names: all of namespace ingot::v1, and the type information of the public exceptions.
ingot_product(ingot_compiler compiler LAYERS api cli
              EXPORTS "_ZN5ingot2v1*" "_ZNK5ingot2v1*" "_ZT?N5ingot5ErrorE" "_ZT?N5ingot13InternalErrorE"
                      "_ZT?N5ingot14QueueFullErrorE" "_ZT?N5ingot13DeadlineErrorE" "_ZT?N5ingot14CancelledErrorE"
                      "_ZT?N5ingot7StoppedE" ${for_python} ${for_c})
# Its own calls stay direct, and no other copy of those symbols can replace them.
target_link_options(ingot_compiler PRIVATE LINKER:-Bsymbolic)
target_compile_features(ingot_compiler INTERFACE cxx_std_20)

add_executable(ingot src/main.cpp)
target_link_libraries(ingot PRIVATE ingot::compiler)
file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(ingot PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                                       INSTALL_RPATH "$ORIGIN/${libraries}")

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ingot)
install(TARGETS ingot)
install(TARGETS ingot_llvm LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
if(INGOT_MLIR)
  install(TARGETS ingot_mlir LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
install(TARGETS ingot_c_runtime ingot_compiler EXPORT ingot)
install(DIRECTORY include/ingot TYPE INCLUDE)
install(EXPORT ingot NAMESPACE ingot:: FILE ingot-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(ingot-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ingot-config-version.cmake DESTINATION ${package_folder})
