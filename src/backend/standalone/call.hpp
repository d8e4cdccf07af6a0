// One call of a library, as its own routines see it.
#pragma once

#include "backend/cpu/llvm.hpp"
#include "backend/standalone/interface.hpp"
#include "ir/kernel/builder.hpp"
#include "runtime/abi.hpp"

namespace ingot::standalone {

/// The words on the stack of an exported function. Only their offsets are used here.
struct CallWords {
  abi::Call call;
  abi::Host host;
  std::int64_t status;
  std::int64_t error;
  std::int64_t bad_index;
  std::int64_t axis_size;
  std::int64_t pool;
  /// The address of the caller's flag, or 0.
  std::int64_t stop;
  std::int64_t stack_bytes;
  /// The part of the workspace that has not been given out.
  std::int64_t free;
  std::int64_t end;
  std::int64_t arena_bytes;
  /// For each output, two of the caller's pointers: to its memory, or to where its address and its shape go.
  std::int64_t outputs;
  /// The first free block of each size.
  std::int64_t free_lists;
};

inline constexpr std::int64_t word_bytes = sizeof(std::int64_t);
/// Four for each power of two.
inline constexpr std::int64_t block_sizes = 4 * 44;

/// A routine under construction that works on a `CallWords`. Addresses are i64s.
class CallRoutine {
 public:
  using Val = kernel::Val;

  explicit CallRoutine(const cpu::Target& target)
      : size_type_(target.pointer_bytes() == 8 ? DType::i64 : DType::u32) {}

  kernel::Builder code;
  /// Points to the `CallWords`.
  Val words;

  Val word(std::int64_t value) { return code.integer(DType::i64, value); }
  Val get(std::size_t offset) { return code.load(words, offset / word_bytes); }
  void set(std::size_t offset, Val value) { code.store(words, offset / word_bytes, as_word(value)); }
  Val read(Val address) { return code.load(code.as_pointer(address, DType::i64), 0); }
  void write(Val address, Val value) { code.store(code.as_pointer(address, DType::i64), 0, as_word(value)); }

  /// These reach a C structure whose members are pointers and `size_t`s.
  Val member(Val structure, std::int64_t number) {
    return as_word(code.load(code.as_pointer(structure, size_type_), number));
  }
  void set_member(Val structure, std::int64_t number, Val value) {
    code.store(code.as_pointer(structure, size_type_), number, convert(as_word(value), size_type_));
  }
  /// The address of a member, if only pointers and `size_t`s come before it.
  Val address_of_member(Val structure, std::int64_t number) {
    return structure + number * size_of(size_type_);
  }
  Val pointer_parameter() { return as_word(code.parameter(kernel::pointer_to(DType::u8))); }
  Val size_parameter() { return as_word(code.parameter({size_type_})); }
  /// 0 if a `size_t` cannot hold it.
  Val as_size(Val bytes) {
    return size_type_ == DType::i64 ? bytes
                                    : convert(kernel::select((bytes >> 32) == 0, bytes, 0), DType::i32);
  }

  Val text(const std::string& text) { return address_of(kernel::Opcode::text, text, 0); }
  Val routine(const std::string& name) { return address_of(kernel::Opcode::function, name, 0); }
  Val data(const std::string& name) { return address_of(kernel::Opcode::function, name, 1); }
  Val pointer(Val address) { return code.as_pointer(address, DType::u8); }
  Val call(DType result, Val function, const std::vector<Val>& arguments) {
    return code.emit(kernel::Opcode::call, {result}, joined({pointer(function)}, arguments));
  }
  void leave(Val result) { code.emit(kernel::Opcode::leave, {}, {result}); }

  void note_failure(Status status, Val message) {
    set(offsetof(CallWords, status), static_cast<int>(status));
    set(offsetof(CallWords, error), message);
  }

  cpu::Routine finish(std::string name, cpu::Routine::Role role) && {
    return {std::move(name), role, std::move(code).finish()};
  }

 private:
  Val as_word(Val value) { return value.is_literal() ? value.as(code, {}) : convert(value, DType::i64); }
  Val address_of(kernel::Opcode opcode, const std::string& name, std::int64_t immediate) {
    return as_word(code.emit(opcode, kernel::pointer_to(DType::u8), {}, immediate, name));
  }

  DType size_type_;
};

/// A function of the `abi::Host`, and its offset there.
struct Service {
  std::size_t offset;
  cpu::Routine routine;
};

/// Those that a program with this interface may ask for.
std::vector<Service> make_services(const Interface& interface, const cpu::Target& target);

/// A file of weights starts with these words, and zeros up to `abi::alignment`.
using WeightsTag = std::array<std::int64_t, 3>;
inline constexpr const char* weights_name = "weights";
/// The data that holds `StateMember::initial` of each variable in turn.
inline constexpr const char* initial_state_name = "initial_state";

/// The function that compares a file of weights with the checksum in `tag`.
cpu::Routine make_weights_check(const Interface& interface, const cpu::Target& target, const WeightsTag& tag,
                                std::int64_t packed_bytes);

/// The other functions of the header.
std::vector<cpu::Routine> make_exports(const Interface& interface, const cpu::Target& target,
                                       const std::vector<Service>& services, const WeightsTag& tag,
                                       std::int64_t fixed_workspace_bytes);

}  // namespace ingot::standalone
