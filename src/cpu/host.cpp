// The entry point: Instr IR as native code, which reaches threads and memory through the host's table.
#include "cpu/host.hpp"

#include <set>

#include "kernel/builder.hpp"
#include "runtime/abi.hpp"

namespace ingot::cpu {
namespace {

using instr::Buffer;
using instr::Instruction;
using instr::Operand;
using kernel::Opcode;
using kernel::Val;
using kernel::Variable;

/// Below this many operations, waking the other threads costs more than it saves.
constexpr std::int64_t least_shared_work = 1 << 16;

static_assert(abi::largest_dim == dim_range.high);

class Entry {
 public:
  explicit Entry(const instr::Program& program)
      : program_(program), call_(code_.parameter(kernel::pointer_to(DType::i64))) {
    std::size_t most_words = highest_rank;
    for_each_instruction(program.body, [&](const Instruction& instruction) {
      const auto* launch = instruction.as<instr::Launch>();
      if (launch != nullptr)
        most_words = std::max(most_words, launch->arguments + launch->symbols.size() + 3);
      if (const auto* check = instruction.as<instr::Check>()) {
        most_words = std::max(most_words, 2 * symbols_of(check->requirement.dim).size());
      }
      declare_variables(instruction);
    });
    words_ = code_.local(DType::i64, most_words);

    host_ = field(call_, offsetof(abi::Call, host));
    weights_ = field(call_, offsetof(abi::Call, weights));
    inputs_ = field(call_, offsetof(abi::Call, inputs));
    code_.bind(instr::workers(), field(call_, offsetof(abi::Call, workers)));
    const Val dims = field(call_, offsetof(abi::Call, dims));
    for (std::size_t i = 0; i < program.symbols.size(); ++i)
      code_.bind(program.symbols[i], field(dims, 8 * i));
    run(program.body);
  }

  kernel::Function finish() && { return std::move(code_).finish(); }

 private:
  static std::vector<Dim> symbols_of(const Dim& dim) {
    std::vector<Dim> symbols;
    collect_symbols(dim, symbols);
    return symbols;
  }

  Val word(std::int64_t value) { return code_.integer(DType::i64, value); }
  Val field(Val address, std::size_t offset) {
    return code_.load(code_.as_pointer(address, DType::i64), offset / 8);
  }
  Val address_of(Opcode opcode, const std::string& text) {
    return convert(code_.emit(opcode, kernel::pointer_to(DType::u8), {}, 0, text), DType::i64);
  }

  Val call(DType result, Val function, const std::vector<Val>& arguments) {
    return code_.emit(Opcode::call, {result}, joined({code_.as_pointer(function, DType::u8)}, arguments));
  }
  Val ask_host(DType result, std::size_t function, const std::vector<Val>& arguments) {
    return call(result, field(host_, function), joined({call_}, arguments));
  }

  /// Valid until the next one is made.
  Val array_of(const std::vector<Val>& words) {
    for (std::size_t i = 0; i < words.size(); ++i) code_.store(words_, i, words[i]);
    return words_;
  }
  std::vector<Val> values_of(const std::vector<Dim>& dims) {
    return mapped(dims, [&](const Dim& dim) { return code_.value(dim); });
  }

  void leave_failed() { code_.emit(Opcode::leave, {}, {code_.integer(DType::i32, 1)}); }

  void fail_unless(Val holds, const std::string& message, const std::vector<Dim>& symbols = {}) {
    code_.when(~holds, [&] {
      const auto names =
          mapped(symbols, [&](const Dim& symbol) { return address_of(Opcode::text, to_string(symbol)); });
      const Val array = array_of(joined(names, values_of(symbols)));
      ask_host(DType::i32, offsetof(abi::Host, fail),
               {address_of(Opcode::text, message), word(symbols.size()), array,
                code_.address(array, symbols.size())});
      leave_failed();
    });
  }

  Val memory_from(std::size_t function, const std::vector<Val>& arguments) {
    const Val memory = ask_host(DType::i64, function, arguments);
    code_.when(memory == 0, [&] { leave_failed(); });
    return memory;
  }

  /// Whether a size is far from overflowing, which is judged in floating point.
  Val is_modest(const Dim& bytes) {
    Val total = code_.real(DType::f64, 0);
    for (const Monomial& term : bytes.terms()) {
      Val magnitude = code_.real(DType::f64, static_cast<double>(term.coefficient));
      for (const auto& atom : term.factors)
        magnitude = magnitude * convert(code_.value(Dim(atom)), DType::f64);
      total = total + abs(magnitude);
    }
    return total < 0x1p48;
  }

  void declare_variables(const Instruction& instruction) {
    if (instruction.as<instr::Allocate>() != nullptr) {
      allocations_.try_emplace(instruction.operands[0].buffer, code_.variable(word(0)));
    } else if (const auto* define = instruction.as<instr::Define>()) {
      for (const Dim& symbol : define->symbols) joins_.try_emplace(symbol, code_.variable(word(0)));
    }
  }

  /// A join may have been set in another block, or on another turn.
  void reread_joins() {
    for (const auto& [symbol, variable] : joins_) code_.bind(symbol, variable.get());
  }

  /// Asked for once the checks at the start have passed, since dims that fail them may give any size.
  void need_arena() {
    if (arena_) return;
    Val is_possible = code_.integer(DType::boolean, 1);
    std::set<Dim, DimOrder> sizes;
    for (const Buffer& buffer : program_.buffers) {
      const Dim bytes = buffer.type.bytes();
      if (buffer.kind == Buffer::Kind::arena && !bytes.is_constant() && sizes.insert(bytes).second) {
        is_possible = is_possible & is_modest(bytes);
      }
    }
    arena_ = memory_from(offsetof(abi::Host, workspace),
                         {select(is_possible, code_.value(program_.arena_bytes), -1)});
  }

  Val address_of(const Operand& operand) {
    const Buffer& buffer = program_[operand.buffer];
    switch (buffer.kind) {
      case Buffer::Kind::input: return field(inputs_, 8 * buffer.place.value()) + code_.value(operand.offset);
      case Buffer::Kind::weight: return weights_ + code_.value(buffer.place + operand.offset);
      case Buffer::Kind::arena: return *arena_ + code_.value(buffer.place + operand.offset);
      default: return allocations_.at(operand.buffer).get() + code_.value(operand.offset);
    }
  }

  Val load(const Operand& operand, DType dtype) {
    return code_.load(code_.as_pointer(address_of(operand), dtype), 0);
  }

  void run(const instr::Block& block) {
    reread_joins();
    for (const Instruction& instruction : block) {
      if (instruction.as<instr::Check>() == nullptr) need_arena();
      std::visit([&](const auto& action) { run(action, instruction); }, instruction.action);
      if (!instruction.blocks.empty() || instruction.as<instr::Define>() != nullptr) reread_joins();
    }
  }

  void run(const instr::Launch& launch, const Instruction& instruction) {
    std::vector<Val> words =
        mapped(instruction.operands, [&](const Operand& operand) { return address_of(operand); });
    words.resize(launch.arguments + 2, word(0));
    const Val arguments = array_of(joined(words, values_of(joined(launch.symbols, {launch.scratch_bytes}))));
    const Val function = address_of(Opcode::function, kernel_name(launch.kernel));
    const Val tasks = code_.value(launch.tasks);

    const Variable status = code_.variable(code_.integer(DType::i32, 0));
    code_.branch(
        code_.all_nonnegative({launch.work - least_shared_work, launch.tasks - 2}),
        [&] {
          status.set(ask_host(DType::i32, offsetof(abi::Host, parallel_for), {function, arguments, tasks}));
        },
        [&] { status.set(call(DType::i32, function, {arguments, word(0), tasks, word(0)})); });
    for (std::size_t i = 0; i < launch.failures.size(); ++i)
      fail_unless(status.get() != i + 1, launch.failures[i]);
  }

  void run(const instr::Copy& copy, const Instruction& instruction) {
    constexpr int chunk = 32;
    const Val to = code_.as_pointer(address_of(instruction.operands[0]), DType::u8);
    const Val from = code_.as_pointer(address_of(instruction.operands[1]), DType::u8);
    const auto move = [&](const Dim& byte) { code_.store(to, byte, code_.load(from, byte)); };
    const Dim whole = copy.bytes / chunk * chunk;
    code_.vector_loop(whole, chunk, move);
    code_.loop(copy.bytes - whole, [&](const Dim& byte) { move(whole + byte); });
  }

  void run(const instr::Check& check, const Instruction& /*instruction*/) {
    const auto& [kind, dim, message] = check.requirement;
    const Val value = code_.value(dim);
    fail_unless(kind == graph::Requirement::Kind::zero ? value == 0 : value >= 0, message, symbols_of(dim));
  }

  void run(const instr::Define& define, const Instruction& /*instruction*/) {
    const std::vector<Val> values = values_of(define.values);
    for (std::size_t i = 0; i < values.size(); ++i) joins_.at(define.symbols[i]).set(values[i]);
  }

  void run(const instr::Read& read, const Instruction& instruction) {
    const Val value = load(instruction.operands[0], DType::i64);
    const Atom& bounds = *read.symbol.atom();
    code_.bind(read.symbol, value);
    fail_unless((code_.value(bounds.left) <= value) & (value <= code_.value(bounds.right)),
                read.description + ": the value is out of range", {read.symbol});
  }

  void run(const instr::Allocate& /*allocate*/, const Instruction& instruction) {
    const Buffer& buffer = program_[instruction.operands[0].buffer];
    const Variable& memory = allocations_.at(instruction.operands[0].buffer);
    if (buffer.kind == Buffer::Kind::output) {
      const Val shape = array_of(values_of(buffer.type.shape));
      return memory.set(memory_from(offsetof(abi::Host, output), {code_.value(buffer.place), shape}));
    }
    run(instr::Release{}, instruction);
    const Dim bytes = buffer.type.bytes();
    memory.set(
        memory_from(offsetof(abi::Host, allocate), {select(is_modest(bytes), code_.value(bytes), -1)}));
  }

  void run(const instr::Release& /*release*/, const Instruction& instruction) {
    const Variable& memory = allocations_.at(instruction.operands[0].buffer);
    ask_host(DType::i32, offsetof(abi::Host, release), {memory.get()});
    memory.set(0);
  }

  void run(const instr::Branch& /*branch*/, const Instruction& instruction) {
    code_.branch(
        load(instruction.operands[0], DType::boolean), [&] { run(instruction.blocks[0]); },
        [&] { run(instruction.blocks[1]); });
  }

  void run(const instr::Loop& loop, const Instruction& instruction) {
    const Val count = code_.value(loop.count);
    const Variable turn = code_.variable(word(0));
    code_.repeat([&] { return (turn.get() < count) & load(instruction.operands[0], DType::boolean); },
                 [&] {
                   code_.bind(loop.turn, turn.get());
                   run(instruction.blocks[0]);
                   turn.set(turn.get() + 1);
                 });
  }

  const instr::Program& program_;
  kernel::Builder code_;
  /// Addresses are i64s here, but for these two.
  Val call_;
  Val words_;
  Val host_;
  Val weights_;
  Val inputs_;
  std::optional<Val> arena_;
  std::map<instr::BufferId, Variable> allocations_;
  std::map<Dim, Variable, DimOrder> joins_;
};

}  // namespace

std::string kernel_name(std::size_t number) { return fmt::format("kernel{}", number); }

kernel::Function lower_to_entry(const instr::Program& program) { return Entry(program).finish(); }

}  // namespace ingot::cpu
