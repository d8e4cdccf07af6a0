// The state of one call into a stand-alone library, and the base class for building the library's support
// routines in Kernel IR.
#pragma once

#include "backend/cpu/llvm.hpp"
#include "backend/standalone/interface.hpp"
#include "ir/kernel/builder.hpp"
#include "runtime/abi.hpp"

namespace ingot::standalone {

/// The state of a call, which lives on the exported function's stack. The compiler uses only its field
/// offsets.
struct CallState {
  abi::Call call;
  abi::Host host;
  std::int64_t status;
  std::int64_t error;
  std::int64_t bad_index;
  std::int64_t axis_size;
  std::int64_t pool;
  /// The address of the caller's cancellation flag, or 0.
  std::int64_t stop;
  std::int64_t stack_bytes;
  /// The bounds of the unallocated part of the workspace.
  std::int64_t free;
  std::int64_t end;
  std::int64_t arena_bytes;
  /// The address of a table with two of the caller's pointers for each output. The first is the output's
  /// memory. If its shape depends on data, the two pointers instead say where to store its address and its
  /// shape.
  std::int64_t outputs;
  /// The address of the heads of the free lists, one for each size class.
  std::int64_t free_lists;
};

inline constexpr std::int64_t word_bytes = sizeof(std::int64_t);
/// The number of the allocator's size classes: four for each power of two.
inline constexpr std::int64_t size_classes = 4 * 44;

/// A builder for a routine that works on a `CallState`. Addresses are i64 values on every target.
class CallRoutine {
 public:
  using Val = kernel::Val;

  explicit CallRoutine(const cpu::Target& target)
      : size_type_(target.pointer_bytes() == 8 ? DType::i64 : DType::u32) {}

  kernel::Builder code;
  /// The pointer to the `CallState`.
  Val words;

  Val word(std::int64_t value) { return code.integer(DType::i64, value); }
  Val get(std::size_t offset) { return code.load(words, offset / word_bytes); }
  void set(std::size_t offset, Val value) { code.store(words, offset / word_bytes, as_word(value)); }
  Val read(Val address) { return code.load(code.as_pointer(address, DType::i64), 0); }
  void write(Val address, Val value) { code.store(code.as_pointer(address, DType::i64), 0, as_word(value)); }

  /// `member` and `set_member` access a C structure whose members are all pointers or `size_t`s.
  Val member(Val structure, std::int64_t number) {
    return as_word(code.load(code.as_pointer(structure, size_type_), number));
  }
  void set_member(Val structure, std::int64_t number, Val value) {
    code.store(code.as_pointer(structure, size_type_), number, convert(as_word(value), size_type_));
  }
  /// Returns the address of a member. Only pointers and `size_t`s may come before it.
  Val address_of_member(Val structure, std::int64_t number) {
    return structure + number * size_of(size_type_);
  }
  Val pointer_parameter() { return as_word(code.parameter(kernel::pointer_to(DType::u8))); }
  Val size_parameter() { return as_word(code.parameter({size_type_})); }
  /// Converts `bytes` to a `size_t`, or to 0 if it does not fit.
  Val as_size(Val bytes) {
    return size_type_ == DType::i64 ? bytes
                                    : convert(kernel::select((bytes >> 32) == 0, bytes, 0), DType::i32);
  }

  Val text(const std::string& text) { return code.address_of(kernel::Opcode::text, text); }
  Val routine(const std::string& name) { return code.address_of(kernel::Opcode::function, name); }
  Val data(const std::string& name) { return code.address_of(kernel::Opcode::function, name, 1); }
  Val pointer(Val address) { return code.as_pointer(address, DType::u8); }
  void leave(Val result) { code.emit(kernel::Opcode::leave, {}, {result}); }

  static Val is_aligned(Val address) { return (address != 0) & ((address & (abi::alignment - 1)) == 0); }

  void set_failure(Status status, Val message) {
    set(offsetof(CallState, status), static_cast<int>(status));
    set(offsetof(CallState, error), message);
  }

  cpu::Routine finish(std::string name, cpu::Routine::Role role) && {
    return {std::move(name), role, std::move(code).finish()};
  }

 private:
  Val as_word(Val value) { return value.is_literal() ? value.as(code, {}) : convert(value, DType::i64); }

  DType size_type_;
};

/// The implementation of one callback of `abi::Host`, and the callback's offset in that table.
struct Service {
  std::size_t offset;
  cpu::Routine routine;
};

/// Builds the callbacks that a program with this interface may call.
std::vector<Service> make_services(const Interface& interface, const cpu::Target& target);

/// A file of weights starts with these words (magic, format version, checksum), and zeros up to
/// `abi::alignment`.
using WeightsTag = std::array<std::int64_t, 3>;
inline constexpr const char* weights_name = "weights";
/// The name of the data symbol that holds every variable's `StateMember::initial`, concatenated.
inline constexpr const char* initial_state_name = "initial_state";

/// Builds `NAME_check_weights`, which compares a weights file with the checksum in `tag`.
cpu::Routine make_weights_check(const Interface& interface, const cpu::Target& target, const WeightsTag& tag,
                                std::int64_t packed_bytes);

/// Builds the other functions that the header declares.
std::vector<cpu::Routine> make_exports(const Interface& interface, const cpu::Target& target,
                                       const std::vector<Service>& services, const WeightsTag& tag,
                                       std::int64_t fixed_workspace_bytes);

}  // namespace ingot::standalone
