#include "backend/cpu/schedules/register_tile.hpp"

#include <numeric>

#include "ir/instr/ir.hpp"

namespace ingot::cpu {
namespace {

/// Concatenates the lanes of `low` and `high`.
Val concatenate_lanes(Val low, Val high) {
  kernel::Builder& code = low.builder();
  Val is_low;
  code.lanes(2 * low.lanes(), [&](const Dim& lane) { is_low = code.value(lane) < low.lanes(); });
  return kernel::select(is_low, low, high);
}

/// Counts the registers that hold a panel's vectors and the temporaries of a step.
std::int64_t registers_for_panel(const Target& target, std::int64_t vectors, const TileStep& step) {
  // LLVM reorders the short steps of an iteration freely, and would spill unless all their vectors fit at
  // once.
  if (target.multiplies_by_lane && step.rows == 1) return vectors * target.lanes(step.sums());
  return (vectors * step.rows) + (step.is_fused ? 1 : 2);
}

}  // namespace

LoopSplit::LoopSplit(const Dim& total, std::int64_t longest)
    : total_(total), pieces_(max(ceil_divide(total, longest), 1)) {
  length_ = total.is_constant() ? ceil_divide(total, pieces_) : longest;
  if (total.is_constant() && total != 0) pieces_ = ceil_divide(total, length_);
}

LoopRange LoopSplit::operator[](const Dim& piece) const {
  const Dim first = piece * length_;
  return {first, pieces_ * length_ == total_ ? length_ : min(total_ - first, length_)};
}

Dim count_shares(const Dim& tasks, const Dim& most) {
  constexpr std::int64_t tasks_per_worker = 4;
  const Dim workers = instr::workers();
  const Dim wanted = min(min(workers, ceil_divide(tasks_per_worker * workers, max(tasks, 1))), most);
  return max(wanted * min(tasks % workers, 1), 1);
}

LoopRange share_of(kernel::Builder& code, const Dim& total, const Dim& shares, const Dim& share) {
  const Dim first = as_symbol(code, share * total / shares, total);
  return {first, as_symbol(code, (share + 1) * total / shares - first, total)};
}

int tallest_tile(const Target& target, std::int64_t vectors, const TileStep& step) {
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

/// Returns the index of a tile's first row. A constant number of rows is split evenly, since a last tile of a
/// row or two would leave the arithmetic units idle.
Dim RowTiles::first_row(const Dim& tile) const {
  if (!rows_.is_constant()) return tile * tallest_;
  return tile * (rows_ / count_) + min(tile, rows_ % count_);
}

LoopRange RowTiles::operator[](const Dim& tile) const {
  if (!rows_.is_constant()) return {first_row(tile), min(rows_ - first_row(tile), tallest_)};
  return {first_row(tile), rows_ / count_ + clamp(rows_ % count_ - tile, 0, 1)};
}

LoopRange RowTiles::rows_of(const LoopRange& tiles) const {
  return {first_row(tiles.first), min(first_row(tiles.end()), rows_) - first_row(tiles.first)};
}

void RowTiles::dispatch(kernel::Builder& code, const Dim& tile,
                        FunctionRef<void(const Dim&, int)> body) const {
  const LoopRange rows = (*this)[tile];
  const Range range = rows.count.range();
  const auto from = [&](int height, const auto& lower) -> void {
    const auto this_height = [&] { body(as_symbol(code, rows.first, rows_ - height), height); };
    if (height <= std::max<std::int64_t>(range.low, 1)) return this_height();
    code.branch(code.value(rows.count) == height, this_height, [&] { lower(height - 1, lower); });
  };
  from(static_cast<int>(std::min<std::int64_t>(range.high, tallest_)), from);
}

RegisterTile::RegisterTile(kernel::Builder& code, const Target& target, const TileStep& step, int height,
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
  const auto emit_loop = [&](const Dim& start, const Dim& trip_count, int together) {
    code_.loop(trip_count, [&](const Dim& iteration) {
      begin(start + iteration * together);
      take_steps(start + iteration * together, together, left, right);
    });
  };
  const int together = step_.per_load(target_);
  emit_loop(0, steps / together, together);
  emit_loop(steps / together * together, steps % together, 1);
}

/// Builds a vector of an operand's elements, in the dtype that a step takes.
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

  const bool is_dotted = step_.method == StepMethod::dotted;
  for (int i = 0; i < depth; i += is_dotted ? step_.depth : 1) {
    const auto columns = [&](const Dim& offset) { return right(start + i, offset); };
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
  // A shallow dot reads half a register of the right operand, and NEON's can read either half.
  const int per_dot = lanes_ * step_.depth / step_.rows;
  const int per_register = target_.multiplies_by_lane ? target_.vector_bytes / traits(step_.right).bytes : 1;
  const int per_load = std::max(std::gcd(per_register, static_cast<int>(width_) * step_.depth), per_dot);
  std::vector<Val> columns;
  for (std::int64_t offset = 0; offset < vectors_ * lanes_ * step_.depth; offset += per_load) {
    const Val stored = vector_of(per_load, [&](const Dim& lane) { return right(offset + lane); });
    const Val loaded = convert(stored, kernel::stored_dtype(step_.right));
    for (int lane = 0; lane < per_load; lane += per_dot) columns.push_back(take_lanes(loaded, lane, per_dot));
  }
  for (int row = 0; row < height_; row += step_.rows) {
    Val factors = left(row);
    if (step_.rows == 2 && row + 1 < height_) factors = concatenate_lanes(factors, left(row + 1));
    for (std::int64_t i = 0; i < std::ssize(columns); ++i) {
      const kernel::Variable& sums = sum(row + (i % step_.rows), i / step_.rows);
      sums.set(kernel::dot(factors, columns[i], sums.get(), step_.rows));
    }
  }
}

/// Converts the 2×2 blocks of sums that a two-row dot produces into rows, or back.
void RegisterTile::exchange_halves() const {
  if (step_.rows == 1) return;
  const int half = lanes_ / 2;
  for (int row = 0; row < height_; row += 2) {
    for (std::int64_t vector = 0; vector < vectors_; ++vector) {
      const Val upper = sum(row, vector).get();
      const Val lower = sum(row + 1, vector).get();
      for (const int i : {0, 1}) {
        const Val first = take_lanes(upper, i * half, half);
        sum(row + i, vector).set(concatenate_lanes(first, take_lanes(lower, i * half, half)));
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

std::pair<Dim, Dim> next_slice(kernel::Builder& code, const LoopRange& panels, const Dim& panel,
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
