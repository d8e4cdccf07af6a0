// The entry point's code for reference-counted records and for functions. Tail calls use no stack: a
// function's body is a loop, which a self tail call repeats. Any other tail call uses a trampoline: the
// function returns, and its caller calls the function named in the exchange record.
#include "backend/cpu/host/host_routine.hpp"
#include "runtime/abi.hpp"

namespace ingot::cpu {
namespace {

/// How a function's body ends. The first three are also the status that it returns.
enum FunctionExit : std::int8_t { returned, failed, calls_other, calls_itself };

constexpr std::int64_t word_bytes = sizeof(std::int64_t);

/// Converts an offset in `abi::Header` to a negative index, in words, from the memory that follows the
/// header.
constexpr std::int64_t in_header(std::size_t offset) {
  return -static_cast<std::int64_t>(sizeof(abi::Header) - offset) / word_bytes;
}

std::string function_name(std::size_t number) { return fmt::format("function{}", number); }

}  // namespace

using kernel::Val;

void HostRoutine::add_function(Instructions body) && {
  code_.when(host_.frame() < host_.call_field(offsetof(abi::Call, stack_floor)),
             [&] { host_.checked_call(offsetof(abi::Host, lower_floor), {}); });
  code_.repeat(
      [&] {
        host_.set_slot(FrameLayout::outcome, host_.word(returned));
        poll_before(body);
        lower(body);
        return host_.slot(FrameLayout::outcome) == host_.word(calls_itself);
      },
      [] {});
  host_.leave(convert(host_.slot(FrameLayout::outcome), DType::i32));
  finish(function_name(function_.value()), Routine::Role::part);
}

void HostRoutine::lower(const instr::Function& /*function*/, const Instruction& /*instruction*/) {
  broken("a function is defined inside a block");
}

void HostRoutine::lower(const instr::Call& action, const Instruction& /*instruction*/) {
  if (action.is_tail)
    return host_.set_slot(FrameLayout::outcome,
                          host_.word(action.function == function_ ? calls_itself : calls_other));

  // The callee is the first value in the exchange record. Word 0 is its owner, and word 1 its code.
  const auto callee = [&] { return host_.word_at(host_.exchange(), 1); };
  const kernel::Variable status = code_.variable(
      host_.call_function(action.function ? host_.routine(function_name(*action.function)) : callee()));
  code_.repeat([&] { return status.get() == int{calls_other}; },
               [&] { status.set(host_.call_function(callee())); });
  code_.when(status.get() == int{failed}, [&] { host_.leave(status.get()); });
}

Val HostRoutine::record_of(const Operand& operand) {
  return program_[operand.buffer].owns_memory() ? owner_of(operand) : address_of(operand);
}

void HostRoutine::retain(Val owner) {
  constexpr std::int64_t count = in_header(offsetof(abi::Header, count));
  code_.when(owner != 0, [&] { host_.set_word_at(owner, count, host_.word_at(owner, count) + 1); });
}

/// Returns the operand's owner with one reference for the receiver: retained, unless the operand is moved.
Val HostRoutine::counted_owner_of(const Operand& operand) {
  const Val owner = owner_of(operand);
  if (program_[operand.buffer].owns_memory() && operand.access != instr::Access::move) retain(owner);
  return owner;
}

void HostRoutine::lower(const instr::Create& create, const Instruction& instruction) {
  Val record = host_.word(0);
  if (const std::int64_t words = (2 * create.values) + create.dims; words > 0) {
    record = host_.checked_call(offsetof(abi::Host, allocate), {host_.word(words * word_bytes)});
    host_.set_word_at(record, in_header(offsetof(abi::Header, values)), host_.word(create.values));
  }
  bind(instruction.operands[0], record, host_.word(create.constructor));
}

void HostRoutine::lower(const instr::Share& share, const Instruction& instruction) {
  const Operand& source = instruction.operands[1];
  const Val word = share.function ? host_.routine(function_name(*share.function)) : address_of(source);
  bind(instruction.operands[0], counted_owner_of(source), word);
}

void HostRoutine::lower(const instr::Pack& pack, const Instruction& instruction) {
  const Val record = record_of(instruction.operands[0]);
  std::int64_t position = 0;
  for (const Operand& value : std::span(instruction.operands).subspan(1)) {
    host_.set_word_at(record, position++, counted_owner_of(value));
    host_.set_word_at(record, position++, address_of(value));
  }
  for (const Dim& dim : pack.dims) host_.set_word_at(record, position++, host_.value(dim));
}

void HostRoutine::lower(const instr::Unpack& unpack, const Instruction& instruction) {
  const Val record = record_of(instruction.operands[0]);
  std::int64_t position = 0;
  for (const Operand& value : std::span(instruction.operands).subspan(1)) {
    const Val owner = host_.word_at(record, position++);
    if (!unpack.empties) retain(owner);
    bind(value, owner, host_.word_at(record, position++));
  }
  for (const Dim& dim : unpack.dims) {
    if (dim.is_symbol()) host_.define(dim, host_.word_at(record, position));
    ++position;
  }
}

/// Emits a binary search that runs the block that `number` selects. `blocks` are numbered from `first`.
void HostRoutine::emit_switch(Val number, std::int64_t first, std::span<const instr::Block> blocks) {
  if (blocks.size() == 1) return lower(blocks.front());
  const std::int64_t half = std::ssize(blocks) / 2;
  code_.branch(
      number < first + half, [&] { emit_switch(number, first, blocks.first(half)); },
      [&] { emit_switch(number, first + half, blocks.subspan(half)); });
}

void HostRoutine::lower(const instr::Switch& /*choice*/, const Instruction& instruction) {
  emit_switch(address_of(instruction.operands[0]), 0, instruction.blocks);
}

}  // namespace ingot::cpu
