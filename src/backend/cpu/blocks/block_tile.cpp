#include "backend/cpu/blocks/block_tile.hpp"

#include <limits>

namespace ingot::cpu {

using kernel::Val;

BlockTile::BlockTile(kernel::Builder& code, const BlockPlan& plan, const BlockVariant& variant, Val memory,
                     Dim start, const Dim& slice)
    : code_(code), plan_(plan), shape_(variant.tile), memory_(memory), start_(std::move(start)) {
  for (int cell = 0; cell < cells(); ++cell) {
    const Val initial = select(code.value(slice) == 0, 0, load_vector(code, plan, memory, offset_of(cell)));
    if (cell < plan.totals_in_registers(variant)) {
      totals_.push_back(code.variable(initial));
    } else {
      store_vector(code, plan, memory, offset_of(cell), initial);
    }
  }
}

void BlockTile::finish() const {
  for (std::int64_t cell = 0; cell < std::ssize(totals_); ++cell)
    store_vector(code_, plan_, memory_, offset_of(cell), totals_[cell].get());
}

std::vector<Val> BlockTile::item_of_each(SpanItems weights, int item) const {
  return mapped(count_from(0, shape_.vectors),
                [&](std::int64_t vector) { return weights(static_cast<int>(vector), item); });
}

Val BlockTile::dot_words(Val weights, Val activations, Val sums) const {
  using enum DType;
  switch (plan_.arithmetic) {
    case BlockArithmetic::signed_bytes: return dot(bitcast(activations, i8), bitcast(weights, i8), sums, 1);
    case BlockArithmetic::halves: return dot(bitcast(activations, i16), bitcast(weights, i16), sums, 1);
    default: return dot(bitcast(weights, u8), bitcast(activations, i8), sums, 1);
  }
}

std::vector<Val> BlockTile::integer_sums(const StagedRows& rows, const std::vector<StagedRows::Place>& places,
                                         SpanItems weights) const {
  // Operands that come from one stored word are taken together, which frees its register early.
  const ops::BitField field = ops::as_packed(plan_.format.values.fields.front());
  Integers order = count_from(0, plan_.operands());
  std::ranges::sort(order, {}, [&](std::int64_t operand) {
    return std::pair(field.byte_of(operand / plan_.planes() * ops::values_per_word).value(), operand);
  });
  // Adds the operands at the positions [first, end) to `sums`.
  const auto accumulate = [&](std::vector<Val> sums, int first, int end) {
    for (int position = first; position < end; ++position) {
      const auto operand = static_cast<int>(order[position]);
      const std::vector<Val> words = item_of_each(weights, operand);
      auto sum = sums.begin();
      for (const StagedRows::Place& place : places) {
        const Val activations = rows.operand(place, operand);
        for (const Val word : words) {
          *sum = dot_words(word, activations, *sum);
          ++sum;
        }
      }
    }
    return sums;
  };
  const auto seeds = [&] {
    std::vector<Val> all;
    for (const StagedRows::Place& place : places) all.insert(all.end(), shape_.vectors, rows.seed(place));
    return all;
  };
  if (plan_.arithmetic != BlockArithmetic::byte_pairs) return accumulate(seeds(), 0, plan_.operands());

  // Each word adds two products to an i16, and an activation's magnitude is at most 127.
  const int safe_words = std::numeric_limits<std::int16_t>::max() / (2 * plan_.greatest * 127);
  const kernel::Type pairs{DType::i16, 2 * plan_.lanes};
  std::vector<Val> sums;
  for (int first = 0; first < plan_.operands(); first += safe_words) {
    const std::vector<Val> short_sums = accumulate(std::vector(cells(), Val(0).as(code_, pairs)), first,
                                                   std::min(first + safe_words, plan_.operands()));
    if (first == 0) sums = seeds();
    for (std::size_t i = 0; i < sums.size(); ++i)
      sums[i] = dot(short_sums[i], Val(1).as(code_, pairs), sums[i], 1);
  }
  return sums;
}

void BlockTile::add(const StagedRows& rows, const StagedRows::Place& first, SpanItems weights) const {
  const auto places = mapped(count_from(0, shape_.rows), [&](std::int64_t row) {
    return StagedRows::Place{first.slice, first.row + row, first.span};
  });
  // LLVM would promote totals at fixed addresses to registers, and then spill them at a greater cost. Adding
  // a zero that it cannot see through prevents that.
  const Dim zero = code_.symbol_for(code_.value(first.span) >> 32, 0, 1);
  const auto update = [&](int row, int vector, FunctionRef<Val(Val total)> step) {
    const int cell = (row * shape_.vectors) + vector;
    if (cell < std::ssize(totals_)) return totals_[cell].set(step(totals_[cell].get()));
    const Dim offset = offset_of(cell) + zero;
    store_vector(code_, plan_, memory_, offset, step(load_vector(code_, plan_, memory_, offset)));
  };

  if (!plan_.on_integers()) {
    for (int operand = 0; operand < plan_.operands(); ++operand) {
      const std::vector<Val> factors = item_of_each(weights, operand);
      for (int row = 0; row < shape_.rows; ++row) {
        const Val x = rows.operand(places[row], operand);
        for (int vector = 0; vector < shape_.vectors; ++vector)
          update(row, vector, [&](Val total) { return multiply_add(factors[vector], x, total); });
      }
    }
    return;
  }

  std::vector<Val> sums = integer_sums(rows, places, weights);
  for (int vector = 0; vector < shape_.vectors; ++vector) {
    const Val scale = weights(vector, plan_.scale_item());
    const Val seed = plan_.scales_seed() ? weights(vector, plan_.seed_item()) : Val();
    for (int cell = vector; cell < cells(); cell += shape_.vectors) {
      const Val seeded = bitcast(sums[cell], DType::f32);
      sums[cell] = plan_.scales_seed() ? multiply_add(seeded, scale, seed) : (seeded - float_seed) * scale;
    }
  }
  const auto offsets = plan_.format.offset ? item_of_each(weights, plan_.offset_item()) : std::vector<Val>();
  for (int row = 0; row < shape_.rows; ++row) {
    const Val scale = rows.scale(places[row]);
    const Val sum = offsets.empty() ? Val() : rows.sum(places[row]);
    for (int vector = 0; vector < shape_.vectors; ++vector) {
      // The offset's term may cancel most of the values' term, so they are added before the total is.
      Val term = sums[(row * shape_.vectors) + vector];
      if (!offsets.empty()) term = multiply_add(offsets[vector], sum, term);
      update(row, vector, [&](Val total) { return multiply_add(term, scale, total); });
    }
  }
}

}  // namespace ingot::cpu
