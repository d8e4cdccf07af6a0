// Creates LLVM's `TargetMachine` for a target, and owns handles of LLVM's C API.
#pragma once

#include <llvm-c/TargetMachine.h>

#include <memory>

#include "backend/cpu/target.hpp"

namespace ingot::cpu {

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

template <class Handle>
Owned<Handle> owned(Handle* handle, void (*dispose)(Handle*)) {
  return {handle, dispose};
}

Owned<LLVMOpaqueTargetMachine> target_machine(const Target& target, LLVMCodeGenOptLevel level);

}  // namespace ingot::cpu
