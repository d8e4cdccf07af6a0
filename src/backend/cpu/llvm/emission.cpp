// Optimises and emits a routine. Kernel IR has already chosen the vectors, unrolled the tiles and hoisted the
// invariants, so a few scalar clean-ups take the place of LLVM's -O2, which would take several times as long.
#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <llvm/Analysis/ConstantFolding.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include "backend/cpu/llvm/machine.hpp"
#include "backend/cpu/llvm/translation.hpp"
#include "support/error.hpp"

namespace ingot::cpu {
namespace {

constexpr const char* kernel_passes =
    "mem2reg,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),adce";
constexpr const char* entry_passes = "mem2reg,early-cse,simplifycfg";

[[noreturn]] void llvm_failed(char* message) {
  broken(fmt::format("LLVM says: {}", owned(message, LLVMDisposeMessage).get()));
}

/// An LLVM module under construction.
class Unit {
 public:
  Unit(const std::string& name, const Target& target, LLVMCodeGenOptLevel level = LLVMCodeGenLevelDefault)
      : machine_(target_machine(target, level)),
        context_(owned(LLVMContextCreate(), LLVMContextDispose)),
        module_(owned(LLVMModuleCreateWithNameInContext(name.c_str(), context_.get()), LLVMDisposeModule)) {
    LLVMSetTarget(module_.get(), owned(LLVMGetTargetMachineTriple(machine_.get()), LLVMDisposeMessage).get());
    LLVMSetModuleDataLayout(module_.get(),
                            owned(LLVMCreateTargetDataLayout(machine_.get()), LLVMDisposeTargetData).get());
  }

  llvm::Module& module() const { return *llvm::unwrap(module_.get()); }

  void run_passes(llvm::Function& function, const char* passes) const {
    char* message = nullptr;
    if (LLVMVerifyModule(module_.get(), LLVMReturnStatusAction, &message) != 0) llvm_failed(message);
    LLVMDisposeMessage(message);
    const auto options = owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
    invariant(
        LLVMRunPassesOnFunction(llvm::wrap(&function), passes, machine_.get(), options.get()) == nullptr,
        "LLVM lacks a pass");
  }

  std::string write(Format format) const {
    if (format == Format::llvm)
      return owned(LLVMPrintModuleToString(module_.get()), LLVMDisposeMessage).get();
    char* message = nullptr;
    LLVMMemoryBufferRef output = nullptr;
    const LLVMCodeGenFileType kind = format == Format::object ? LLVMObjectFile : LLVMAssemblyFile;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine_.get(), module_.get(), kind, &message, &output) != 0)
      llvm_failed(message);
    const auto buffer = owned(output, LLVMDisposeMemoryBuffer);
    return {LLVMGetBufferStart(buffer.get()), LLVMGetBufferSize(buffer.get())};
  }

 private:
  Owned<LLVMOpaqueTargetMachine> machine_;
  Owned<LLVMOpaqueContext> context_;
  Owned<LLVMOpaqueModule> module_;
};

/// Wraps divisions by run-time values in `freeze`. Otherwise loop strength reduction, which rebuilds
/// addresses from their formulas, would move such a division back into the innermost loop.
void freeze_divisions(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    if (!instruction.isIntDivRem() || llvm::isa<llvm::Constant>(instruction.getOperand(1))) continue;
    auto* const frozen = new llvm::FreezeInst(&instruction, "", std::next(instruction.getIterator()));
    instruction.replaceAllUsesWith(frozen);
    frozen->setOperand(0, &instruction);
  }
}

/// Turns masked stores of one lane into scalar stores. LLVM 22 would do the same, but loses a truncation that
/// it has folded into the store.
void unmask_single_lanes(llvm::Function& function) {
  for (llvm::Instruction& instruction : llvm::make_early_inc_range(llvm::instructions(function))) {
    const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    if (call == nullptr || call->getIntrinsicID() != llvm::Intrinsic::masked_store) continue;
    const auto* mask = llvm::dyn_cast<llvm::Constant>(call->getArgOperand(2));
    std::vector<unsigned> active;
    for (unsigned lane = 0; mask != nullptr && mask->getAggregateElement(lane) != nullptr; ++lane) {
      if (mask->getAggregateElement(lane)->isOneValue()) active.push_back(lane);
    }
    if (active.size() != 1) continue;
    llvm::IRBuilder<> ir(&instruction);
    llvm::Value* const element = ir.CreateExtractElement(call->getArgOperand(0), active.front());
    ir.CreateAlignedStore(element,
                          ir.CreateConstGEP1_32(element->getType(), call->getArgOperand(1), active.front()),
                          llvm::Align(1));
    instruction.eraseFromParent();
  }
}

/// Declares each callee with the type of its call, because WebAssembly's linker checks declarations against
/// definitions.
void declare_as_called(llvm::Function& function) {
  llvm::Module& module = *function.getParent();
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* const call = llvm::dyn_cast<llvm::CallInst>(&instruction);
    auto* const address =
        call != nullptr ? llvm::dyn_cast<llvm::Constant>(call->getCalledOperand()) : nullptr;
    if (address == nullptr) continue;
    auto* const callee =
        llvm::dyn_cast<llvm::Function>(llvm::ConstantFoldConstant(address, module.getDataLayout()));
    if (callee == nullptr) continue;
    call->setCalledOperand(callee);
    if (callee->getFunctionType() == call->getFunctionType()) continue;
    invariant(callee->isDeclaration(), "a routine calls itself with other arguments than it takes");
    auto* const typed = llvm::Function::Create(call->getFunctionType(), callee->getLinkage(), "", module);
    typed->setVisibility(callee->getVisibility());
    typed->takeName(callee);
    callee->replaceAllUsesWith(typed);
    callee->eraseFromParent();
  }
}

void set_attributes(llvm::Function& function, const Target& target) {
  const std::string vector_bits = std::to_string(8 * target.vector_bytes);
  function.addFnAttr("tune-cpu", target.tuning);
  function.addFnAttr("prefer-vector-width", vector_bits);
  function.addFnAttr("min-legal-vector-width", vector_bits);
  function.addFnAttr("no-builtins");
  function.setDoesNotThrow();
}

}  // namespace

std::string emit(const Routine& routine, const Target& target, Format format) {
  // Unoptimised code is a few times as large, which a microcontroller or a download cannot afford.
  const bool skips_optimization =
      routine.is_cold && !target.is_microcontroller() && target.architecture != Architecture::wasm32;
  const Unit unit(routine.name, target, skips_optimization ? LLVMCodeGenLevelNone : LLVMCodeGenLevelDefault);
  llvm::Function& function = translate(routine, target, unit.module());
  set_attributes(function, target);
  const char* const passes = routine.role == Routine::Role::kernel ? kernel_passes : entry_passes;
  unit.run_passes(function, skips_optimization ? "simplifycfg" : passes);
  freeze_divisions(function);
  unmask_single_lanes(function);
  declare_as_called(function);
  if (target.architecture == Architecture::arm) {
    unit.run_passes(function, "scalarizer");
    for (llvm::Function* const added : expand_library_calls(function, target)) {
      set_attributes(*added, target);
      unit.run_passes(*added, kernel_passes);
    }
  }
  return unit.write(format);
}

std::string emit_data(const std::string& name, std::span<const std::byte> bytes, const Target& target) {
  const Unit unit(name, target);
  llvm::Module& module = unit.module();
  llvm::Constant* const contents = llvm::ConstantDataArray::get(
      module.getContext(), llvm::ArrayRef(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()));
  llvm::GlobalVariable* const data = module.getOrInsertGlobal(name, contents->getType());
  data->setInitializer(contents);
  data->setConstant(true);
  data->setVisibility(llvm::GlobalValue::HiddenVisibility);
  data->setAlignment(llvm::Align(cache_line_bytes));
  return unit.write(Format::object);
}

}  // namespace ingot::cpu
