// Decides which matrix products skip packing. A second operand that is not a constant would be packed on
// every run, which costs more than a product of few rows does. So it is read where it is, by the schedule
// whose vectors lie along its contiguous axis:
//
//   matmul(x, w)              stays, for sweep_schedule.cpp
//   matmul(x, transpose(w))   =>   transpose(matmul(w, unpack(x))), for inner_product_schedule.cpp
//
// In the second form the operands have changed places, and the rows of `x` are panels of one column, so
// packing them moves nothing. A matrix times a few columns takes that form as it stands. If the rows of
// `x` fill a few vectors, they are packed as usual instead, since a register tile also reads its first
// operand in place.
#include "backend/cpu/passes/packing.hpp"
#include "backend/cpu/product.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::cpu {
namespace {

using namespace ops;

constexpr std::int64_t few_rows = 8;

/// Whether `y` is a matrix product whose second operand would have to be packed on every run.
bool packs_at_run_time(Term y, const Target& target) {
  return y.made_by<MatMul>() != nullptr && is_plain_product(y, target) &&
         constant_value(y.operand(1)) == nullptr;
}

/// Whether each element of the second operand is used too seldom to repay its packing. A large operand takes
/// more rows to do so, since it is packed at the speed of main memory.
bool has_few_rows(Term y) {
  constexpr std::int64_t least_ratio = 8;
  constexpr std::int64_t most_rows = 256;
  const std::int64_t rows = typical(product(loops::Product(*y.value()->producer()).rows));
  const Term weights = y.operand(1);
  const std::int64_t side = std::min(typical(weights.dim(-2)), typical(weights.dim(-1)));
  return rows <= std::clamp(side / least_ratio, few_rows, most_rows);
}

/// Returns the strides that `x` has if the views that make it are not copied.
std::vector<Dim> strides_in_memory(Term x) {
  const auto* movement = x.made_by<Movement>();
  const auto view = movement != nullptr ? as_view(*movement, x.value()->producer()->operand_types(),
                                                  x.shape(), strides_in_memory(x.operand(0)))
                                        : std::nullopt;
  return view ? view->strides : dense_strides(x.shape());
}

bool is_column_major(Term x) {
  const std::vector<Dim> strides = strides_in_memory(x);
  return strides.end()[-2] == 1 && strides.back() != 1;
}

Term with_matrices_transposed(Term x) { return move_axis(x, x.rank() - 1, x.rank() - 2); }

bool is_widened(Term x) {
  return x.made_by<Cast>() != nullptr && x.dtype() == DType::f32 && is_narrow_float(x.operand(0).dtype());
}

/// Whether a register tile computes `y`, with its operands swapped, faster than inner products do. It loads
/// less, but needs the weights in the dtype of the sums, and wastes the lanes that the rows leave empty.
bool suits_tile(Term y, const Target& target) {
  const Term x = y.operand(0);
  const Term weights = y.operand(1);
  const Term stored = weights.made_by<Transpose>() != nullptr ? weights.operand(0) : weights;
  if (stored.dtype() != x.dtype() || is_widened(stored)) return false;
  const std::int64_t rows =
      typical(weights.rank() == 2 ? product(part(x.shape(), 0, x.rank() - 1)) : x.dim(-2));
  const std::int64_t lanes = target.lanes(x.dtype());
  return rows > few_rows && 4 * rows >= 3 * ceil_divide(rows, lanes) * lanes;
}

/// Whether it is much cheaper to transpose the first operand and the result than to transpose the second.
bool pays_to_swap(Term y) {
  const double rows = loops::real(typical(product(loops::Product(*y.value()->producer()).rows)));
  const double depth = loops::real(typical(y.operand(1).dim(-2)));
  const double columns = loops::real(typical(y.dim(-1)));
  return 2 * rows * (depth + columns) <= depth * columns;
}

/// Builds `left · rightᵀ`, with each row of `right` as a panel.
Term inner_products(Term y, Term left, Term right) {
  // The schedule loads both operands as vectors, so it can widen `left` itself.
  if (is_widened(left)) {
    left = left.operand(0);
    right = widened(right);
  }
  const Term rows = move_axis(right, right.rank() - 2, 0);
  const Term panels = y.builder().add(Unpack(rows.dim(0), 1, 1), {reshape(rows, joined(rows.shape(), {1}))});
  return contract(y, left, panels, left.dtype() != right.dtype());
}

}  // namespace

bool is_read_in_place(Term y, const Target& target) {
  return packs_at_run_time(y, target) && has_few_rows(y) && !is_column_major(y.operand(1));
}

Term as_inner_products(Term y, const Target& target) {
  constexpr std::int64_t few_columns = 4;
  if (!packs_at_run_time(y, target)) return {};
  const Term x = y.operand(0);
  const Term weights = y.operand(1);
  // An inner product ends by adding up its lanes, so it needs a few vectors to pay.
  if (typical(x.dim(-1)) < 2 * target.lanes(y.dtype())) return {};
  if (!is_column_major(weights) || !(has_few_rows(y) || (pays_to_swap(y) && suits_tile(y, target)))) {
    const bool is_narrow_matrix = surely_at_most(y.dim(-1), few_columns) && !is_column_major(x) &&
                                  y.dim(-1).range().high < target.lanes(y.dtype());
    return is_narrow_matrix ? inner_products(y, x, with_matrices_transposed(weights)) : Term();
  }
  // The rows that share the weights become one matrix, so that the weights are read once.
  const Term rows =
      weights.rank() == 2 ? reshape(x, {product(part(x.shape(), 0, x.rank() - 1)), x.dim(-1)}) : x;
  const Term stored = with_matrices_transposed(weights);
  const Term swapped = suits_tile(y, target) ? matmul(stored, with_matrices_transposed(rows))
                                             : inner_products(y, stored, rows);
  return reshape(with_matrices_transposed(swapped), y.shape());
}

}  // namespace ingot::cpu
