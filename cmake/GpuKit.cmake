# The target gpu_kit, and the install component of that name: what `./dev gpu-kit` packs. It is meant for a build
# with Static.cmake.

# The Python package's module again, for any CPython from 3.11 on.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)
file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.cpp)
nanobind_add_module(portable_native BACKEND_MODULE nanobind_backend STABLE_ABI_VERSION 3.11 NOMINSIZE
                    NB_SUPPRESS_WARNINGS ${native_sources})
target_include_directories(portable_native PRIVATE $<TARGET_PROPERTY:_native,INCLUDE_DIRECTORIES>)
target_link_libraries(portable_native PRIVATE ingot::compiler Python::NumPy)
target_link_options(portable_native PRIVATE $<TARGET_PROPERTY:_native,LINK_OPTIONS>)
set_target_properties(portable_native PROPERTIES
  OUTPUT_NAME _native INSTALL_RPATH "$ORIGIN/../../${CMAKE_INSTALL_LIBDIR}" UNITY_BUILD ON)

get_target_property(beside_libraries ingot INSTALL_RPATH)
set_target_properties(backend_test PROPERTIES INSTALL_RPATH ${beside_libraries})
add_custom_target(gpu_kit DEPENDS ingot backend_test portable_native)

set(in_kit COMPONENT gpu_kit EXCLUDE_FROM_ALL)
install(TARGETS ingot backend_test ingot_compiler ingot_llvm ingot_mlir RUNTIME ${in_kit} LIBRARY ${in_kit} NAMELINK_SKIP)
install(TARGETS portable_native DESTINATION python/ingot ${in_kit})
install(DIRECTORY python/ingot bench DESTINATION python ${in_kit}
        FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
install(PROGRAMS bench/gpu_kit/run DESTINATION . ${in_kit})
install(FILES LICENSE DESTINATION . ${in_kit})
install(DIRECTORY ${licences} DESTINATION . ${in_kit})
