// The class that lowers one routine of the entry point's code. host.cpp and host_objects.cpp implement it.
#pragma once

#include "backend/cpu/host/host_context.hpp"
#include "backend/cpu/llvm.hpp"

namespace ingot::cpu {

/// The state that all routines of a program share, and the routines that are finished so far.
struct HostProgram {
  const instr::Program& program;
  GlobalLayout globals;
  std::vector<Routine> routines{};
  /// The name of the routine that copies memory for cold routines, once one of them needs it.
  std::optional<std::string> copier{};
};

class HostRoutine {
 public:
  /// `function` is the number of the program's function that this routine is, or is a part of.
  HostRoutine(HostProgram& whole, const FrameLayout& layout, HostContext::Role role,
              std::optional<std::size_t> function = std::nullopt, bool is_cold = false);

  void add_entry(Instructions body) &&;
  void add_function(Instructions body) &&;

 private:
  using Instruction = instr::Instruction;
  using Operand = instr::Operand;
  using Val = kernel::Val;

  std::string add_part(Instructions instructions) &&;
  std::string finish(std::string name, Routine::Role role);

  // Memory.
  Val is_safe_size(const Dim& bytes);
  void allocate_arena();
  /// Returns a tensor's address, or an object's second word: its constructor's number or its code.
  Val address_of(const Operand& operand);
  /// Returns the heap block that holds the operand, or 0 if it owns none.
  Val owner_of(const Operand& operand);
  /// Stores an operand's heap block in its frame slot, and `word` in the next slot if the buffer is counted.
  void bind(const Operand& operand, Val owner, Val word);
  Val load(const Operand& operand, DType dtype);
  const std::string& copier();
  void copy(Val destination, Val source, const Dim& bytes);

  /// Emits a check for cancellation before `block`, which is the body of a loop or of a function.
  void poll_before(Instructions block);

  // Each `lower` emits the code that will execute its instructions.
  void lower(Instructions block);
  void lower(const instr::Launch& launch, const Instruction& instruction);
  void enqueue(const instr::KernelVariant& variant, const std::vector<Val>& addresses,
               const std::vector<Val>& integers);
  void call(const instr::Launch& launch, const instr::KernelVariant& variant, const std::vector<Val>& words);
  void lower(const instr::Copy& action, const Instruction& instruction);
  void lower(const instr::Check& check, const Instruction& instruction);
  void lower(const instr::Define& define, const Instruction& instruction);
  void lower(const instr::Read& read, const Instruction& instruction);
  void lower(const instr::Allocate& allocate, const Instruction& instruction);
  void lower(const instr::Release& release, const Instruction& instruction);
  void lower(const instr::Grow& grow, const Instruction& instruction);
  void lower(const instr::Mark& mark, const Instruction& instruction);
  void lower(const instr::Branch& branch, const Instruction& instruction);
  void lower(const instr::Loop& loop, const Instruction& instruction);

  // Objects.
  Val record_of(const Operand& operand);
  void retain(Val owner);
  Val counted_owner_of(const Operand& operand);
  void emit_switch(Val number, std::int64_t first, std::span<const instr::Block> blocks);
  void lower(const instr::Create& create, const Instruction& instruction);
  void lower(const instr::Share& share, const Instruction& instruction);
  void lower(const instr::Pack& pack, const Instruction& instruction);
  void lower(const instr::Unpack& unpack, const Instruction& instruction);
  void lower(const instr::Switch& choice, const Instruction& instruction);
  void lower(const instr::Call& action, const Instruction& instruction);
  static void lower(const instr::Function& function, const Instruction& instruction);

  HostProgram& whole_;
  const instr::Program& program_;
  const FrameLayout& layout_;
  std::optional<std::size_t> function_;
  /// See `Routine::is_cold`.
  bool is_cold_;
  HostContext host_;
  kernel::Builder& code_;
};

}  // namespace ingot::cpu
