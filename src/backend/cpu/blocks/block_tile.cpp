#include "backend/cpu/blocks/block_tile.hpp"

#include <bit>
#include <limits>

namespace ingot::cpu {

using kernel::Val;

BlockTile::BlockTile(kernel::Builder& code, const BlockPlan& plan, BlockTileShape shape,
                     FunctionRef<Val(int, int)> initial)
    : code_(code), plan_(plan), shape_(shape) {
  for (int row = 0; row < shape.rows; ++row) {
    for (int vector = 0; vector < shape.vectors; ++vector)
      totals_.push_back(code.variable(initial(row, vector), {DType::f32, plan.lanes}));
  }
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
  // Adds the operands in [first, end) to `sums`.
  const auto accumulate = [&](std::vector<Val> sums, int first, int end) {
    for (int operand = first; operand < end; ++operand) {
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
    const std::vector<Val> short_sums = accumulate(std::vector(totals_.size(), Val(0).as(code_, pairs)),
                                                   first, std::min(first + safe_words, plan_.operands()));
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
  // Adds `of_row(place) * of_cell(cell)` to each total.
  const auto add_products = [&](const auto& of_row, const auto& of_cell) {
    for (int row = 0; row < shape_.rows; ++row) {
      const Val factor = of_row(places[row]);
      for (int vector = 0; vector < shape_.vectors; ++vector) {
        const int cell = (row * shape_.vectors) + vector;
        const Val other = of_cell(cell, vector);
        totals_[cell].set(multiply_add(other, factor, totals_[cell].get()));
      }
    }
  };

  if (!plan_.on_integers()) {
    for (int operand = 0; operand < plan_.operands(); ++operand) {
      const std::vector<Val> column = item_of_each(weights, operand);
      add_products([&](const auto& place) { return rows.operand(place, operand); },
                   [&](int /*cell*/, int vector) { return column[vector]; });
    }
    return;
  }
  const std::vector<Val> sums = integer_sums(rows, places, weights);
  const std::vector<Val> scales = item_of_each(weights, plan_.scale_item());
  const auto seeds = plan_.scales_seed() ? item_of_each(weights, plan_.seed_item()) : std::vector<Val>();
  add_products([&](const auto& place) { return rows.scale(place); },
               [&](int cell, int vector) {
                 const Val seeded = bitcast(sums[cell], DType::f32);
                 return seeds.empty() ? (seeded - float_seed) * scales[vector]
                                      : multiply_add(seeded, scales[vector], seeds[vector]);
               });
  if (!plan_.format.offset) return;
  const std::vector<Val> offsets = item_of_each(weights, plan_.offset_item());
  add_products([&](const auto& place) { return rows.sum(place); },
               [&](int /*cell*/, int vector) { return offsets[vector]; });
}

}  // namespace ingot::cpu
