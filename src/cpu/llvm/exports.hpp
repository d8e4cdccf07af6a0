// The one symbol of libingot_llvm.so: the functions of backend.hpp, as that library defines them.
#pragma once

#include "cpu/llvm/backend.hpp"

namespace ingot::cpu {

struct Backend {
  decltype(&cpu::emit) emit;
  decltype(&cpu::emit_data) emit_data;
  decltype(&cpu::link) link;
  decltype(&cpu::archive) archive;
  decltype(&cpu::host_processor) host_processor;
  decltype(&cpu::features_of) features_of;
};

extern "C" const Backend ingot_backend;

}  // namespace ingot::cpu
