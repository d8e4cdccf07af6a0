#pragma once

#include <map>

#include "instr/ir.hpp"
#include "kernel/builder.hpp"

namespace ingot::cpu {

/// What a call has learnt so far: a word for the arena, for each symbol and for each allocated buffer. It is
/// on the entry point's stack, and all parts of the program share it.
struct FrameLayout {
  explicit FrameLayout(const instr::Program& program);

  static constexpr std::int64_t arena = 0;
  std::map<std::string, std::int64_t> symbols;
  std::map<instr::BufferId, std::int64_t> allocations;
  std::int64_t words = 1;
  /// The longest array that is passed to a kernel or to the host.
  std::size_t longest_array = highest_rank;
};

/// One routine of host code under construction, with its ways to the frame and to the host. Addresses are
/// i64s.
class HostContext {
 public:
  using Val = kernel::Val;

  /// The entry point takes the call, and makes the frame. A part takes both.
  HostContext(const FrameLayout& layout, bool is_entry);

  kernel::Builder& code() { return code_; }
  Val word(std::int64_t value) { return code_.integer(DType::i64, value); }

  Val slot(std::int64_t number) { return code_.load(frame_, number); }
  void set_slot(std::int64_t number, Val value) { code_.store(frame_, number, value); }
  /// Gives the symbols of `dim` the values that they have now, and returns it.
  Dim current(const Dim& dim);
  Val value(const Dim& dim) { return code_.value(current(dim)); }
  std::vector<Val> values(const std::vector<Dim>& dims);
  void define(const Dim& symbol, Val value) { set_slot(layout_.symbols.at(symbol.name()), value); }

  /// A word of the `abi::Call`, by its offset, and of an array at an address.
  Val call_field(std::size_t offset) { return code_.load(call_, offset / sizeof(std::int64_t)); }
  Val word_at(Val address, std::int64_t number) {
    return code_.load(code_.as_pointer(address, DType::i64), number);
  }
  /// Valid until the next one is made.
  Val array_of(const std::vector<Val>& words);

  Val routine(const std::string& name) { return address_of(kernel::Opcode::function, name); }
  Val text(const std::string& text) { return address_of(kernel::Opcode::text, text); }
  Val call(DType result, Val function, const std::vector<Val>& arguments);
  /// Calls the function at this offset in the `abi::Host`.
  Val ask_host(DType result, std::size_t function, const std::vector<Val>& arguments);

  // Each of these ends the call if it fails.
  void run_part(const std::string& name);
  Val memory_from(std::size_t function, const std::vector<Val>& arguments);
  void fail_unless(Val holds, const std::string& message, const std::vector<Dim>& symbols = {});

 private:
  Val address_of(kernel::Opcode opcode, const std::string& name);
  void leave_failed();

  const FrameLayout& layout_;
  kernel::Builder code_;
  Val call_;
  Val frame_;
  Val array_;
};

}  // namespace ingot::cpu
