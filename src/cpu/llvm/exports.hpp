// The one symbol of libingot_llvm.so: the functions of backend.hpp, as that library defines them.
#pragma once

#include "cpu/llvm/backend.hpp"

namespace ingot::cpu {

struct Backend {
  decltype(&cpu::emit) emit;
  decltype(&cpu::link) link;
  decltype(&cpu::host_processor) host_processor;
  decltype(&cpu::is_processor) is_processor;
};

extern "C" const Backend ingot_backend;

}  // namespace ingot::cpu
