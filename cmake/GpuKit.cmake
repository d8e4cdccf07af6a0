# The target gpu_kit, and the install component of that name: what `./dev gpu-kit` packs. Its programs are the
# normal build's objects linked anew, and need nothing but glibc, through which they load the GPU's libraries.
# STATIC_LIBRARIES is a folder with libfmt.a and libzip.a.

get_directory_property(source_targets DIRECTORY src BUILDSYSTEM_TARGETS)
foreach(target IN LISTS source_targets)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL STATIC_LIBRARY)
    list(APPEND layers ${target})
  endif()
endforeach()

# The layers go by their files, since their targets would bring the shared fmt, stb and zip along.
add_library(static_layers INTERFACE)
add_dependencies(static_layers ${layers})
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>")
target_link_directories(static_layers INTERFACE ${STATIC_LIBRARIES})
target_link_libraries(static_layers INTERFACE ${layers} -l:libfmt.a -l:libstb.a -l:libzip.a -l:libz.a)
# LLD takes archives in any order.
target_link_options(static_layers INTERFACE -fuse-ld=lld LINKER:--gc-sections,--strip-all,--build-id=sha1)

execute_process(COMMAND ${LLVM_CONFIG} --link-static --libs x86 dtlto lto option
                OUTPUT_VARIABLE llvm_archives ERROR_QUIET)
execute_process(COMMAND ${LLVM_CONFIG} --targets-built OUTPUT_VARIABLE processors COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${LLVM_CONFIG} --libdir OUTPUT_VARIABLE llvm_folder OUTPUT_STRIP_TRAILING_WHITESPACE)
separate_arguments(llvm_archives UNIX_COMMAND "${llvm_archives}")
separate_arguments(processors UNIX_COMMAND "${processors}")
list(FILTER llvm_archives EXCLUDE REGEX Polly)
list(REMOVE_ITEM processors X86)

add_library(static_llvm INTERFACE)
target_link_directories(static_llvm INTERFACE ${llvm_folder})
target_link_libraries(static_llvm INTERFACE ${LLD_ELF_LIBRARY} ${LLD_COMMON_LIBRARY} ${llvm_archives} -l:libzstd.a)
# For link-time optimisation, which Ingot never asks of it, LLD names Polly and starts every one of LLVM's
# targets. Here each start is X86's, which may be repeated, and so the others stay out.
target_link_options(static_llvm INTERFACE LINKER:--defsym=_Z18getPollyPluginInfov=0)
foreach(processor IN LISTS processors)
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    target_link_options(static_llvm INTERFACE
                        LINKER:--defsym=LLVMInitialize${processor}${part}=LLVMInitializeX86${part})
  endforeach()
endforeach()

# ingot_static(PROGRAM [library...]) links PROGRAM again, as static_PROGRAM. The objects of cpu/llvm define all
# that cpu/backend.cpp does, so the linker leaves that one in its archive.
function(ingot_static program)
  add_executable(static_${program} EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${program}> $<TARGET_OBJECTS:ingot_llvm>)
  target_link_libraries(static_${program} PRIVATE static_layers static_llvm ${ARGN})
  target_link_options(static_${program} PRIVATE -static-libstdc++ -static-libgcc)
  set_target_properties(static_${program} PROPERTIES
    OUTPUT_NAME ${program} RUNTIME_OUTPUT_DIRECTORY gpu-kit LINKER_LANGUAGE CXX SKIP_BUILD_RPATH ON)
endfunction()

find_package(GTest REQUIRED)
ingot_static(ingot)
ingot_static(cpu_test GTest::gmock GTest::gtest_main)

# The Python package, for any CPython from 3.11 on. It has no LLVM, so it only loads modules.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
find_package(nanobind CONFIG REQUIRED)
file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.cpp)
nanobind_add_module(portable_native BACKEND_MODULE nanobind_backend STABLE_ABI_VERSION 3.11 NOMINSIZE
                    NB_SUPPRESS_WARNINGS ${native_sources})
target_include_directories(portable_native PRIVATE include)
target_link_libraries(portable_native PRIVATE static_layers Python::NumPy)
target_link_options(portable_native PRIVATE LINKER:--exclude-libs=ALL)
set_target_properties(portable_native PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY gpu-kit SKIP_BUILD_RPATH ON EXCLUDE_FROM_ALL ON
  EXPORT_COMPILE_COMMANDS OFF)

add_custom_target(gpu_kit DEPENDS static_ingot static_cpu_test portable_native)

set(in_kit COMPONENT gpu_kit EXCLUDE_FROM_ALL)
install(TARGETS static_ingot static_cpu_test DESTINATION bin ${in_kit})
install(TARGETS portable_native DESTINATION python/ingot ${in_kit})
install(DIRECTORY python/ingot bench/ DESTINATION python ${in_kit}
        FILES_MATCHING PATTERN *.py PATTERN __pycache__ EXCLUDE)
install(PROGRAMS bench/gpu_kit/run DESTINATION . ${in_kit})
install(FILES LICENSE DESTINATION . ${in_kit})
