#include "cpu/register_tile.hpp"

#include "instr/ir.hpp"

namespace ingot::cpu {

Cut::Cut(const Dim& total, std::int64_t longest)
    : total_(total), pieces_(max(ceil_divide(total, longest), 1)) {
  length_ = total.is_constant() ? ceil_divide(total, pieces_) : longest;
  if (total.is_constant() && total != 0) pieces_ = ceil_divide(total, length_);
}

Stretch Cut::operator[](const Dim& piece) const {
  const Dim first = piece * length_;
  return {first, pieces_ * length_ == total_ ? length_ : min(total_ - first, length_)};
}

Dim count_shares(const Dim& tasks, const Dim& most) {
  constexpr std::int64_t enough_turns = 4;
  const Dim workers = instr::workers();
  const Dim wanted = min(min(workers, ceil_divide(enough_turns * workers, max(tasks, 1))), most);
  return max(wanted * min(tasks % workers, 1), 1);
}

Stretch share_of(kernel::Builder& code, const Dim& total, const Dim& shares, const Dim& share) {
  const Dim first = named(code, share * total / shares, total);
  return {first, named(code, (share + 1) * total / shares - first, total)};
}

int tallest_tile(const Target& target, std::int64_t vectors, Method method) {
  // Each row needs a general register for its address.
  constexpr std::int64_t most_rows = 10;
  const bool is_fused = method == Method::dotted_words ? target.has_byte_dot : target.has_fused_multiply_add;
  const std::int64_t temporaries = (is_fused ? 1 : 2) + (method == Method::decoded ? vectors : 0);
  return static_cast<int>(std::min((target.vector_registers - vectors - temporaries) / vectors, most_rows));
}

/// Known rows are shared evenly, since a last tile of a row or two would leave the arithmetic units idle.
Dim RowTiles::first_row(const Dim& tile) const {
  if (!rows_.is_constant()) return tile * tallest_;
  return tile * (rows_ / count_) + min(tile, rows_ % count_);
}

Stretch RowTiles::operator[](const Dim& tile) const {
  if (!rows_.is_constant()) return {first_row(tile), min(rows_ - first_row(tile), tallest_)};
  return {first_row(tile), rows_ / count_ + clamp(rows_ % count_ - tile, 0, 1)};
}

Stretch RowTiles::rows_of(const Stretch& tiles) const {
  return {first_row(tiles.first), min(first_row(tiles.end()), rows_) - first_row(tiles.first)};
}

void RowTiles::dispatch(kernel::Builder& code, const Dim& tile,
                        FunctionRef<void(const Dim&, int)> body) const {
  const Stretch rows = (*this)[tile];
  const Range range = rows.count.range();
  const auto from = [&](int height, const auto& lower) -> void {
    const auto this_height = [&] { body(named(code, rows.first, rows_ - height), height); };
    if (height <= std::max<std::int64_t>(range.low, 1)) return this_height();
    code.branch(code.value(rows.count) == height, this_height, [&] { lower(height - 1, lower); });
  };
  from(static_cast<int>(std::min<std::int64_t>(range.high, tallest_)), from);
}

RegisterTile::RegisterTile(kernel::Builder& code, const Target& target, DType dtype, int height,
                           std::int64_t width)
    : code_(code), lanes_(target.lanes(dtype)), height_(height), vectors_(width / lanes_) {
  const Val zero = Val(0).as(code, {dtype, lanes_});
  sums_ = mapped(count_from(0, height * vectors_), [&](std::int64_t) { return code.variable(zero); });
}

void RegisterTile::step(FunctionRef<Val(int)> left, FunctionRef<Val(const Dim&)> right) const {
  code_.lanes(lanes_, [&](const Dim& lane) {
    const auto columns =
        mapped(count_from(0, vectors_), [&](std::int64_t vector) { return right(vector * lanes_ + lane); });
    for (int row = 0; row < height_; ++row) {
      const Val factor = left(row);
      for (std::int64_t vector = 0; vector < vectors_; ++vector) {
        const kernel::Variable& sum = sums_[(row * vectors_) + vector];
        sum.set(multiply_add(factor, columns[vector], sum.get()));
      }
    }
  });
}

void RegisterTile::dot(int count, FunctionRef<Val(int, const Dim&)> left,
                       FunctionRef<Val(const Dim&)> right) const {
  const auto vector_of = [&](int lanes, FunctionRef<Val(const Dim&)> element) {
    Val vector;
    code_.lanes(lanes, [&](const Dim& lane) {
      vector = element(lane);
      vector = code_.across_lanes(is_float(vector.dtype()) ? narrow(vector, DType::bf16) : vector);
    });
    return vector;
  };
  const auto columns = mapped(count_from(0, vectors_), [&](std::int64_t vector) {
    const Val stored =
        vector_of(lanes_ * count, [&](const Dim& lane) { return right(vector * lanes_ * count + lane); });
    return count == 2 && stored.dtype() == DType::i8 ? convert(stored, DType::i16) : stored;
  });
  for (int row = 0; row < height_; ++row) {
    const Val factors = vector_of(count, [&](const Dim& i) { return left(row, i); });
    for (std::int64_t vector = 0; vector < vectors_; ++vector) {
      const kernel::Variable& sum = sums_[(row * vectors_) + vector];
      sum.set(kernel::dot(factors, columns[vector], sum.get()));
    }
  }
}

void RegisterTile::for_each(FunctionRef<void(int, const Dim&, const kernel::Variable&)> visit) const {
  code_.lanes(lanes_, [&](const Dim& lane) {
    for (int row = 0; row < height_; ++row) {
      for (std::int64_t vector = 0; vector < vectors_; ++vector)
        visit(row, vector * lanes_ + lane, sums_[(row * vectors_) + vector]);
    }
  });
}

void RegisterTile::load(Val memory, const Dim& stride) const {
  for_each([&](int row, const Dim& column, const kernel::Variable& sum) {
    sum.set(code_.load(memory, row * stride + column));
  });
}

void RegisterTile::store(Val memory, const Dim& stride) const {
  for_each([&](int row, const Dim& column, const kernel::Variable& sum) {
    code_.store(memory, row * stride + column, sum.get());
  });
}

std::pair<Dim, Dim> next_piece(kernel::Builder& code, const Stretch& panels, const Dim& panel,
                               const Dim& depths, const Dim& depth) {
  const Val next_panel = code.value(panel + 1);
  const Val next_depth = code.value(depth + 1);
  const Val stays = next_panel < code.value(panels.end());
  const Val deepens = ~stays & (next_depth < code.value(depths));
  return {code.symbol_for(kernel::select(deepens, code.value(panels.first), next_panel), 0, dim_range.high),
          code.symbol_for(kernel::select(stays, code.value(depth), kernel::select(deepens, next_depth, 0)), 0,
                          depths - 1)};
}

}  // namespace ingot::cpu
