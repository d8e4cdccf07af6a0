# Links into Ingot's libraries all that they use but the system's C and C++ libraries, for the wheel and the GPU kit.
# Only links change, so the objects are those of any other build. INGOT_STATIC_LIBRARIES is a folder with libfmt.a
# and libzip.a, and the rest are Debian's own.

add_library(arc4random STATIC cmake/arc4random.c)

# Makes a target stand for archives. LLD takes them in any order, and takes from each only what is used.
function(ingot_from_archives target)
  set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${ARGN}"
                                             INTERFACE_LINK_OPTIONS "-fuse-ld=lld;LINKER:--gc-sections")
endfunction()

ingot_from_archives(fmt ${INGOT_STATIC_LIBRARIES}/libfmt.a)
ingot_from_archives(zip ${INGOT_STATIC_LIBRARIES}/libzip.a -l:libz.a arc4random)

file(GLOB llvm_archives ${llvm_libraries}/libLLVM*.a)
file(GLOB mlir_archives ${llvm_libraries}/libMLIR*.a)
list(APPEND llvm_archives -l:libz.a -l:libzstd.a arc4random)
ingot_from_archives(mlir ${mlir_archives} ${llvm_archives})

# LLD refers to Polly and initializes all of LLVM's targets, for link-time optimisation, which Ingot never uses. The
# initializers of unused targets become aliases of X86's, which may run twice, and so those targets are not linked.
execute_process(COMMAND ${LLVM_CONFIG} --targets-built OUTPUT_VARIABLE unused COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(unused UNIX_COMMAND "${unused}")
list(REMOVE_ITEM unused AArch64 ARM RISCV WebAssembly X86)
set(stand_ins LINKER:--defsym=_Z18getPollyPluginInfov=0)
foreach(processor IN LISTS unused)
  list(FILTER llvm_archives EXCLUDE REGEX "/libLLVM${processor}")
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    list(APPEND stand_ins LINKER:--defsym=LLVMInitialize${processor}${part}=LLVMInitializeX86${part})
  endforeach()
endforeach()
ingot_from_archives(llvm_and_lld ${lld_archives} ${llvm_archives})
target_link_options(llvm_and_lld INTERFACE ${stand_ins})

# The licences of what is linked in or compiled in. The Apache licence, to which some refer, is Ingot's own.
set(licences ${PROJECT_BINARY_DIR}/licenses)
file(MAKE_DIRECTORY ${licences})
foreach(package libcli11 libflatbuffers libfmt libprotozero libxxhash libzip libzstd llvm-22 nlohmann-json3 zlib1g)
  file(COPY_FILE /usr/share/doc/${package}-dev/copyright ${licences}/${package}.txt)
endforeach()
file(COPY_FILE /usr/share/doc/opencl-c-headers/copyright ${licences}/opencl-c-headers.txt)
ingot_find_python_package(litert ai_edge_litert)
file(GLOB licence ${litert}-*.dist-info/licenses/LICENSE)
file(COPY_FILE "${licence}" ${licences}/litert.txt)
