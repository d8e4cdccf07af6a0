// The state of the entry point's code: the layout of its globals and stack frames, and helpers that emit
// accesses to them and calls of the runtime (`abi::Host`).
#pragma once

#include <map>
#include <span>

#include "ir/instr/ir.hpp"
#include "ir/kernel/builder.hpp"

namespace ingot::cpu {

using Instructions = std::span<const instr::Instruction>;

/// The layout of the i64 words that all routines of a run share. They are on the entry point's stack.
struct GlobalLayout {
  explicit GlobalLayout(const instr::Program& program);

  static constexpr std::int64_t arena = 0;
  /// How many more instructions loops and functions may run before they poll the host.
  static constexpr std::int64_t countdown = 1;
  std::map<std::string, std::int64_t> symbols;
  /// The offset of the *exchange*, the record that passes arguments and results between functions. It comes
  /// last, and is as long as the longest such record.
  std::int64_t exchange = 2;
  std::int64_t words = 0;
};

/// The stack frame of the program or of one function call: a word for each symbol and allocated buffer, and
/// two for a reference-counted buffer. All parts of a routine share its frame.
struct FrameLayout {
  FrameLayout(const instr::Program& program, Instructions body);

  /// The slot that records whether a function ended in a tail call, and of which kind.
  static constexpr std::int64_t outcome = 0;
  std::map<std::string, std::int64_t> symbols;
  std::map<instr::BufferId, std::int64_t> allocations;
  std::int64_t words = 1;
  /// The longest array that is passed to a kernel or to the host.
  std::size_t longest_array = 2;
};

/// The builder of one routine, with access to its frame, the globals and the runtime. Addresses are i64s.
class HostContext {
 public:
  using Val = kernel::Val;

  /// Every routine takes the `abi::Call`. A function also takes the globals, and a part the globals and the
  /// frame.
  enum class Role : std::uint8_t { entry, function, part };

  HostContext(const GlobalLayout& globals, const FrameLayout& layout, Role role);

  kernel::Builder& code() { return code_; }
  Val word(std::int64_t value) { return code_.integer(DType::i64, value); }

  Val globals() const { return globals_; }
  Val global(std::int64_t number) { return code_.load(globals_, number); }
  void set_global(std::int64_t number, Val value) { code_.store(globals_, number, value); }
  Val exchange() { return convert(code_.address(globals_, global_layout_.exchange), DType::i64); }

  Val frame() const { return convert(frame_, DType::i64); }
  Val slot(std::int64_t number) { return code_.load(frame_, number); }
  void set_slot(std::int64_t number, Val value) { code_.store(frame_, number, value); }
  /// Loads the current values of the symbols in `dim`, and returns `dim`.
  Dim load_symbols(const Dim& dim);
  Val value(const Dim& dim) { return code_.value(load_symbols(dim)); }
  std::vector<Val> values(const std::vector<Dim>& dims);
  void define(const Dim& symbol, Val value);

  /// Loads the field of the `abi::Call` at this byte offset.
  Val call_field(std::size_t offset) { return code_.load(call_, offset / sizeof(std::int64_t)); }
  Val word_at(Val address, std::int64_t number) {
    return code_.load(code_.as_pointer(address, DType::i64), number);
  }
  void set_word_at(Val address, std::int64_t number, Val value) {
    code_.store(code_.as_pointer(address, DType::i64), number, value);
  }
  /// Stores `words` in the routine's one temporary array, which the next call overwrites.
  Val array_of(const std::vector<Val>& words);

  Val routine(const std::string& name) { return code_.address_of(kernel::Opcode::function, name); }
  Val text(const std::string& text) { return code_.address_of(kernel::Opcode::text, text); }
  /// Calls a function of the program, and returns its status.
  Val call_function(Val function) { return code_.call(DType::i32, function, {call_, globals_}); }
  void leave(Val status) { code_.emit(kernel::Opcode::leave, {}, {status}); }
  /// Calls the function at this offset in the `abi::Host`.
  Val call_host(DType result, std::size_t function, const std::vector<Val>& arguments);

  // Each of these emits code that returns from the routine on failure. A runtime function fails by returning
  // 0.
  void run_part(const std::string& name);
  Val checked_call(std::size_t function, const std::vector<Val>& arguments);
  void fail_unless(Val holds, const std::string& message, const std::vector<Dim>& symbols = {});
  void leave_failed() { leave(code_.integer(DType::i32, 1)); }

 private:
  /// Returns the array that holds a symbol's value (the globals or the frame), and its index there.
  std::pair<Val, std::int64_t> storage_of(const Dim& symbol) const;

  const GlobalLayout& global_layout_;
  const FrameLayout& layout_;
  kernel::Builder code_;
  Val call_;
  Val globals_;
  Val frame_;
  Val array_;
};

}  // namespace ingot::cpu
