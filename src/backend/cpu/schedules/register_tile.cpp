#include "backend/cpu/schedules/register_tile.hpp"

#include <numeric>

#include "ir/instr/ir.hpp"

namespace ingot::cpu {
namespace {

/// The lanes of `low`, and then those of `high`.
Val side_by_side(Val low, Val high) {
  kernel::Builder& code = low.builder();
  Val is_low;
  code.lanes(2 * low.lanes(), [&](const Dim& lane) { is_low = code.value(lane) < low.lanes(); });
  return kernel::select(is_low, low, high);
}

/// `kernel::dot`, or that of two rows by two columns.
Val add_dot(Val left, Val right, Val sums, int rows) {
  if (rows == 1) return kernel::dot(left, right, sums);
  kernel::Builder& code = sums.builder();
  return code.emit(kernel::Opcode::dot, sums.type(),
                   {left.as(code, {left.dtype(), right.lanes()}), right, sums}, rows);
}

/// With the temporaries that a step needs.
std::int64_t registers_for_panel(const Target& target, std::int64_t vectors, const Step& step) {
  const std::int64_t scales = step.method == Method::decoded ? vectors : 0;
  // LLVM takes the short steps of a turn in any order, and would spill unless all their vectors fit at once.
  if (target.multiplies_by_lane && step.rows == 1) return (vectors * target.lanes(step.sums())) + scales;
  return (vectors * step.rows) + (step.is_fused ? 1 : 2) + scales;
}

}  // namespace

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

int tallest_tile(const Target& target, std::int64_t vectors, const Step& step) {
  // Each row needs a general register for its address.
  constexpr std::int64_t most_rows = 10;
  // Beside the sums, registers hold some of the panel, and may hold each row's factors.
  const std::int64_t for_all = registers_for_panel(target, vectors, step);
  const bool holds_addresses = step.general_registers > 0;
  const std::int64_t registers = holds_addresses ? step.general_registers : target.vector_registers;
  const std::int64_t for_each_row = vectors + (target.multiplies_by_lane || holds_addresses ? 1 : 0);
  const std::int64_t rows = std::clamp<std::int64_t>((registers - for_all) / for_each_row, 1, most_rows);
  return static_cast<int>(rows - (rows % step.rows));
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

RegisterTile::RegisterTile(kernel::Builder& code, const Target& target, const Step& step, int height,
                           std::int64_t width, std::int64_t panels)
    : code_(code),
      target_(target),
      step_(step),
      lanes_(target.lanes(step.sums())),
      height_(height),
      width_(width),
      vectors_(panels * width / lanes_) {
  const Val zero = Val(0).as(code, {step.sums(), lanes_});
  sums_ = mapped(count_from(0, ceil_divide(height, step.rows) * step.rows * vectors_),
                 [&](std::int64_t) { return code.variable(zero); });
}

void RegisterTile::add(const Dim& steps, Left left, Right right, kernel::Builder::LoopBody begin) const {
  const auto take_turns = [&](const Dim& start, const Dim& turns, int together) {
    code_.loop(turns, [&](const Dim& turn) {
      begin(start + turn * together);
      take_steps(start + turn * together, together, left, right);
    });
  };
  const int together = step_.per_load(target_);
  take_turns(0, steps / together, together);
  take_turns(steps / together * together, steps % together, 1);
}

/// Elements of an operand, in the form in which a step takes them.
Val RegisterTile::vector_of(int lanes, FunctionRef<Val(const Dim&)> element) const {
  Val vector;
  code_.lanes(lanes, [&](const Dim& lane) {
    vector = element(lane);
    vector = code_.across_lanes(step_.left == DType::bf16 ? narrow(vector, DType::bf16) : vector);
  });
  return vector;
}

void RegisterTile::take_steps(const Dim& first, int count, Left left, Right right) const {
  const Dim start = first * step_.depth;
  const int depth = count * step_.depth;
  const auto whole_row = [&](int row) {
    return vector_of(depth, [&](const Dim& lane) { return left(row, start + lane); });
  };
  // Each row's factors stay in a register, from whose lanes the instructions take them.
  const auto held = mapped(count_from(0, target_.multiplies_by_lane ? height_ : 0), whole_row);

  const bool is_dotted = step_.method == Method::dotted;
  for (int i = 0; i < depth; i += is_dotted ? step_.depth : 1) {
    const auto columns = [&](const Dim& place) { return right(start + i, place); };
    if (is_dotted) {
      dot([&](int row) { return held.empty() ? whole_row(row) : take_lanes(held[row], i, step_.depth); },
          columns);
    } else {
      multiply_add([&](int row) { return held.empty() ? left(row, start + i) : take_lanes(held[row], i); },
                   columns);
    }
  }
}

void RegisterTile::multiply_add(FunctionRef<Val(int)> left, FunctionRef<Val(const Dim&)> right) const {
  code_.lanes(lanes_, [&](const Dim& lane) {
    const auto columns =
        mapped(count_from(0, vectors_), [&](std::int64_t vector) { return right(vector * lanes_ + lane); });
    for (int row = 0; row < height_; ++row) {
      const Val factor = left(row);
      for (std::int64_t vector = 0; vector < vectors_; ++vector)
        sum(row, vector).set(kernel::multiply_add(factor, columns[vector], sum(row, vector).get()));
    }
  });
}

void RegisterTile::dot(FunctionRef<Val(int)> left, FunctionRef<Val(const Dim&)> right) const {
  // A dot of little depth takes half a register of the right operand, and NEON's takes either half.
  const int per_dot = lanes_ * step_.depth / step_.rows;
  const int per_register = target_.multiplies_by_lane ? target_.vector_bytes / traits(step_.right).bytes : 1;
  const int per_load = std::max(std::gcd(per_register, static_cast<int>(width_) * step_.depth), per_dot);
  std::vector<Val> columns;
  for (std::int64_t place = 0; place < vectors_ * lanes_ * step_.depth; place += per_load) {
    const Val stored = vector_of(per_load, [&](const Dim& lane) { return right(place + lane); });
    const Val loaded = convert(stored, kernel::stored_dtype(step_.right));
    for (int lane = 0; lane < per_load; lane += per_dot) columns.push_back(take_lanes(loaded, lane, per_dot));
  }
  for (int row = 0; row < height_; row += step_.rows) {
    Val factors = left(row);
    if (step_.rows == 2 && row + 1 < height_) factors = side_by_side(factors, left(row + 1));
    for (std::int64_t i = 0; i < std::ssize(columns); ++i) {
      const kernel::Variable& sums = sum(row + (i % step_.rows), i / step_.rows);
      sums.set(add_dot(factors, columns[i], sums.get(), step_.rows));
    }
  }
}

/// Turns the squares of sums that a dot of two rows makes into rows, or back.
void RegisterTile::exchange_halves() const {
  if (step_.rows == 1) return;
  const int half = lanes_ / 2;
  for (int row = 0; row < height_; row += 2) {
    for (std::int64_t vector = 0; vector < vectors_; ++vector) {
      const Val upper = sum(row, vector).get();
      const Val lower = sum(row + 1, vector).get();
      for (const int i : {0, 1}) {
        const Val first = take_lanes(upper, i * half, half);
        sum(row + i, vector).set(side_by_side(first, take_lanes(lower, i * half, half)));
      }
    }
  }
}

void RegisterTile::for_each(FunctionRef<void(int, const Dim&, const kernel::Variable&)> visit) const {
  exchange_halves();
  code_.lanes(lanes_, [&](const Dim& lane) {
    for (int row = 0; row < height_; ++row) {
      for (std::int64_t vector = 0; vector < vectors_; ++vector)
        visit(row, vector * lanes_ + lane, sum(row, vector));
    }
  });
  exchange_halves();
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
