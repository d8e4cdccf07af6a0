// Operators that compute each element by itself, and those that make tensors out of dims.
#include <numbers>

#include "frontend/lowerings/fixed_point.hpp"
#include "frontend/tflite/operators.hpp"
#include "ir/ops/broadcasting.hpp"
#include "ir/ops/composites.hpp"

namespace ingot::tflite {
namespace {

using namespace formulas;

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
template <class Options>
Operator arithmetic(const ops::Function& function) {
  return {[&function](const Node& node) {
    return activated(function(node[0], node[1]), node.options<Options>().fused_activation_function());
  }};
}

Operator lowered(std::string_view name) {
  return {[name](const Node& node) { return node.lower(name, node.inputs()); }};
}

Operator clamping(double low, double high) {
  return unary([=](Term x) { return clamp(x, low, high); });
}

Term square(Term x) { return x * x; }

Term divide(const Node& node) {
  return activated(node.lower("Div", {node[0], node[1]}),
                   node.options<schema::DivOptions>().fused_activation_function());
}

Term floor_divide(const Node& node) {
  const Term x = node[0];
  const Term y = node[1];
  return is_float(x.dtype()) ? ops::floor(x / y) : node.lower("Div", {x - node.lower("Mod", {x, y}), y});
}

Term angle_of(Term y, Term x) {
  const auto has_sign = [](Term real) {
    return is_below(ops::bitcast(real, integer_dtype(traits(real.dtype()).bytes, true)), 0);
  };
  const Term rise = ops::absolute(y);
  const Term run = ops::absolute(x);
  // Neither two zeros nor two infinities have a quotient.
  const Term slope = ops::select(ops::equal(rise, run), ops::cast(is_above(run, 0), x.dtype()), rise / run);
  const Term acute = ops::atan(slope);
  const Term angle = ops::select(has_sign(x), std::numbers::pi - acute, acute);
  return ops::select(has_sign(y), ops::negate(angle), angle);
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
  const Term column = ops::cast(ops::reshape(x, joined(x.shape(), {1})), DType::f64);
  const Term is_passed = ops::bit_not(ops::less(column, ops::cast(boundaries, DType::f64)));
  return ops::reshape(ops::reduce(ops::summing, ops::cast(is_passed, DType::i32), {x.rank()}), x.shape());
}

/// Unlike ONNX's OneHot, this gives a negative index no hot element.
Term one_hot(const Node& node) {
  const Term hot = ops::cast(node[0], DType::i64);
  const std::int64_t axis = normalize_axis(node.options<schema::OneHotOptions>().axis(), hot.rank() + 1);
  const Term column = ops::move_axis(ops::with_rank(hot, hot.rank() + 1), 0, axis);
  const Term classes = along(ops::iota(node.builder(), product(node.dims(1))), axis, column.rank());
  return ops::select(ops::equal(column, classes), as_scalar(node[2]), as_scalar(node[3]));
}

Term with_diagonal(Term matrices, Term diagonals) {
  if (matrices.rank() < 2 || diagonals.rank() != matrices.rank() - 1)
    fail("{} are not the diagonals of {}", diagonals.type(), matrices.type());
  const Term columns = ops::placed(diagonals, diagonals.rank() - 1, 0, matrices.dim(-1));
  const Term row =
      ops::reshape(columns, joined(part(columns.shape(), 0, columns.rank() - 1), {1, columns.dim(-1)}));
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
  const auto transform = [&](Term x, std::int64_t axis, const Dim& length, std::int64_t is_onesided) {
    return node.lower("DFT", {x, as_scalar(node.list({length})), as_scalar(node.list({axis}))},
                      {{"onesided", is_onesided}});
  };
  const Term signal = ops::cast(node[0], DType::f32);
  Term y = transform(ops::reshape(signal, joined(signal.shape(), {1})), -2, lengths[1], 1);
  const std::int64_t rows = normalize_axis(-3, y.rank());
  if (lengths[0] != 1 || y.dim(rows) != 1) y = transform(y, rows, lengths[0], 0);
  const auto bits = [&](std::int64_t number) {
    return ops::cast(ops::bitcast(ops::slice(y, y.rank() - 1, number, 1), DType::u32), DType::u64);
  };
  const Term high = bits(1);
  const Term shifted = ops::shift_left(high, scalar_like(high, 32));
  return ops::reshape(ops::bit_or(bits(0), shifted), part(y.shape(), 0, y.rank() - 1));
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
      {ADD, arithmetic<schema::AddOptions>(ops::add)},
      {ADD_N, lowered("Sum")},
      {ATAN2, binary(&angle_of)},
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
      {DIV, {divide}},
      {ELU, lowered("Elu")},
      {EQUAL, binary(cref(ops::equal))},
      {EXP, unary(cref(ops::exp))},
      {FILL, {[](const Node& node) {
         return node.lower("Expand", {as_scalar(node[1]), node.list(node.dims(0))});
       }}},
      {FLOOR, unary(cref(ops::floor))},
      {FLOOR_DIV, {floor_divide}},
      {FLOOR_MOD, lowered("Mod")},
      {GELU, {[](const Node& node) {
         return ops::gelu(node[0], node.options<schema::GeluOptions>().approximate());
       }}},
      {GREATER, swapped(ops::less)},
      {GREATER_EQUAL, swapped(ops::less_equal)},
      {HARD_SWISH, lowered("HardSwish")},
      {IMAG, {[](const Node& node) { return part_of(node, 1); }, true}},
      {LEAKY_RELU, {[](const Node& node) {
         return node.lower("LeakyRelu", {node[0]},
                           {{"alpha", node.options<schema::LeakyReluOptions>().alpha()}});
       }}},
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
      {MUL, arithmetic<schema::MulOptions>(ops::multiply)},
      {NEG, unary(cref(ops::negate))},
      {NOT_EQUAL, binary([](Term x, Term y) { return ops::bit_not(ops::equal(x, y)); })},
      {ONE_HOT, {one_hot}},
      {POW, binary(cref(ops::power))},
      {PRELU, binary(&leaky)},
      {QUANTIZE, {quantize}},
      {RANGE, lowered("Range")},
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
      {SELECT_V2, lowered("Where")},
      {SHAPE, {[](const Node& node) { return node.list(node.stored(0).shape()); }, true}},
      {SIGN, lowered("Sign")},
      {SIN, unary(cref(ops::sin))},
      {SQRT, unary(cref(ops::sqrt))},
      {SQUARE, unary(&square)},
      {SQUARED_DIFFERENCE, binary([](Term x, Term y) { return square(x - y); })},
      {SUB, arithmetic<schema::SubOptions>(ops::subtract)},
      {TANH, unary(cref(ops::tanh))},
      {ZEROS_LIKE, unary([](Term x) { return zeros(x.builder(), x.dtype(), x.shape()); })},
  };
}

}  // namespace ingot::tflite
