#include "backend/cpu/paged/token_run.hpp"

namespace ingot::cpu {

using ops::AttendPages;
using ops::KeyRange;
using ops::page_tokens;
using ops::segment_tokens;

PagedOperands::PagedOperands(loops::Elements& elements)
    : elements(elements),
      node(*elements.group().result()->producer()),
      op(*node.as<AttendPages>()),
      page{node.operand(AttendPages::cache)->dtype(), extent(AttendPages::query, 2).value(), op.width},
      partial{op.width},
      groups(extent(AttendPages::cache, 1).value()),
      heads_per_group(extent(AttendPages::query, 1).value() / groups) {}

TokenRun::TokenRun(const PagedOperands& operands, const LoopRange& tokens)
    : operands_(operands),
      code_(operands.elements.code()),
      tokens_(tokens),
      sequence_(operands.checked(AttendPages::sequences, {tokens.first},
                                 operands.extent(AttendPages::page_table, 0))),
      first_position_(position_of(tokens.first)),
      keys_{as_symbol(code_, seen_by(0).begin, dim_range.high), position_of(tokens.end() - 1) + 1} {}

Dim TokenRun::position_of(const Dim& token) const {
  return operands_.checked(AttendPages::positions, {token},
                           operands_.extent(AttendPages::page_table, 1) * page_tokens);
}

KeyRange TokenRun::seen_by(const Dim& row) const {
  return KeyRange::seen_from(first_position_ + row / operands_.heads_per_group, operands_.op.settings.window);
}

KeyRange TokenRun::seen_by(const Dim& row, const CacheSegment& segment) const {
  const KeyRange keys = seen_by(row).within(segment.number);
  return {as_symbol(code_, keys.begin, segment_tokens), as_symbol(code_, keys.end, segment_tokens)};
}

Val TokenRun::page_of(const CacheSegment& segment, const Dim& page) const {
  const Dim column = clamp(segment.number * ops::segment_pages + page, keys_.begin / page_tokens,
                           (keys_.end - 1) / page_tokens);
  const Dim number =
      operands_.checked(AttendPages::page_table, {sequence_, as_symbol(code_, column, dim_range.high)},
                        operands_.extent(AttendPages::cache, 0));
  const graph::Value* cache = operands_.node.operand(AttendPages::cache);
  return code_.address(operands_.elements.pointer(cache),
                       operands_.elements.offset(cache, {number, segment.group, 0}));
}

void for_each_run(const PagedOperands& operands, const LoopRange& block, std::int64_t longest,
                  FunctionRef<void(const TokenRun&)> body) {
  kernel::Builder& code = operands.elements.code();
  const kernel::Variable start = code.variable(code.value(block.first));
  code.loop(block.count, [&](const Dim& i) {
    const Dim token = block.first + i;
    // The block's last token is compared with itself, and so ends a run.
    const Dim next = as_symbol(code, min(token + 1, block.end() - 1), dim_range.high);
    const auto increase = [&](std::size_t operand) {
      return convert(operands.at(operand, {next}), DType::i64) -
             convert(operands.at(operand, {token}), DType::i64);
    };
    const Val continues = (increase(AttendPages::sequences) == 0) & (increase(AttendPages::positions) == 1);
    code.when(~continues, [&] {
      const Dim first = code.symbol_for(start.get(), 0, dim_range.high);
      body(TokenRun(operands, {first, code.symbol_for(code.value(token + 1 - first), 1, longest)}));
      start.set(code.value(token + 1));
    });
  });
}

}  // namespace ingot::cpu
