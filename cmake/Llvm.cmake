# Defines the targets llvm_and_lld and mlir. LLVM's own CMake package is not used, because it insists on every tool
# and library of the distribution being installed, and Ingot needs four.
find_program(LLVM_CONFIG NAMES llvm-config-22 llvm-config HINTS /usr/lib/llvm-22/bin)
if(LLVM_CONFIG)
  execute_process(COMMAND ${LLVM_CONFIG} --version --includedir --libdir OUTPUT_VARIABLE llvm_facts
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  string(REPLACE "\n" ";" llvm_facts "${llvm_facts}")
  list(POP_FRONT llvm_facts llvm_version llvm_headers llvm_libraries)
endif()
if(NOT llvm_version MATCHES "^22\\.")
  unset(LLVM_CONFIG CACHE)
  message(FATAL_ERROR "Ingot needs LLVM 22, LLD and MLIR. On Debian, install llvm-22-dev, liblld-22-dev and "
                      "libmlir-22-dev; elsewhere, put the prefix of conda-forge's llvmdev, lld and mlir in "
                      "CMAKE_PREFIX_PATH.")
endif()

find_library(LLVM_LIBRARY NAMES LLVM-22 LLVM HINTS ${llvm_libraries} REQUIRED)
find_library(LLD_ELF_LIBRARY lldELF HINTS ${llvm_libraries} REQUIRED)
find_library(LLD_WASM_LIBRARY lldWasm HINTS ${llvm_libraries} REQUIRED)
find_library(LLD_COMMON_LIBRARY lldCommon HINTS ${llvm_libraries} REQUIRED)
find_library(ZLIB_LIBRARY z HINTS ${llvm_libraries} REQUIRED)
find_library(ZSTD_LIBRARY zstd HINTS ${llvm_libraries} REQUIRED)

set(lld_archives ${LLD_ELF_LIBRARY} ${LLD_WASM_LIBRARY} ${LLD_COMMON_LIBRARY})
ingot_dependency(llvm_and_lld ${lld_archives} ${LLVM_LIBRARY} ${ZLIB_LIBRARY} ${ZSTD_LIBRARY})
target_include_directories(llvm_and_lld SYSTEM INTERFACE ${llvm_headers})

if(INGOT_MLIR)
  find_library(MLIR_LIBRARY MLIR HINTS ${llvm_libraries} REQUIRED)
  ingot_dependency(mlir ${MLIR_LIBRARY} ${LLVM_LIBRARY})
  target_include_directories(mlir SYSTEM INTERFACE ${llvm_headers})
endif()
