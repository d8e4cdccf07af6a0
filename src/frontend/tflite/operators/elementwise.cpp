// Operators that compute each element by itself, and those that make tensors out of dims.
#include <numeric>

#include "frontend/lowerings/math/elementwise.hpp"
#include "frontend/lowerings/math/fourier.hpp"
#include "frontend/lowerings/quantized/fixed_point.hpp"
#include "frontend/tflite/operators.hpp"
#include "ir/ops/broadcasting.hpp"
#include "ir/ops/composites.hpp"

namespace ingot::tflite {
namespace {

using ops::scalar_like;

template <class Formula>
Operator unary(const Formula& formula) {
  return {[formula](const Node& node) { return formula(node[0]); }};
}

template <class Formula>
Operator binary(const Formula& formula) {
  return {[formula](const Node& node) { return formula(node[0], node[1]); }};
}

Operator swapped(const ops::Function& function) {
  return {[&function](const Node& node) { return function(node[1], node[0]); }};
}

/// A binary operator with a fused activation.
template <class Options, class Formula>
Operator arithmetic(const Formula& formula) {
  return {[formula](const Node& node) {
    return activated(formula(node[0], node[1]), node.options<Options>().fused_activation_function());
  }};
}

Operator widening(Term (*formula)(Term)) {
  return unary([formula](Term x) { return rounded_once(x, formula); });
}

Operator clamping(double low, double high) {
  return unary([=](Term x) { return clamp(x, low, high); });
}

Term square(Term x) { return x * x; }

Term floor_divide(const Node& node) {
  const Term x = node[0];
  const Term y = node[1];
  return is_float(x.dtype()) ? ops::floor(x / y) : divide_keeping_dims(x - floor_modulo(x, y), y);
}

Term add_all(const Node& node) {
  const Terms inputs = node.inputs();
  return std::accumulate(inputs.begin() + 1, inputs.end(), inputs.front());
}

Term apply_leaky_relu(const Node& node) {
  const double slope = node.options<schema::LeakyReluOptions>().alpha();
  return rounded_once(node[0], [&](Term x) { return leaky_relu(x, scalar_like(x, slope)); });
}

Term range(const Node& node) {
  const Terms scalars = mapped(count_from(0, 3), [&](std::int64_t input) { return as_scalar(node[input]); });
  return arange(node.symbols(), scalars[0], scalars[1], scalars[2]);
}

/// SELECT: a vector of conditions chooses whole rows.
Term select_rows(const Node& node) {
  const Term x = node[1];
  return ops::select(node[0].rank() == 1 && x.rank() > 1 ? along(node[0], 0, x.rank()) : node[0], x, node[2]);
}

/// CAST converts the stored values, and ignores their quantization.
Term cast(const Node& node) {
  const Term x = node.stored(0);
  const DType to = node.output().dtype;
  return is_integer(x.dtype()) && is_integer(to) ? x : ops::cast(x, to);
}

Term bucketize(const Node& node) {
  const Term x = node[0];
  const Term boundaries =
      ops::constant(node.builder(), node.options<schema::BucketizeOptions>().boundaries());
  const Term column = ops::cast(unsqueeze(x, -1), DType::f64);
  const Term is_passed = ops::bit_not(ops::less(column, ops::cast(boundaries, DType::f64)));
  return drop_axes(ops::reduce(ops::summing, ops::cast(is_passed, DType::i32), {x.rank()}), {x.rank()});
}

/// Unlike ONNX's OneHot, this gives a negative index no hot element.
Term one_hot(const Node& node) {
  const Term hot = ops::cast(node[0], DType::i64);
  const std::int64_t axis = normalize_axis(node.options<schema::OneHotOptions>().axis(), hot.rank() + 1);
  const Term classes = along(ops::iota(node.builder(), product(node.dims(1))), axis, hot.rank() + 1);
  return ops::select(ops::equal(unsqueeze(hot, axis), classes), as_scalar(node[2]), as_scalar(node[3]));
}

Term with_diagonal(Term matrices, Term diagonals) {
  if (matrices.rank() < 2 || diagonals.rank() != matrices.rank() - 1)
    fail("{} are not the diagonals of {}", diagonals.type(), matrices.type());
  const Term columns = ops::placed(diagonals, diagonals.rank() - 1, 0, matrices.dim(-1));
  const Term row = unsqueeze(columns, -2);
  const Term is_diagonal = ops::equal(positions_along(matrices, matrices.rank() - 2),
                                      positions_along(matrices, matrices.rank() - 1));
  return ops::select(is_diagonal, row, matrices);
}

Term diagonal_matrices(Term x) {
  const Dim& side = x.dim(normalize_axis(-1, x.rank()));
  return with_diagonal(zeros(x.builder(), x.dtype(), joined(x.shape(), {side})), x);
}

/// Returns the real part (0), which is in the low bits of the u64, or the imaginary part (1).
Term part_of(const Node& node, int part) {
  if (node.input(0).kind != TensorInfo::Kind::complex) fail("it takes complex numbers");
  return ops::bitcast(ops::cast(ops::shift_right(node[0], scalar_like(node[0], 32 * part)), DType::u32),
                      DType::f32);
}

Term magnitude(const Node& node) {
  const Term real = square(part_of(node, 0));
  return ops::sqrt(real + square(part_of(node, 1)));
}

Term real_fft_2d(const Node& node) {
  const std::vector<Dim> lengths = node.dims(1, {1, dim_range.high});
  if (lengths.size() != 2) fail("it has {} lengths where it takes two", lengths.size());
  Term y = unsqueeze(ops::cast(node[0], DType::f32), -1);
  const std::int64_t rows = normalize_axis(-3, y.rank());
  y = fourier_transform(y, {.axis = rows + 1, .length = lengths[1], .is_onesided = true});
  if (lengths[0] != 1 || y.dim(rows) != 1) y = fourier_transform(y, {rows, lengths[0]});
  const auto bits = [&](std::int64_t number) {
    return ops::cast(ops::bitcast(ops::slice(y, y.rank() - 1, number, 1), DType::u32), DType::u64);
  };
  const Term high = bits(1);
  const Term shifted = ops::shift_left(high, scalar_like(high, 32));
  return drop_axes(ops::bit_or(bits(0), shifted), {y.rank() - 1});
}

Term broadcast_shapes(const Node& node) {
  const Shape first = node.dims(0);
  return node.list(ops::broadcast_shapes(first, node.dims(1)));
}

/// QUANTIZE. If it requantizes from or to a type wider than a byte, it computes in fixed point, as all of
/// LiteRT's kernels do.
Term quantize(const Node& node) {
  const TensorInfo& from = node.input(0);
  const TensorInfo& to = node.output();
  if (!from.is_quantized() || !to.is_quantized() || (size_of(from.dtype) == 1 && size_of(to.dtype) == 1))
    return node[0];
  const Term centred = ops::cast(node.stored(0), DType::i64) - static_cast<double>(from.zero_point());
  const Term steps = fixed_point::rescale(centred, static_cast<double>(from.scale()) / to.scale());
  return fixed_point::saturate(steps + static_cast<double>(to.zero_point()), to.dtype);
}

}  // namespace

Operators elementwise_operators() {
  using enum BuiltinOperator;
  using std::cref;
  return {
      {ABS, unary(cref(ops::absolute))},
      {ADD, arithmetic<schema::AddOptions>(cref(ops::add))},
      {ADD_N, {add_all}},
      {ATAN2, binary(&lowerings::atan2)},
      {BITCAST, {[](const Node& node) { return ops::bitcast(node.stored(0), node.output().dtype); }}},
      {BITWISE_XOR, binary(cref(ops::bit_xor))},
      {BROADCAST_ARGS, {broadcast_shapes}},
      {BUCKETIZE, {bucketize}},
      {CAST, {cast}},
      {CEIL, unary(cref(ops::ceil))},
      {COMPLEX_ABS, {magnitude, true}},
      {COS, unary(cref(ops::cos))},
      {DENSIFY, {[](const Node& node) { return node.stored(0); }}},
      {DEQUANTIZE, unary(&ops::widened)},
      {DIV, arithmetic<schema::DivOptions>(&divide_keeping_dims)},
      {ELU, widening([](Term x) { return elu(x, 1); })},
      {EQUAL, binary(cref(ops::equal))},
      {EXP, unary(cref(ops::exp))},
      {FILL, {[](const Node& node) { return ops::broadcast(as_scalar(node[1]), node.dims(0)); }}},
      {FLOOR, unary(cref(ops::floor))},
      {FLOOR_DIV, {floor_divide}},
      {FLOOR_MOD, binary(&floor_modulo)},
      {GELU, {[](const Node& node) {
         return ops::gelu(node[0], node.options<schema::GeluOptions>().approximate());
       }}},
      {GREATER, swapped(ops::less)},
      {GREATER_EQUAL, swapped(ops::less_equal)},
      {HARD_SWISH, widening(hard_swish)},
      {IMAG, {[](const Node& node) { return part_of(node, 1); }, true}},
      {LEAKY_RELU, {apply_leaky_relu}},
      {LESS, binary(cref(ops::less))},
      {LESS_EQUAL, binary(cref(ops::less_equal))},
      {LOG, unary(cref(ops::log))},
      {LOGICAL_AND, binary(cref(ops::bit_and))},
      {LOGICAL_NOT, unary(cref(ops::bit_not))},
      {LOGICAL_OR, binary(cref(ops::bit_or))},
      {LOGISTIC, unary(cref(ops::sigmoid))},
      {MATRIX_DIAG, unary(&diagonal_matrices)},
      {MATRIX_SET_DIAG, binary(&with_diagonal)},
      {MAXIMUM, binary(cref(ops::maximum))},
      {MINIMUM, binary(cref(ops::minimum))},
      {MUL, arithmetic<schema::MulOptions>(cref(ops::multiply))},
      {NEG, unary(cref(ops::negate))},
      {NOT_EQUAL, binary([](Term x, Term y) { return ops::bit_not(ops::equal(x, y)); })},
      {ONE_HOT, {one_hot}},
      {POW, binary(cref(ops::power))},
      {PRELU, binary(&leaky_relu)},
      {QUANTIZE, {quantize}},
      {RANGE, {range}},
      {RANK, {[](const Node& node) { return as_scalar(node.list({node.stored(0).rank()})); }, true}},
      {REAL, {[](const Node& node) { return part_of(node, 0); }, true}},
      {RELU, unary(cref(ops::relu))},
      {RELU6, clamping(0, 6)},
      {RELU_0_TO_1, clamping(0, 1)},
      {RELU_N1_TO_1, clamping(-1, 1)},
      {RFFT2D, {real_fft_2d, true}},
      {RIGHT_SHIFT, binary(cref(ops::shift_right))},
      {ROUND, unary(cref(ops::round))},
      {RSQRT, unary([](Term x) { return 1 / ops::sqrt(x); })},
      {SELECT, {select_rows}},
      {SELECT_V2, {[](const Node& node) { return ops::select(node[0], node[1], node[2]); }}},
      {SHAPE, {[](const Node& node) { return node.list(node.stored(0).shape()); }, true}},
      {SIGN, unary(&sign)},
      {SIN, unary(cref(ops::sin))},
      {SQRT, unary(cref(ops::sqrt))},
      {SQUARE, unary(&square)},
      {SQUARED_DIFFERENCE, binary([](Term x, Term y) { return square(x - y); })},
      {SUB, arithmetic<schema::SubOptions>(cref(ops::subtract))},
      {TANH, unary(cref(ops::tanh))},
      {ZEROS_LIKE, unary([](Term x) { return zeros(x.builder(), x.dtype(), x.shape()); })},
  };
}

}  // namespace ingot::tflite
