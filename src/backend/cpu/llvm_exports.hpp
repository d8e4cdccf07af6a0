// The one symbol of libingot_llvm.so: the functions of llvm.hpp and digest.hpp, as that library defines
// them.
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
