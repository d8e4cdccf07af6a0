#include "backend/cpu/host/host_context.hpp"

#include "runtime/abi.hpp"

namespace ingot::cpu {

using kernel::Val;

GlobalLayout::GlobalLayout(const instr::Program& program) {
  std::vector<Dim> shared =
      joined(joined(program.symbols, {instr::workers()}), instr::random_keys_of(program));
  for (const instr::Instruction& definition : program.layout)
    shared = joined(std::move(shared), definition.as<instr::Define>()->symbols);
  for (const Dim& symbol : shared) exchange += symbols.try_emplace(symbol.name(), exchange).second ? 1 : 0;
  words = exchange;
  for_each_instruction(program.body, [&](const instr::Instruction& instruction) {
    const auto* pack = instruction.as<instr::Pack>();
    if (pack == nullptr || program[instruction.operands[0].buffer].kind != instr::Buffer::Kind::exchange)
      return;
    words = std::max(words, exchange + (2 * (std::ssize(instruction.operands) - 1)) + std::ssize(pack->dims));
  });
}

FrameLayout::FrameLayout(const instr::Program& program, Instructions body) {
  const auto add_symbols = [&](const std::vector<Dim>& defined) {
    for (const Dim& dim : defined)
      words += dim.is_symbol() && symbols.try_emplace(dim.name(), words).second ? 1 : 0;
  };
  const auto fit_array = [&](std::size_t length) { longest_array = std::max(longest_array, length); };
  const auto add_slots = [&](const instr::Instruction& instruction) {
    for (const instr::Operand& operand : instruction.operands) {
      if (operand.access != instr::Access::bind || !allocations.try_emplace(operand.buffer, words).second)
        continue;
      const instr::Buffer& buffer = program[operand.buffer];
      words += buffer.kind == instr::Buffer::Kind::counted ? 2 : 1;
      if (buffer.kind == instr::Buffer::Kind::output) fit_array(buffer.type.rank());
    }
    std::visit(
        Overloaded{
            [&](const instr::Define& define) { add_symbols(define.symbols); },
            [&](const instr::Read& read) {
              add_symbols({read.symbol});
              // A failure reports the name and the value of the symbol, and of each one in its upper bound.
              fit_array(2 * (1 + symbols_of(read.symbol.atom()->right).size()));
            },
            [&](const instr::Loop& loop) { add_symbols({loop.counter}); },
            [&](const instr::Unpack& unpack) { add_symbols(unpack.dims); },
            [&](const instr::Launch& launch) {
              // The 3 counts the result, the scratch memory and its size. Each failure may report 2 words.
              for (const instr::KernelVariant& variant : launch.variants)
                fit_array(launch.arguments + launch.symbols.size() + 3 + (2 * variant.failures.size()) +
                          variant.contraction.size() + (sizeof(abi::Launch) / sizeof(std::int64_t)));
            },
            [&](const instr::Check& check) { fit_array(2 * symbols_of(check.requirement.dim).size()); },
            [&](const instr::Mark& mark) { fit_array(mark.values.size()); }, [](const auto&) {}},
        instruction.action);
  };
  for (const instr::Instruction& instruction : body) {
    add_slots(instruction);
    for (const instr::Block& block : instruction.blocks) for_each_instruction(block, add_slots);
  }
}

HostContext::HostContext(const GlobalLayout& globals, const FrameLayout& layout, Role role)
    : global_layout_(globals),
      layout_(layout),
      call_(code_.parameter(kernel::pointer_to(DType::i64))),
      globals_(role == Role::entry ? code_.local(DType::i64, globals.words) : code_.parameter(call_.type())),
      frame_(role != Role::part ? code_.local(DType::i64, layout.words) : code_.parameter(call_.type())),
      array_(code_.local(DType::i64, layout.longest_array)) {}

std::pair<Val, std::int64_t> HostContext::storage_of(const Dim& symbol) const {
  const auto global = global_layout_.symbols.find(symbol.name());
  if (global != global_layout_.symbols.end()) return {globals_, global->second};
  const auto own = layout_.symbols.find(symbol.name());
  if (own == layout_.symbols.end()) broken(fmt::format("the symbol {} is never defined", symbol));
  return {frame_, own->second};
}

void HostContext::define(const Dim& symbol, Val value) {
  const auto [array, index] = storage_of(symbol);
  code_.store(array, index, value);
}

Dim HostContext::load_symbols(const Dim& dim) {
  for (const Dim& symbol : symbols_of(dim)) {
    const auto [array, index] = storage_of(symbol);
    code_.bind(symbol, code_.load(array, index));
  }
  return dim;
}

std::vector<Val> HostContext::values(const std::vector<Dim>& dims) {
  return mapped(dims, [&](const Dim& dim) { return value(dim); });
}

Val HostContext::array_of(const std::vector<Val>& words) {
  invariant(words.size() <= layout_.longest_array, "an array is longer than the frame's layout allows");
  for (std::size_t i = 0; i < words.size(); ++i) code_.store(array_, i, words[i]);
  return array_;
}

Val HostContext::call_host(DType result, std::size_t function, const std::vector<Val>& arguments) {
  const Val table = call_field(offsetof(abi::Call, host));
  const auto words = mapped(arguments, [](Val argument) { return convert(argument, DType::i64); });
  return code_.call(result, word_at(table, function / sizeof(std::int64_t)), joined({call_}, words));
}

void HostContext::run_part(const std::string& name) {
  code_.when(code_.call(DType::i32, routine(name), {call_, globals_, frame_}) != 0, [&] { leave_failed(); });
}

Val HostContext::checked_call(std::size_t function, const std::vector<Val>& arguments) {
  const Val memory = call_host(DType::i64, function, arguments);
  code_.when(memory == 0, [&] { leave_failed(); });
  return memory;
}

void HostContext::fail_unless(Val holds, const std::string& message, const std::vector<Dim>& symbols) {
  code_.when(~holds, [&] {
    const auto names = mapped(symbols, [&](const Dim& symbol) { return text(to_string(symbol)); });
    const Val array = array_of(joined(names, values(symbols)));
    call_host(DType::i32, offsetof(abi::Host, fail),
              {text(message), word(symbols.size()), array, code_.address(array, symbols.size())});
    leave_failed();
  });
}

}  // namespace ingot::cpu
