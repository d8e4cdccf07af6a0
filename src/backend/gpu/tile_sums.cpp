#include "backend/gpu/tile_sums.hpp"

namespace ingot::gpu {
namespace {

using kernel::Opcode;

/// The fragment layout of `mma.sync`: operands and sums come in blocks of eight rows, with four threads of
/// the warp on each row.
constexpr std::int64_t mma_block = 8;
constexpr std::int64_t mma_threads_in_row = 4;

bool fits_tensor_cores(const Target& target, DType dtype) {
  const bool is_rounded = dtype == DType::f32 && target.precision != Precision::f32;
  return target.has_tensor_cores() && (is_rounded || dtype == DType::f16 || dtype == DType::bf16);
}

}  // namespace

Cores::Cores(const Target& target, DType dtype)
    : are_tensor(fits_tensor_cores(target, dtype)), operands(arithmetic_dtype(dtype)), sums(operands) {
  if (are_tensor) operands = dtype == DType::f32 ? target.storage() : dtype;
}

std::optional<Tiling> Tiling::of(const Cores& cores, std::int64_t threads, std::int64_t rows,
                                 std::int64_t columns, std::int64_t parts) {
  const std::int64_t sums_in_thread = rows * columns * parts / threads;
  // A thread needs enough sums to fill its fragments, and they may take at most 256 bytes of registers.
  if (sums_in_thread < (cores.are_tensor ? 8 : 2) || sums_in_thread * size_of(cores.sums) > 256)
    return std::nullopt;
  const std::int64_t sums_in_unit = sums_in_thread * cores.threads_in_unit();
  // A subtile that is closer to a square loads fewer operands for each sum.
  const std::int64_t own_rows = cores.are_tensor
                                    ? std::min<std::int64_t>(rows, sums_in_unit >= 1024 ? 32 : 16)
                                    : std::max<std::int64_t>(sums_in_unit / 4, 1);
  if (own_rows > rows || sums_in_unit / own_rows > columns) return std::nullopt;
  return Tiling{rows, columns, parts, own_rows, sums_in_unit / own_rows};
}

TileSums::TileSums(const ThreadBlock& thread_block, const Cores& cores, const Tiling& tiling)
    : code_(thread_block.code()),
      cores_(cores),
      tiling_(tiling),
      unit_(unflatten(thread_block.thread() / cores.threads_in_unit(),
                      {tiling.parts, tiling.rows / tiling.own_rows, tiling.columns / tiling.own_columns})),
      thread_in_unit_(thread_block.thread() % cores.threads_in_unit()),
      width_(cores.are_tensor ? 2 : static_cast<int>(tiling.own_columns)) {
  const auto add_fragment = [&](const Dim& row, const Dim& column) {
    fragments_.push_back(
        {row, unit_[2] * tiling.own_columns + column, code_.variable(0, {cores.sums, width_})});
  };
  if (!cores.are_tensor) {
    // Neighbouring threads have neighbouring rows, which lie in different banks.
    for (std::int64_t i = 0; i < tiling.own_rows; ++i)
      add_fragment(i * (tiling.rows / tiling.own_rows) + unit_[1], 0);
    return;
  }
  for (std::int64_t row = 0; row < tiling.own_rows; row += mma_block) {
    for (std::int64_t column = 0; column < tiling.own_columns; column += mma_block)
      add_fragment(unit_[1] * tiling.own_rows + row + thread_in_unit_ / mma_threads_in_row,
                   column + thread_in_unit_ % mma_threads_in_row * width_);
  }
}

void TileSums::add_product(const SharedMatrix& left, const SharedMatrix& right) const {
  const std::int64_t steps = left.columns / tiling_.parts;
  code_.loop(steps / cores_.steps(), [&](const Dim& iteration) {
    const Dim step = unit_[0] * steps + iteration * cores_.steps();
    cores_.are_tensor ? multiply_in_warps(left, right, step) : multiply_in_threads(left, right, step);
  });
}

void TileSums::multiply_in_threads(const SharedMatrix& left, const SharedMatrix& right,
                                   const Dim& step) const {
  const int steps = static_cast<int>(cores_.steps());
  std::vector<Val> rows;
  code_.lanes(width_, [&](const Dim& lane) {
    for (int i = 0; i < steps; ++i) rows.push_back(right.at(step + i, fragments_.front().column + lane));
  });
  code_.lanes(steps, [&](const Dim& lane) {
    for (const Fragment& fragment : fragments_) {
      const Val factors = left.at(fragment.row, step + lane);
      Val sums = fragment.sums.get();
      for (int i = 0; i < steps; ++i) sums = multiply_add(take_lanes(factors, i), rows[i], sums);
      fragment.sums.set(sums);
    }
  });
}

std::vector<Val> TileSums::load_matrices(const SharedMatrix& matrix, const Dim& row, const Dim& column,
                                         bool transposes) const {
  const Val words =
      code_.emit(Opcode::ldmatrix, {DType::u32, 4},
                 {code_.address(matrix.memory, matrix.offset(row, column))}, transposes ? 1 : 0);
  return mapped(std::array{0, 1, 2, 3}, [&](int i) { return take_lanes(words, i); });
}

std::vector<Val> TileSums::load_columns(const SharedMatrix& right, const Dim& step, const Dim& column) const {
  const std::int64_t half = cores_.steps() / 2;
  const Dim own_column = column + thread_in_unit_ / (2 * mma_block) * mma_block;
  if (right.row_stride == 1)
    return load_matrices(right, step + thread_in_unit_ / mma_block % 2 * half,
                         own_column + thread_in_unit_ % mma_block, false);
  if (cores_.operands != DType::f32)
    return load_matrices(right, step + thread_in_unit_ % (2 * mma_block), own_column, true);
  return mapped(count_from(0, 4), [&](std::int64_t i) {
    return bitcast(right.at(step + i % 2 * half + thread_in_unit_ % mma_threads_in_row,
                            column + i / 2 * mma_block + thread_in_unit_ / mma_threads_in_row),
                   DType::u32);
  });
}

void TileSums::multiply_in_warps(const SharedMatrix& left, const SharedMatrix& right, const Dim& step) const {
  const std::int64_t column_blocks = tiling_.own_columns / mma_block;
  std::vector<Val> columns;
  for (std::int64_t j = 0; j < column_blocks; j += 2)
    columns = joined(columns, load_columns(right, step, unit_[2] * tiling_.own_columns + j * mma_block));

  for (std::int64_t i = 0; i < tiling_.own_rows / mma_block; i += 2) {
    const std::vector<Val> rows =
        load_matrices(left, unit_[1] * tiling_.own_rows + i * mma_block + thread_in_unit_ % (2 * mma_block),
                      step + thread_in_unit_ / (2 * mma_block) * (cores_.steps() / 2), false);
    for (std::int64_t j = 0; j < column_blocks; ++j) {
      const kernel::Variable& upper = fragments_[(i * column_blocks) + j].sums;
      const kernel::Variable& lower = fragments_[((i + 1) * column_blocks) + j].sums;
      const Val sums =
          code_.emit(Opcode::mma, {DType::f32, 4},
                     joined(rows, {columns[2 * j], columns[(2 * j) + 1], upper.get(), lower.get()}),
                     static_cast<std::int64_t>(cores_.operands));
      upper.set(take_lanes(sums, 0, 2));
      lower.set(take_lanes(sums, 2, 2));
    }
  }
}

void TileSums::add(const TileSums& other) const {
  for (std::size_t i = 0; i < fragments_.size(); ++i)
    fragments_[i].sums.set(fragments_[i].sums.get() + other.fragments_[i].sums.get());
}

void TileSums::scale_rows(FunctionRef<Val(const Dim&)> factor) const {
  Val current;
  for (std::size_t i = 0; i < fragments_.size(); ++i) {
    if (i == 0 || fragments_[i].row != fragments_[i - 1].row) current = factor(fragments_[i].row);
    fragments_[i].sums.set(fragments_[i].sums.get() * current);
  }
}

void TileSums::store(const SharedMatrix& destination) const {
  code_.lanes(width_, [&](const Dim& lane) {
    for (const Fragment& fragment : fragments_)
      destination.set(unit_[0] * tiling_.rows + fragment.row, fragment.column + lane, fragment.sums.get());
  });
}

}  // namespace ingot::gpu
