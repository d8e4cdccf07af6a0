// The only symbol that libingot_llvm.so exports: a table of the functions in llvm.hpp and digest.hpp.
#pragma once

#include "backend/cpu/digest.hpp"
#include "backend/cpu/llvm.hpp"

namespace ingot::cpu {

struct Backend {
  decltype(&cpu::emit) emit;
  decltype(&cpu::emit_data) emit_data;
  decltype(&cpu::link) link;
  decltype(&cpu::archive) archive;
  decltype(&cpu::host_processor) host_processor;
  decltype(&cpu::features_of) features_of;
  decltype(&cpu::blake3) blake3;
};

extern "C" const Backend ingot_backend;

}  // namespace ingot::cpu
