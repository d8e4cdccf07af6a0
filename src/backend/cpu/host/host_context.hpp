#pragma once

#include <map>
#include <span>

#include "ir/instr/ir.hpp"
#include "ir/kernel/builder.hpp"

namespace ingot::cpu {

using Instructions = std::span<const instr::Instruction>;

/// The words that all routines of a run share, on the entry point's stack.
struct GlobalLayout {
  explicit GlobalLayout(const instr::Program& program);

  static constexpr std::int64_t arena = 0;
  /// How many more instructions loops and functions may run before they poll the host.
  static constexpr std::int64_t countdown = 1;
  std::map<std::string, std::int64_t> symbols;
  /// It is last, and as long as the longest record.
  std::int64_t exchange = 2;
  std::int64_t words = 0;
};

/// What the program, or one call of a function, has learnt so far: a word for each symbol and allocated
/// buffer, and two for a counted one. All parts of it share these.
struct FrameLayout {
  FrameLayout(const instr::Program& program, Instructions body);

  /// Says which tail call has ended a function.
  static constexpr std::int64_t outcome = 0;
  std::map<std::string, std::int64_t> symbols;
  std::map<instr::BufferId, std::int64_t> allocations;
  std::int64_t words = 1;
  /// The longest array that is passed to a kernel or to the host.
  std::size_t longest_array = 2;
};

/// One routine of host code under construction, with its ways to the frame and to the host. Addresses are
/// i64s.
class HostContext {
 public:
  using Val = kernel::Val;

  /// All take the call. A function also takes the globals, and a part takes those and the frame.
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
  /// Gives the symbols of `dim` the values that they have now, and returns it.
  Dim current(const Dim& dim);
  Val value(const Dim& dim) { return code_.value(current(dim)); }
  std::vector<Val> values(const std::vector<Dim>& dims);
  void define(const Dim& symbol, Val value);

  /// A word of the `abi::Call`, by its offset, and of an array at an address.
  Val call_field(std::size_t offset) { return code_.load(call_, offset / sizeof(std::int64_t)); }
  Val word_at(Val address, std::int64_t number) {
    return code_.load(code_.as_pointer(address, DType::i64), number);
  }
  void set_word_at(Val address, std::int64_t number, Val value) {
    code_.store(code_.as_pointer(address, DType::i64), number, value);
  }
  /// Valid until the next one is made.
  Val array_of(const std::vector<Val>& words);

  Val routine(const std::string& name) { return address_of(kernel::Opcode::function, name); }
  Val text(const std::string& text) { return address_of(kernel::Opcode::text, text); }
  Val call(DType result, Val function, const std::vector<Val>& arguments);
  /// Gives the status of a function of the program.
  Val call_function(Val function) { return call(DType::i32, function, {call_, globals_}); }
  void leave(Val status) { code_.emit(kernel::Opcode::leave, {}, {status}); }
  /// Calls the function at this offset in the `abi::Host`.
  Val ask_host(DType result, std::size_t function, const std::vector<Val>& arguments);

  // Each of these ends the call if it fails.
  void run_part(const std::string& name);
  Val memory_from(std::size_t function, const std::vector<Val>& arguments);
  void fail_unless(Val holds, const std::string& message, const std::vector<Dim>& symbols = {});
  void leave_failed() { leave(code_.integer(DType::i32, 1)); }

 private:
  Val address_of(kernel::Opcode opcode, const std::string& name);
  /// The array that has a symbol's value, and its place there.
  std::pair<Val, std::int64_t> home_of(const Dim& symbol) const;

  const GlobalLayout& global_layout_;
  const FrameLayout& layout_;
  kernel::Builder code_;
  Val call_;
  Val globals_;
  Val frame_;
  Val array_;
};

}  // namespace ingot::cpu
