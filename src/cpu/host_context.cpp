#include "cpu/host_context.hpp"

#include "runtime/abi.hpp"

namespace ingot::cpu {

using kernel::Opcode;
using kernel::Val;

FrameLayout::FrameLayout(const instr::Program& program) {
  const auto add = [&](const std::vector<Dim>& defined) {
    for (const Dim& symbol : defined) words += symbols.try_emplace(symbol.name(), words).second ? 1 : 0;
  };
  add(joined(program.symbols, {instr::workers()}));
  for_each_instruction(program.body, [&](const instr::Instruction& instruction) {
    std::visit(
        Overloaded{
            [&](const instr::Define& define) { add(define.symbols); },
            [&](const instr::Read& read) { add({read.symbol}); },
            [&](const instr::Loop& loop) { add({loop.turn}); },
            [&](const instr::Allocate&) {
              words += allocations.try_emplace(instruction.operands[0].buffer, words).second ? 1 : 0;
            },
            [&](const instr::Launch& launch) {
              const std::size_t passed = launch.arguments + launch.symbols.size() + 3 +
                                         launch.failures.size() + launch.contraction.size();
              longest_array = std::max(longest_array, passed + (sizeof(abi::Launch) / sizeof(std::int64_t)));
            },
            [&](const instr::Check& check) {
              longest_array = std::max(longest_array, 2 * symbols_of(check.requirement.dim).size());
            },
            [&](const instr::Mark& mark) { longest_array = std::max(longest_array, mark.values.size()); },
            [](const auto&) {}},
        instruction.action);
  });
}

HostContext::HostContext(const FrameLayout& layout, bool is_entry)
    : layout_(layout),
      call_(code_.parameter(kernel::pointer_to(DType::i64))),
      frame_(is_entry ? code_.local(DType::i64, layout.words)
                      : code_.parameter(kernel::pointer_to(DType::i64))),
      array_(code_.local(DType::i64, layout.longest_array)) {
  if (is_entry) code_.loop(layout.words, [&](const Dim& number) { code_.store(frame_, number, 0); });
}

Dim HostContext::current(const Dim& dim) {
  for (const Dim& symbol : symbols_of(dim)) code_.bind(symbol, slot(layout_.symbols.at(symbol.name())));
  return dim;
}

std::vector<Val> HostContext::values(const std::vector<Dim>& dims) {
  return mapped(dims, [&](const Dim& dim) { return value(dim); });
}

Val HostContext::array_of(const std::vector<Val>& words) {
  for (std::size_t i = 0; i < words.size(); ++i) code_.store(array_, i, words[i]);
  return array_;
}

Val HostContext::address_of(Opcode opcode, const std::string& name) {
  return convert(code_.emit(opcode, kernel::pointer_to(DType::u8), {}, 0, name), DType::i64);
}

Val HostContext::call(DType result, Val function, const std::vector<Val>& arguments) {
  return code_.emit(Opcode::call, {result}, joined({code_.as_pointer(function, DType::u8)}, arguments));
}

Val HostContext::ask_host(DType result, std::size_t function, const std::vector<Val>& arguments) {
  const Val table = call_field(offsetof(abi::Call, host));
  return call(result, word_at(table, function / sizeof(std::int64_t)), joined({call_}, arguments));
}

void HostContext::leave_failed() { code_.emit(Opcode::leave, {}, {code_.integer(DType::i32, 1)}); }

void HostContext::run_part(const std::string& name) {
  code_.when(call(DType::i32, routine(name), {call_, frame_}) != 0, [&] { leave_failed(); });
}

Val HostContext::memory_from(std::size_t function, const std::vector<Val>& arguments) {
  const Val memory = ask_host(DType::i64, function, arguments);
  code_.when(memory == 0, [&] { leave_failed(); });
  return memory;
}

void HostContext::fail_unless(Val holds, const std::string& message, const std::vector<Dim>& symbols) {
  code_.when(~holds, [&] {
    const auto names = mapped(symbols, [&](const Dim& symbol) { return text(to_string(symbol)); });
    const Val array = array_of(joined(names, values(symbols)));
    ask_host(DType::i32, offsetof(abi::Host, fail),
             {text(message), word(symbols.size()), array, code_.address(array, symbols.size())});
    leave_failed();
  });
}

}  // namespace ingot::cpu
