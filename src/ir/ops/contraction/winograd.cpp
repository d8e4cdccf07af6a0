// Winograd's transforms, derived from their interpolation points. The points of an axis are 0, pairs p and
// -p, and infinity. The values at p and -p share the sums of their even and odd terms, which halves the work
// of a transform.
#include "ir/ops/contraction/winograd.hpp"

#include <cmath>
#include <map>

#include "ir/ops/movement/movement.hpp"

namespace ingot::ops {
namespace {

/// A polynomial's coefficients, from the constant term up.
using Polynomial = std::vector<double>;

/// Returns the positive interpolation points for 4 or 6 points in all. Values that are near each other's
/// reciprocals keep the rounding error least.
std::vector<double> positive_points(std::size_t points) {
  return points == 4 ? std::vector{1.0} : std::vector{0.625, 1.5};
}

/// x^`power` times (x² - p²) for each of `pairs` but `omitted`.
Polynomial vanishing_at(const std::vector<double>& pairs, std::size_t power, double omitted = 0) {
  Polynomial result = joined(Polynomial(power, 0), {1});
  for (const double point : pairs) {
    if (point == omitted) continue;
    Polynomial next = joined({0, 0}, result);
    for (std::size_t i = 0; i < result.size(); ++i) next[i] -= point * point * result[i];
    result = next;
  }
  return result;
}

double evaluate(const Polynomial& polynomial, double x) {
  double sum = 0;
  for (std::size_t i = polynomial.size(); i-- > 0;) sum = (sum * x) + polynomial[i];
  return sum;
}

/// The denominator of the Lagrange basis polynomial for a finite point.
double divisor_at(const std::vector<double>& pairs, double point) {
  return point == 0 ? evaluate(vanishing_at(pairs, 0), 0)
                    : 2 * point * evaluate(vanishing_at(pairs, 1, point), point);
}

double multiply_add(double x, double factor, double addend) { return (x * factor) + addend; }

template <class Number>
Number add_multiple(Number sum, double factor, Number x) {
  if (std::abs(factor) == 1) return factor > 0 ? sum + x : sum - x;
  return factor == 0 ? sum : multiply_add(x, factor, sum);
}

/// Returns the linear combination of `values`. A last factor of 1 saves a multiplication.
template <class Number>
Number combine(const std::vector<double>& factors, const std::vector<Number>& values) {
  std::size_t i = factors.size() - 1;
  Number sum = factors[i] == 1 ? values[i] : values[i] * factors[i];
  while (i-- > 0) sum = add_multiple(sum, factors[i], values[i]);
  return sum;
}

template <class Number>
std::vector<Number> line_from_inputs(const std::vector<Number>& inputs, std::int64_t points) {
  if (points == 1) return inputs;
  const std::vector<double> pairs = positive_points(points);
  std::vector<Number> planes{combine(vanishing_at(pairs, 0), inputs)};
  for (const double point : pairs) {
    const Number odd = combine(vanishing_at(pairs, 1, point), inputs);
    const Number even = combine(vanishing_at(pairs, 2, point), inputs);
    for (const double x : {point, -point}) planes.push_back(add_multiple(even, x, odd));
  }
  planes.push_back(combine(vanishing_at(pairs, 1), inputs));
  return planes;
}

template <class Number>
std::vector<Number> line_from_taps(const std::vector<Number>& taps, std::int64_t points) {
  if (points == 1) return taps;
  std::vector<Number> planes{taps.front()};
  for (const double point : positive_points(points)) {
    std::array<Number, 2> by_parity{taps[0], taps[1]};
    for (std::size_t i = 2; i < taps.size(); ++i)
      by_parity[i % 2] = add_multiple(by_parity[i % 2], std::pow(point, i - (i % 2)), taps[i]);
    for (const double x : {point, -point}) planes.push_back(add_multiple(by_parity[0], x, by_parity[1]));
  }
  planes.push_back(taps.back());
  return planes;
}

template <class Number>
std::vector<Number> line_to_outputs(const std::vector<Number>& planes, std::int64_t count) {
  if (planes.size() == 1) return planes;
  const std::vector<double> pairs = positive_points(planes.size());
  std::array<std::vector<Number>, 2> by_parity;
  for (std::size_t i = 1; i + 1 < planes.size(); i += 2) {
    by_parity[0].push_back(planes[i] + planes[i + 1]);
    by_parity[1].push_back(planes[i] - planes[i + 1]);
  }
  return mapped(count_from(0, count), [&](std::int64_t output) {
    auto factors = mapped(pairs, [&](double x) { return std::pow(x, output) / divisor_at(pairs, x); });
    std::vector<Number> terms = by_parity[output % 2];
    const auto include = [&](Number term, double factor) {
      terms.push_back(term);
      factors.push_back(factor);
    };
    if (output == 0) include(planes.front(), 1 / divisor_at(pairs, 0));
    if (output == count - 1) include(planes.back(), 1);
    return combine(factors, terms);
  });
}

Integers taps_of(Integers points, const Integers& tile) {
  for (std::size_t axis = 0; axis < tile.size(); ++axis) points[axis] -= tile[axis] - 1;
  return points;
}

std::vector<Integers> positions_in(const Integers& extents) {
  return mapped(count_from(0, product(to_shape(extents)).value()),
                [&](std::int64_t i) { return *to_integers(unflatten(i, to_shape(extents))); });
}

/// Applies a separable transform: `transform_line` along each axis, from the last axis to the first.
template <class Number, class Line>
void separably(Integers extents, const Integers& results, typename WinogradTransform<Number>::Read read,
               Line transform_line, typename WinogradTransform<Number>::Write write) {
  std::map<Integers, Number> held;
  for (std::size_t axis = extents.size(); axis-- > 0;) {
    const std::int64_t length = std::exchange(extents[axis], 1);
    for (Integers position : positions_in(extents)) {
      const auto input = [&](std::int64_t i) {
        position[axis] = i;
        return axis + 1 == extents.size() ? read(position) : held.at(position);
      };
      const std::vector<Number> line = transform_line(mapped(count_from(0, length), input), results[axis]);
      for (position[axis] = 0; position[axis] < results[axis]; ++position[axis]) {
        held[position] = line[position[axis]];
        if (axis == 0) write(position, held[position]);
      }
    }
    extents[axis] = results[axis];
  }
}

}  // namespace

template <class Number>
void WinogradTransform<Number>::from_inputs(Read read, Write write) const {
  separably<Number>(points, points, read, line_from_inputs<Number>, write);
}

template <class Number>
void WinogradTransform<Number>::from_taps(Read read, Write write) const {
  separably<Number>(taps_of(points, tile), points, read, line_from_taps<Number>, write);
}

template <class Number>
void WinogradTransform<Number>::to_outputs(Read read, Write write) const {
  separably<Number>(points, tile, read, line_to_outputs<Number>, write);
}

template struct WinogradTransform<Val>;

Tensor winograd_matrix(const Integers& points, const Integers& tile, DType dtype) {
  const std::vector<Integers> taps = positions_in(taps_of(points, tile));
  std::map<std::pair<Integers, Integers>, double> matrix;
  for (const Integers& tap : taps) {
    WinogradTransform<double>{points, tile}.from_taps(
        [&](const Integers& position) { return position == tap ? 1.0 : 0.0; },
        [&](const Integers& plane, double factor) { matrix[{plane, tap}] = factor; });
  }
  return Tensor::of_reals(dtype, {product(to_shape(points)).value(), std::ssize(taps)},
                          mapped(matrix, [](const auto& entry) { return entry.second; }));
}

Integers points_for(const Shape& taps, const Integers& tile) {
  return mapped(count_from(0, std::ssize(tile)),
                [&](std::int64_t axis) { return taps[axis].value() + tile[axis] - 1; });
}

Integers WinogradConv::points(const Shape& weights) const {
  return transformed ? *to_integers(part(weights, 0, tile.size()))
                     : points_for(part(weights, 1, weights.size()), tile);
}

Types WinogradConv::infer(Inference& operands) const {
  operands.expect_operands(transformed ? 4 : 3);
  const DType dtype = operands[0].dtype;
  operands.expect(dtype == DType::f32 || dtype == DType::f64, "takes f32 or f64");
  for (std::size_t i = 1; i < operands.operands().size(); ++i) {
    const bool is_widened = direct.widens && i == taps_operand();
    operands.expect(
        is_narrow(operands[i].dtype) == is_widened && arithmetic_dtype(operands[i].dtype) == dtype,
        "the operands must have one dtype, except that the taps are narrow if it widens");
  }
  const Shape& weights = operands[1].shape;
  const std::size_t axes = tile.size();
  operands.expect(axes <= 3 && weights.size() == axes + 2 && to_integers(weights),
                  "the tile must have at most 3 axes, and the weights a constant shape with 2 more");
  for (const std::int64_t extent : tile)
    operands.expect(extent >= 1 && extent < winograd_point_counts.back(), "no transform has this tile");
  const Integers counts = points(weights);
  const Shape size = to_shape(taps_of(counts, tile));
  for (std::size_t axis = 0; axis < axes; ++axis) {
    operands.expect(contains(winograd_point_counts, counts[axis]) &&
                        size[axis].value() >= std::min<std::int64_t>(counts[axis], 2),
                    "no transform has this tile and this window");
  }
  operands.expect(direct.window.strides == Integers(axes, 1), "takes strides of 1");
  operands.expect(
      operands[taps_operand()].shape == joined(joined({channels(weights)}, size), {weights.back()}),
      "the taps' shape does not match the weights and the tile");
  operands.expect(operands[2].shape == Shape{2, channels(weights) * direct.groups},
                  "it needs two sensitivities for each channel");
  return direct.infer_for(operands, joined(size, {channels(weights), weights.back()}));
}

Shape WinogradConv::patches(const Shape& result) const {
  Shape counts{result.front()};
  for (std::size_t axis = 0; axis < tile.size(); ++axis) {
    const std::int64_t dilation = direct.window.dilations[axis];
    counts.push_back(ceil_divide(result[axis + 1], tile[axis] * dilation) * dilation);
  }
  return counts;
}

Terms WinogradConv::lower(const Terms& operands) const {
  return {operands[0].builder().add(direct,
                                    {operands[0], move_axis(operands[taps_operand()], 0, std::ssize(tile))})};
}

}  // namespace ingot::ops
