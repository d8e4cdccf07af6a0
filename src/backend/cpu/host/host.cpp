// Lowers Instr IR to Kernel IR: the entry point's code, which launches kernels and runs the control flow. It
// reaches threads and memory through the runtime's function table, `abi::Host`. A long block is split into
// *parts*, each a routine of its own, because LLVM's compile time is superlinear in a function's size. The
// parts of a very long block are *cold*: LLVM compiles them without optimisation, several times as fast. They
// only call other routines, so that costs a run a few nanoseconds for each.
//
// The runtime can cancel a call at any kernel that is large enough to run in parallel. Smaller kernels add up
// only in loops and recursion, so those count instructions and poll the runtime every few thousand.
#include "backend/cpu/host/host.hpp"

#include <cmath>
#include <set>

#include "backend/cpu/host/host_routine.hpp"
#include "runtime/abi.hpp"

namespace ingot::cpu {
namespace {

/// Below this many operations, waking the other threads costs more than it saves.
constexpr std::int64_t min_parallel_work = 1 << 16;
/// The most instructions in one part. A longer block is split.
constexpr std::size_t longest_part = 64;
/// The parts of a longer block than this are cold, and may be this long themselves.
constexpr std::size_t longest_optimized_block = 512;
constexpr std::int64_t instructions_between_polls = 4096;

/// Returns what a block subtracts from the countdown to the next poll. A large copy counts as 128
/// instructions.
std::int64_t polling_weight(Instructions block) {
  std::int64_t weight = 1;
  for (const instr::Instruction& instruction : block) {
    const auto* copy = instruction.as<instr::Copy>();
    weight += copy == nullptr || surely_at_most(copy->bytes, min_parallel_work) ? 1 : 128;
    for (const instr::Block& inner : instruction.blocks) weight += polling_weight(inner);
  }
  return weight;
}

bool has_loop(Instructions block) {
  return std::ranges::any_of(block, [](const instr::Instruction& instruction) {
    return instruction.as<instr::Loop>() != nullptr ||
           std::ranges::any_of(instruction.blocks, [](const instr::Block& inner) { return has_loop(inner); });
  });
}

static_assert(abi::largest_dim == dim_range.high);

}  // namespace

using instr::Buffer;
using instr::Instruction;
using instr::Operand;
using kernel::Val;

HostRoutine::HostRoutine(HostProgram& whole, const FrameLayout& layout, HostContext::Role role,
                         std::optional<std::size_t> function, bool is_cold)
    : whole_(whole),
      program_(whole.program),
      layout_(layout),
      function_(function),
      is_cold_(is_cold),
      host_(whole.globals, layout, role),
      code_(host_.code()) {}

std::string HostRoutine::finish(std::string name, Routine::Role role) {
  whole_.routines.push_back({name, role, std::move(code_).finish(), is_cold_});
  return name;
}

void HostRoutine::add_entry(Instructions body) && {
  host_.define(instr::workers(), host_.call_field(offsetof(abi::Call, workers)));
  for (std::size_t offset = offsetof(abi::Call, random_keys);
       const Dim& key : instr::random_keys_of(program_)) {
    host_.define(key, host_.call_field(offset));
    offset += sizeof(std::uint64_t);
  }
  host_.set_global(GlobalLayout::countdown, host_.word(instructions_between_polls));
  const Val dims = host_.call_field(offsetof(abi::Call, dims));
  for (std::size_t i = 0; i < program_.symbols.size(); ++i)
    host_.define(program_.symbols[i], host_.word_at(dims, i));

  // Invalid dims could ask for any size, so the arena is allocated only after the leading checks.
  const auto work = std::ranges::find_if(
      body, [](const Instruction& instruction) { return instruction.as<instr::Check>() == nullptr; });
  lower({body.begin(), work});
  allocate_arena();
  if (body.size() == program_.body.size()) {
    lower({work, body.end()});
  } else {
    const std::string main =
        HostRoutine(whole_, layout_, HostContext::Role::function).add_part({work, body.end()});
    host_.checked_call(offsetof(abi::Host, run_on_deep_stack), {host_.routine(main), host_.globals()});
  }
  finish(abi::entry_name, Routine::Role::entry);
}

std::string HostRoutine::add_part(Instructions instructions) && {
  lower(instructions);
  return finish(fmt::format("part{}", whole_.routines.size()), Routine::Role::part);
}

/// Tests at run time that a size is far from overflowing. The test is in f32, which every target has.
/// Products are clamped below infinity, since the next factor may be 0.
Val HostRoutine::is_safe_size(const Dim& bytes) {
  Val total = code_.real(DType::f32, 0);
  for (const Monomial& term : bytes.terms()) {
    Val magnitude = code_.real(DType::f32, std::abs(static_cast<double>(term.coefficient)));
    for (const auto& atom : term.factors)
      magnitude = min(magnitude * abs(convert(host_.value(Dim(atom)), DType::f32)), 0x1p60);
    total = total + magnitude;
  }
  return total < 0x1p48;
}

void HostRoutine::allocate_arena() {
  lower(program_.layout);
  Val is_possible = code_.integer(DType::boolean, 1);
  std::set<Dim, DimOrder> sizes;
  for (const Buffer& buffer : program_.buffers) {
    const Dim bytes = buffer.type.bytes();
    if (buffer.kind == Buffer::Kind::arena && !bytes.is_constant() && sizes.insert(bytes).second) {
      is_possible = is_possible & is_safe_size(bytes);
    }
  }
  // A size that may have overflowed is requested as -1, which the runtime refuses.
  const Val bytes = kernel::select(is_possible, host_.value(program_.arena_bytes), -1);
  host_.set_global(GlobalLayout::arena, host_.checked_call(offsetof(abi::Host, workspace), {bytes}));
}

Val HostRoutine::address_of(const Operand& operand) {
  const Buffer& buffer = program_[operand.buffer];
  switch (buffer.kind) {
    case Buffer::Kind::input:
      return host_.word_at(host_.call_field(offsetof(abi::Call, inputs)), buffer.place.value()) +
             host_.value(operand.offset);
    case Buffer::Kind::weight:
      return host_.call_field(offsetof(abi::Call, weights)) + host_.value(buffer.place + operand.offset);
    case Buffer::Kind::arena:
      return host_.global(GlobalLayout::arena) + host_.value(buffer.place + operand.offset);
    case Buffer::Kind::exchange: return host_.exchange();
    case Buffer::Kind::counted:
      return host_.slot(layout_.allocations.at(operand.buffer) + 1) + host_.value(operand.offset);
    default: return host_.slot(layout_.allocations.at(operand.buffer)) + host_.value(operand.offset);
  }
}

Val HostRoutine::load(const Operand& operand, DType dtype) {
  Val address = address_of(operand);
  if (program_.is_on_device)
    address = host_.checked_call(offsetof(abi::Host, read), {address, host_.word(size_of(dtype))});
  return code_.load(code_.as_pointer(address, dtype), 0);
}

void HostRoutine::poll_before(Instructions block) {
  const auto poll = [&] { host_.checked_call(offsetof(abi::Host, poll), {}); };
  // A device's kernels may be of any size, and each launch costs more than a poll.
  if (program_.is_on_device) return poll();
  const Val left = host_.global(GlobalLayout::countdown) - polling_weight(block);
  host_.set_global(GlobalLayout::countdown, left);
  code_.when(left < 0, [&] {
    host_.set_global(GlobalLayout::countdown, host_.word(instructions_between_polls));
    poll();
  });
}

void HostRoutine::lower(Instructions block) {
  const bool are_parts_cold = is_cold_ || block.size() > longest_optimized_block;
  if (block.size() <= (is_cold_ ? longest_optimized_block : longest_part)) {
    for (const Instruction& instruction : block) {
      std::visit([&](const auto& action) { lower(action, instruction); }, instruction.action);
    }
    return;
  }
  const std::size_t longest = are_parts_cold ? longest_optimized_block : longest_part;
  const std::size_t length = std::max(longest, (block.size() / longest) + 1);
  for (std::size_t first = 0; first < block.size(); first += length) {
    const Instructions part = block.subspan(first, std::min(length, block.size() - first));
    const bool is_cold = are_parts_cold && !has_loop(part);
    host_.run_part(HostRoutine(whole_, layout_, HostContext::Role::part, function_, is_cold).add_part(part));
  }
}

void HostRoutine::lower(const instr::Launch& launch, const Instruction& instruction) {
  std::vector<Val> words =
      mapped(instruction.operands, [&](const Operand& operand) { return address_of(operand); });
  // The result and the scratch memory follow the arguments. The address is 0 if there is no scratch memory.
  words.resize(launch.arguments + 2, host_.word(0));
  const std::vector<Val> integers = host_.values(joined(launch.symbols, {launch.scratch_bytes}));
  const auto try_variant = [&](const auto& self, std::size_t number) -> void {
    const instr::KernelVariant& variant = launch.variants[number];
    code_.branch(
        code_.all_nonnegative({host_.load_symbols(variant.condition)}),
        [&] {
          program_.is_on_device ? enqueue(variant, words, integers)
                                : call(launch, variant, joined(words, integers));
        },
        [&] { self(self, number + 1); });
  };
  try_variant(try_variant, 0);
}

/// Emits the launch of a kernel on a device.
void HostRoutine::enqueue(const instr::KernelVariant& variant, const std::vector<Val>& addresses,
                          const std::vector<Val>& integers) {
  const auto messages =
      mapped(variant.failures, [&](const instr::Failure& failure) { return host_.text(failure.message); });
  const std::vector<Val> header =
      host_.values({static_cast<std::int64_t>(variant.kernel), variant.threads_per_task, variant.tasks,
                    variant.workers, std::ssize(addresses), std::ssize(integers), std::ssize(messages)});
  invariant(header.size() * sizeof(std::int64_t) == sizeof(abi::Launch), "a launch lacks a field");
  const std::vector<Val> words = joined(joined(header, addresses), joined(integers, messages));
  host_.checked_call(
      variant.contraction.empty() ? offsetof(abi::Host, launch) : offsetof(abi::Host, launch_contraction),
      {host_.array_of(joined(words, host_.values(variant.contraction)))});
}

/// Emits the call of a CPU kernel, on the thread pool if it is large enough, and the handling of its
/// failures.
void HostRoutine::call(const instr::Launch& launch, const instr::KernelVariant& variant,
                       const std::vector<Val>& words) {
  const Val arguments = host_.array_of(words);
  const Val function = host_.routine(kernel_name(variant.kernel));
  const Val tasks = host_.value(variant.tasks);
  const Val zero = host_.word(0);

  const kernel::Variable status = code_.variable(code_.integer(DType::i32, 0));
  code_.branch(
      code_.all_nonnegative({host_.load_symbols(launch.work) - min_parallel_work}),
      [&] {
        if (!launch.is_stoppable)
          return status.set(
              host_.call_host(DType::i32, offsetof(abi::Host, parallel_for), {function, arguments, tasks}));
        status.set(host_.call_host(DType::i32, offsetof(abi::Host, stoppable_for),
                                   {function, arguments, tasks, host_.value(launch.work)}));
        code_.when(status.get() == abi::stopped, [&] { host_.leave_failed(); });
      },
      [&] { status.set(code_.call(DType::i32, function, {arguments, zero, tasks, zero})); });
  for (std::size_t i = 0; i < variant.failures.size(); ++i) {
    const instr::Failure& failure = variant.failures[i];
    if (!failure.is_bad_index) {
      host_.fail_unless(status.get() != i + 1, failure.message);
      continue;
    }
    code_.when(status.get() == i + 1, [&] {
      // The kernel wrote the index and the extent after its arguments, in two words for each failure.
      const std::size_t report = words.size() + (2 * i);
      host_.call_host(
          DType::i32, offsetof(abi::Host, fail_index),
          {host_.text(failure.message), code_.load(arguments, report), code_.load(arguments, report + 1)});
      host_.leave_failed();
    });
  }
}

const std::string& HostRoutine::copier() {
  if (whole_.copier) return *whole_.copier;
  kernel::Builder code;
  const Val to = code.parameter(kernel::pointer_to(DType::u8));
  const Val from = code.parameter(kernel::pointer_to(DType::u8));
  code.copy_bytes(to, from, code.symbol_for(code.parameter({DType::i64}), 0, Range().high));
  whole_.routines.push_back({"copy_bytes", Routine::Role::part, std::move(code).finish()});
  return whole_.copier.emplace(whole_.routines.back().name);
}

void HostRoutine::copy(Val destination, Val source, const Dim& bytes) {
  if (program_.is_on_device) {
    host_.checked_call(offsetof(abi::Host, copy), {destination, source, host_.value(bytes)});
    return;
  }
  const Val to = code_.as_pointer(destination, DType::u8);
  const Val from = code_.as_pointer(source, DType::u8);
  if (!is_cold_) return code_.copy_bytes(to, from, host_.load_symbols(bytes));
  code_.call(DType::i32, host_.routine(copier()), {to, from, host_.value(bytes)});
}

void HostRoutine::lower(const instr::Copy& action, const Instruction& instruction) {
  copy(address_of(instruction.operands[0]), address_of(instruction.operands[1]), action.bytes);
}

void HostRoutine::lower(const instr::Check& check, const Instruction& /*instruction*/) {
  const auto& [kind, dim, message] = check.requirement;
  const Val value = host_.value(dim);
  host_.fail_unless(kind == graph::Requirement::Kind::zero ? value == 0 : value >= 0, message,
                    symbols_of(dim));
}

void HostRoutine::lower(const instr::Define& define, const Instruction& /*instruction*/) {
  const std::vector<Val> values = host_.values(define.values);
  for (std::size_t i = 0; i < values.size(); ++i) host_.define(define.symbols[i], values[i]);
}

void HostRoutine::lower(const instr::Read& read, const Instruction& instruction) {
  const Val value = load(instruction.operands[0], DType::i64);
  const Atom& bounds = *read.symbol.atom();
  host_.define(read.symbol, value);
  host_.fail_unless((host_.value(bounds.left) <= value) & (value <= host_.value(bounds.right)),
                    fmt::format("{}: the value is out of range; it must be from {} to {}", read.description,
                                bounds.left, bounds.right),
                    joined({read.symbol}, symbols_of(bounds.right)));
}

void HostRoutine::bind(const Operand& operand, Val owner, Val word) {
  const std::int64_t slot = layout_.allocations.at(operand.buffer);
  host_.set_slot(slot, owner);
  if (program_[operand.buffer].kind == Buffer::Kind::counted) host_.set_slot(slot + 1, word);
}

Val HostRoutine::owner_of(const Operand& operand) {
  return program_[operand.buffer].owns_memory() ? host_.slot(layout_.allocations.at(operand.buffer))
                                                : host_.word(0);
}

void HostRoutine::lower(const instr::Allocate& /*allocate*/, const Instruction& instruction) {
  const Buffer& buffer = program_[instruction.operands[0].buffer];
  const Dim bytes = buffer.type.bytes();
  const Val memory =
      buffer.kind == Buffer::Kind::output
          ? host_.checked_call(offsetof(abi::Host, output),
                               {host_.value(buffer.place), host_.array_of(host_.values(buffer.type.shape))})
          : host_.checked_call(offsetof(abi::Host, allocate),
                               {kernel::select(is_safe_size(bytes), host_.value(bytes), -1)});
  bind(instruction.operands[0], memory, memory);
}

void HostRoutine::lower(const instr::Release& /*release*/, const Instruction& instruction) {
  host_.call_host(DType::i32, offsetof(abi::Host, release), {owner_of(instruction.operands[0])});
}

void HostRoutine::lower(const instr::Grow& grow, const Instruction& instruction) {
  const Operand& stack = instruction.operands[0];
  code_.when(host_.value(grow.capacity) < host_.value(grow.needed), [&] {
    const Val bytes = host_.value(2 * grow.needed);
    const Val larger = host_.checked_call(offsetof(abi::Host, allocate), {bytes});
    copy(larger, address_of(stack), grow.used);
    host_.define(grow.capacity, bytes);
    lower(instr::Release{}, instruction);
    bind(stack, larger, larger);
  });
}

void HostRoutine::lower(const instr::Mark& mark, const Instruction& /*instruction*/) {
  host_.call_host(DType::i32, offsetof(abi::Host, mark),
                  {host_.word(mark.number), host_.array_of(host_.values(mark.values))});
}

void HostRoutine::lower(const instr::Branch& /*branch*/, const Instruction& instruction) {
  code_.branch(
      load(instruction.operands[0], DType::boolean), [&] { lower(instruction.blocks[0]); },
      [&] { lower(instruction.blocks[1]); });
}

void HostRoutine::lower(const instr::Loop& loop, const Instruction& instruction) {
  const auto load_condition = [&] { return load(instruction.operands[0], DType::boolean); };
  // A read waits for a device, so a condition that cannot change is read once.
  const Val most = host_.value(loop.count);
  const Val count = loop.can_break ? most : kernel::select(load_condition(), most, 0);
  host_.define(loop.counter, 0);
  code_.repeat(
      [&] {
        const Val is_in_range = host_.value(loop.counter) < count;
        return loop.can_break ? is_in_range & load_condition() : is_in_range;
      },
      [&] {
        poll_before(instruction.blocks[0]);
        lower(instruction.blocks[0]);
        host_.define(loop.counter, host_.value(loop.counter) + 1);
      });
}

std::string kernel_name(std::size_t number) { return fmt::format("kernel{}", number); }

std::vector<Routine> lower_to_host_code(const instr::Program& program) {
  HostProgram whole{program, GlobalLayout(program)};
  const auto functions = std::ranges::find_if(program.body, instr::is_function);
  for (const Instruction& definition : Instructions(functions, program.body.end())) {
    const instr::Block& body = definition.blocks[0];
    HostRoutine(whole, FrameLayout(program, body), HostContext::Role::function,
                definition.as<instr::Function>()->number)
        .add_function(body);
  }
  const Instructions main(program.body.begin(), functions);
  // The entry point stores each symbol, and so is long if there are many.
  const bool is_cold = program.symbols.size() > longest_part && !has_loop(main);
  HostRoutine(whole, FrameLayout(program, main), HostContext::Role::entry, std::nullopt, is_cold)
      .add_entry(main);
  return std::move(whole.routines);
}

}  // namespace ingot::cpu
