find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB native_sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(_native NOMINSIZE NB_SUPPRESS_WARNINGS ${native_sources})
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_link_libraries(_native PRIVATE ingot::compiler Python::NumPy)
# Debian's dlpack.h is older than version 1. The current one comes with TVM FFI, a sister project of DLPack.
ingot_find_python_package(tvm_ffi tvm_ffi)
target_include_directories(_native SYSTEM PRIVATE ${tvm_ffi}/3rdparty/dlpack/include)
# With an RPATH in place of a RUNPATH, the interpreter's own counts too. So conda's Python finds conda's C++
# library, without which PyTorch could not be imported after Ingot.
target_link_options(_native PRIVATE LINKER:--disable-new-dtags)
# For api/importer.hpp, the operators and lowerings, and the template in runtime/fold.hpp.
target_include_directories(_native PRIVATE $<TARGET_PROPERTY:ingot_api,INTERFACE_INCLUDE_DIRECTORIES>)

# The build tree holds an importable package: the module, beside links to the sources.
set(package ${CMAKE_CURRENT_BINARY_DIR}/ingot)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH "$ORIGIN")
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS ingot/*)
list(FILTER sources EXCLUDE REGEX "/__pycache__$")
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()
# torch.compile finds its back end by the entry point that pyproject.toml gives to an installed package.
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/ingot_build_tree-0.dist-info)
file(WRITE ${metadata}/METADATA "Metadata-Version: 2.1\nName: ingot-build-tree\nVersion: 0\n")
file(WRITE ${metadata}/entry_points.txt "[torch_dynamo_backends]\ningot = ingot._torch.backend:compile_graph\n")

if(INGOT_STATIC_LIBRARIES)
  file(GLOB licence ${nanobind_ROOT}/../../nanobind-*.dist-info/licenses/LICENSE)
  file(COPY_FILE "${licence}" ${licences}/nanobind.txt)
  file(GLOB licence ${tvm_ffi}/../apache_tvm_ffi-*.dist-info/licenses/LICENSE)
  file(COPY_FILE "${licence}" ${licences}/dlpack.txt)
endif()
if(SKBUILD)
  install(TARGETS _native ingot_compiler ingot_llvm ingot_mlir npu_backend npu_driver
          LIBRARY DESTINATION ingot COMPONENT wheel NAMELINK_SKIP)
  if(INGOT_STATIC_LIBRARIES)
    install(DIRECTORY ${licences} DESTINATION ${SKBUILD_METADATA_DIR} COMPONENT wheel)
  endif()
endif()
