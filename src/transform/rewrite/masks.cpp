// Symbolic evaluation of one element of a mask. The tracer walks from the mask towards its sources, and pulls
// the index back through each movement's index map. An integer element becomes a dim, a comparison of two
// such dims becomes a step function, and an elementwise operator is evaluated on both values of the step.
#include "transform/rewrite/masks.hpp"

#include <cmath>

#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/generators.hpp"
#include "transform/rewrite/rewrite.hpp"

namespace ingot::passes {
namespace {

using namespace ops;

/// A step function whose inside and outside values are a tensor of two elements, so they keep their dtype.
struct TypedStep {
  Dim margin;
  Tensor values;
};

/// Returns an element of an integer table as an affine function of its index, if the table is one.
std::optional<Dim> affine_element(const Tensor& table, const Index& index) {
  if (table.elements() == 0 || table.dtype() == DType::u64) return std::nullopt;
  if (table.is_splat()) return table.view({}, {}).integers().front();
  const Integers values = table.integers();
  Dim formula = values.front();
  std::int64_t stride = 1;
  for (std::size_t axis = index.size(); axis-- > 0; stride *= table.shape()[axis]) {
    if (table.shape()[axis] == 1) continue;
    const Dim slope = Dim(values[stride]) - values.front();
    for (std::int64_t i = stride; i < stride * table.shape()[axis]; ++i) {
      if (values[i - stride] + slope != values[i]) return std::nullopt;
    }
    formula += slope * index[axis];
  }
  return formula;
}

/// Returns an element of a table as a step, if the table has one value up to a diagonal and another above it.
std::optional<TypedStep> triangle(const Tensor& table, const Index& index) {
  if (table.is_splat()) return TypedStep{0, table.view({2}, {0})};
  const std::size_t rank = index.size();
  if (rank < 2 || table.elements() == 0) return std::nullopt;
  const std::int64_t rows = table.shape()[rank - 2];
  const std::int64_t columns = table.shape()[rank - 1];
  const std::int64_t lower_left = (rows - 1) * table.strides()[rank - 2];
  const std::int64_t upper_right = (columns - 1) * table.strides()[rank - 1];
  const Tensor corners = table.view({2}, {upper_right - lower_left}, lower_left);
  const std::vector<double> corner_values = corners.reals();
  // Beyond 2^53, different integers may convert to the same double.
  if (is_integer(table.dtype()) && std::max(std::abs(corner_values[0]), std::abs(corner_values[1])) >= 0x1p53)
    return std::nullopt;

  const std::vector<double> values = table.reals();
  const std::int64_t diagonal = std::count(values.begin(), values.begin() + columns, corner_values[0]) - 1;
  for (std::int64_t i = 0; i < table.elements(); ++i) {
    if (values[i] != corner_values[i % columns <= (i / columns % rows) + diagonal ? 0 : 1])
      return std::nullopt;
  }
  return TypedStep{index[rank - 2] + diagonal - index[rank - 1], corners};
}

class Tracer {
 public:
  std::optional<TypedStep> step(Term x, const Index& index) {
    if (!consume_budget()) return std::nullopt;
    if (const Tensor* table = constant_value(x)) return triangle(*table, index);
    if (const auto source = source_of(x, index)) return step(x.operand(0), *source);
    if (less.made(x) || less_equal.made(x)) {
      if (const auto arguments = operand_numbers(x, index)) {
        return TypedStep{(*arguments)[1] - (*arguments)[0] - (less.made(x) ? 1 : 0),
                         Tensor::of_integers(DType::boolean, {2}, {1, 0})};
      }
    }
    return x.made_by<Elementwise>() != nullptr ? elementwise_step(x, index) : std::nullopt;
  }

  /// Returns an element of an integer tensor as a dim, provided that it cannot have wrapped around.
  std::optional<Dim> number(Term x, const Index& index) {
    if (!is_integer(x.dtype()) || !consume_budget()) return std::nullopt;
    if (x.made_by<Iota>() != nullptr) return index.front();
    if (const Tensor* table = constant_value(x)) return affine_element(*table, index);
    if (const auto* list = x.made_by<Dims>(); list != nullptr && list->values.size() == 1)
      return list->values[0];
    if (const auto source = source_of(x, index)) return number(x.operand(0), *source);
    const bool converts = x.made_by<Cast>() != nullptr;
    const auto arguments =
        converts || add.made(x) || subtract.made(x) ? operand_numbers(x, index) : std::nullopt;
    if (!arguments) return std::nullopt;
    const Dim value = arguments->front() + (converts      ? 0
                                            : add.made(x) ? arguments->back()
                                                          : -arguments->back());
    const Range range = value.range();
    const bool is_exact = fits(value, x.dtype()) && range.low != Range().low && range.high != Range().high;
    return is_exact ? std::optional(value) : std::nullopt;
  }

 private:
  bool consume_budget() { return budget_-- > 0; }

  static std::optional<Index> source_of(Term x, const Index& index) {
    const auto* movement = x.made_by<Movement>();
    if (movement == nullptr) return std::nullopt;
    return sole_source(*movement, index, x.value()->producer()->operand_types());
  }

  /// Evaluates an elementwise operator on both values, if all its operands step at the same margin.
  std::optional<TypedStep> elementwise_step(Term x, const Index& index) {
    Dim margin = 0;
    std::vector<Tensor> operands;
    for (const Term operand : x.operands()) {
      const auto known = step(operand, broadcast_index(index, operand.shape()));
      if (!known) return std::nullopt;
      const bool is_inside = surely_at_most(0, known->margin);
      if (!is_inside && margin != 0 && margin != known->margin) return std::nullopt;
      if (!is_inside) margin = known->margin;
      operands.push_back(is_inside ? known->values.view({2}, {0}) : known->values);
    }
    return TypedStep{margin, interpreter::apply_operator(x.value()->producer()->op(), operands).front()};
  }

  std::optional<std::vector<Dim>> operand_numbers(Term x, const Index& index) {
    std::vector<Dim> numbers;
    for (const Term operand : x.operands()) {
      const auto known = number(operand, broadcast_index(index, operand.shape()));
      if (!known) return std::nullopt;
      numbers.push_back(*known);
    }
    return numbers;
  }

  /// The number of nodes that the tracer may still visit.
  int budget_ = 64;
};

}  // namespace

std::optional<double> StepFunction::uniform() const {
  if (inside == outside || surely_at_most(0, margin)) return inside;
  return surely_at_most(margin, -1) ? std::optional(outside) : std::nullopt;
}

std::optional<StepFunction> as_step(Term mask, const Index& index) {
  // A dim may overflow, or an integer be divided by zero.
  const auto step = unless_it_fails([&] { return Tracer().step(mask, index); });
  if (!step) return std::nullopt;
  const std::vector<double> values = step->values.reals();
  return StepFunction{step->margin, values[0], values[1]};
}

std::optional<Dim> as_dim(Term x, const Index& index) {
  return unless_it_fails([&] { return Tracer().number(x, index); });
}

}  // namespace ingot::passes
