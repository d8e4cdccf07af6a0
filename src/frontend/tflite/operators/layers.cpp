// Products, windows, resizing and normalization.
#include "frontend/lowerings/fixed_point.hpp"
#include "frontend/tflite/operators.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/transposed_conv.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/quantization.hpp"

namespace ingot::tflite {
namespace {

using namespace formulas;

/// The ids of an operator's options, those of the outermost axis first. Its padding is always option 0.
struct WindowFields {
  std::vector<int> strides;
  std::vector<int> dilations;
  int activation;
};

const WindowFields conv_2d_fields{{2, 1}, {5, 4}, 3};
const WindowFields conv_3d_fields{{1, 3, 2}, {5, 7, 6}, 4};
const WindowFields depthwise_fields{{2, 1}, {6, 5}, 4};
const WindowFields transposed_fields{{2, 1}, {}, 3};
const WindowFields pool_fields{{2, 1}, {}, 5};
const std::vector<int> pool_size_fields{4, 3};

bool keeps_size(const Node& node) {
  enum Padding : std::uint8_t { same, valid };
  const int padding = node.options().choice(0);
  if (padding != same && padding != valid) fail("the padding {} is neither SAME nor VALID", padding);
  return padding == same;
}

Integers read_positive(const Node& node, const std::vector<int>& fields, std::int32_t fallback = 0) {
  Integers values = mapped(fields, [&](int field) { return node.options().integer(field, fallback); });
  if (std::ranges::any_of(values, [](std::int64_t value) { return value < 1; }))
    fail("the strides, dilations or sizes {} are not all positive", to_string(values));
  return values;
}

/// How a window of `size` taps slides over an image.
ops::Window read_window(const Node& node, const WindowFields& fields, Term image, const Shape& size) {
  const Integers strides = read_positive(node, fields.strides);
  Integers dilations = read_positive(node, fields.dilations, 1);
  dilations.resize(size.size(), 1);
  return keeps_size(node) ? fixed_point::same_window(image, size, strides, dilations)
                          : ops::Window{strides, dilations, Shape(size.size(), 0), Shape(size.size(), 0)};
}

Shape taps_of(Term weights) { return part(weights.shape(), 0, weights.rank() - 2); }

/// Old dynamic-range models keep signed codes in unsigned tensors.
Term read_weights(const Node& node) {
  if (node.input(1).dtype == DType::u8 && is_float(node.input(0).dtype))
    fail("uint8 weights for float inputs are not supported; convert the model again");
  return node[1];
}

/// `order` makes the weights [window..., channels / groups, outputs].
Operator convolution(const WindowFields& fields, const Integers& order) {
  return {[&fields, order](const Node& node) {
    const Term x = of_rank(node[0], std::ssize(order));
    const Term weights = ops::transpose(read_weights(node), order);
    const std::int64_t groups = (x.dim(-1) / max(weights.dim(-2), 1)).constant().value_or(1);
    const Term y = ops::conv(x, weights, read_window(node, fields, x, taps_of(weights)), groups);
    return node.activated(plus_optional(y, node.bias(2, node.input(0), node.input(1))), fields.activation);
  }};
}

/// Takes (shape, weights, x, bias). Its padding is that of a convolution of its result.
Operator transposed_convolution(const WindowFields& fields, const Integers& order) {
  return {[&fields, order](const Node& node) {
    const Term image = of_rank(zeros(node.builder(), DType::f32, node.dims(0)), std::ssize(order));
    const Term weights = ops::transpose(node[1], order);
    const Term x = of_rank(node[2], image.rank());
    const Term y = ops::transposed_conv(x, weights, read_window(node, fields, image, taps_of(weights)), 1,
                                        part(image.shape(), 1, image.rank() - 1));
    return node.activated(plus_optional(y, node.bias(3, node.input(2), node.input(1))), fields.activation);
  }};
}

Term pool(const Node& node, std::string_view name, Term x) {
  const Lowerings::Settings settings{{"auto_pad", keeps_size(node) ? "SAME_UPPER" : "VALID"},
                                     {"kernel_shape", read_positive(node, pool_size_fields)},
                                     {"strides", read_positive(node, pool_fields.strides)}};
  return node.lower_on_image(name, x, settings);
}

/// A mean of codes is often a tie. TFLite rounds that away from the code 0, and not from the zero point.
Term average(const Node& node) {
  if (!node.input(0).is_quantized()) return pool(node, "AveragePool", node[0]);
  const Term one = ops::scalar_of(node.builder(), 1, DType::f32);
  const Term zero = ops::scalar_like(node.stored(0), 0);
  const Term mean = pool(node, "AveragePool", ops::dequantize(node.stored(0), one, zero));
  return real_of(ops::quantize(mean, one, zero, {}, true, {"away"}), node.output());
}

Operator pooling(Term (*combine)(const Node&)) {
  return {[combine](const Node& node) { return node.activated(combine(node), pool_fields.activation); }};
}

Term fully_connected(const Node& node) {
  enum Field : std::uint8_t { activation, weights_format, keeps_rank, quantization = 5 };
  if (node.options().choice(weights_format) != 0) fail("shuffled weights are not supported");
  if (node.options().vector(quantization, DType::u8).elements() > 0) fail("its quant_spec is not supported");
  const Term weights = swap_last_axes(of_rank(read_weights(node), 2));
  Term x = node[0];
  if (!node.options().flag(keeps_rank))
    x = node.lower("Reshape", {x, node.list({-1, weights.dim(0)})}, {{"allowzero", 1}});
  const Term y = ops::matmul(x, weights);
  return node.activated(plus_optional(y, node.bias(2, node.input(0), node.input(1))), activation);
}

Term batch_matmul(const Node& node) {
  // Options 0 and 1 say whether that operand is transposed.
  const auto operand = [&](int side) {
    return node.options().flag(side) ? swap_last_axes(node[side]) : node[side];
  };
  const Term left = operand(0);
  return ops::matmul(left, operand(1));
}

Shape read_size(const Node& node) {
  Shape size = node.dims(1);
  if (size.size() != 2) fail("{} is not a height and a width", size);
  return size;
}

/// Gives the coordinates in the input of the result's pixels, in f64. `from` pixels of the input span `to` of
/// the result, and `half` is the place of a pixel's centre.
using Placement = Term (*)(Term pixel, const Dim& from, const Dim& to, double half);

/// Each step is taken in f64 and then rounded, so that every target agrees.
Term in_single_precision(Term pixel, const Dim& from, const Dim& to, double half) {
  const auto real = [&](const Dim& dim) { return ops::scalar_of(pixel.builder(), dim, DType::f64); };
  const auto rounded = [](Term x) { return ops::cast(ops::cast(x, DType::f32), DType::f64); };
  return rounded((pixel + half) * rounded(real(from) / real(to))) - half;
}

/// The step has ten bits of fraction, so the coordinates drift along the axis.
Term in_fixed_point(Term pixel, const Dim& from, const Dim& to, double half) {
  constexpr std::int64_t unit = 1 << 10;
  const Term step = ops::scalar_of(pixel.builder(), (from * unit + to / 2) / max(to, 1), DType::f64);
  return ops::floor((pixel + half) * step) * (1.0 / unit) - half;
}

/// TFLite places pixels in f32, and where a coordinate rounds below a whole number, the nearest pixel is the
/// one before. It blends 16-bit images in fixed point.
Term resize_image(const Node& node, bool is_nearest, bool aligns_corners, bool has_half_pixels) {
  const Placement place =
      !is_nearest && node.stored(0).dtype() == DType::i16 ? in_fixed_point : in_single_precision;
  const double half = has_half_pixels ? 0.5 : 0;
  const Term x = of_rank(node[0], 4);
  const Shape size = read_size(node);
  Terms inputs{x};
  Integers axes;
  for (const std::int64_t axis : {1, 2}) {
    const Dim& to = size[axis - 1];
    if (to == x.dim(axis) && !(aligns_corners && has_half_pixels)) continue;
    const Dim corner = aligns_corners ? min(max(to - 1, 0), 1) : 0;
    const Term pixel = ops::cast(ops::iota(node.builder(), to), DType::f64);
    const Term coordinate = place(pixel, x.dim(axis) - corner, to - corner, half);
    inputs.push_back(is_nearest ? ops::floor(coordinate + (half + (aligns_corners ? 0.5 : 0))) : coordinate);
    axes.push_back(axis);
  }
  return node.lower("Interpolate", inputs, {{"mode", is_nearest ? "nearest" : "linear"}, {"axes", axes}});
}

Term resize_bilinear(const Node& node) {
  enum Field : std::uint8_t { aligns_corners = 2, has_half_pixels };
  return resize_image(node, false, node.options().flag(aligns_corners), node.options().flag(has_half_pixels));
}

Term resize_nearest(const Node& node) {
  enum Field : std::uint8_t { aligns_corners, has_half_pixels };
  return resize_image(node, true, node.options().flag(aligns_corners), node.options().flag(has_half_pixels));
}

std::int64_t last_axis(Term x) { return normalize_axis(-1, x.rank()); }

Term softmax(const Node& node) {
  const double beta = node.options().real(0);
  const Term x = beta == 1 ? node[0] : node[0] * beta;
  return ops::softmax(x, last_axis(x));
}

Term normalize_length(const Node& node) {
  const Term x = node[0];
  const Term length = ops::sqrt(ops::reduce(ops::summing, x * x, {last_axis(x)}));
  return node.activated(x / ops::maximum(length, ops::scalar_like(x, 1e-6)), 0);
}

Term normalize_locally(const Node& node) {
  enum Field : std::uint8_t { radius, bias, alpha, beta };
  const Table& options = node.options();
  const std::int64_t size = (2 * options.integer(radius)) + 1;
  const Lowerings::Settings settings{{"size", size},
                                     {"bias", options.real(bias)},
                                     {"alpha", options.real(alpha) * static_cast<double>(size)},
                                     {"beta", options.real(beta)}};
  return node.lower_on_image("LRN", node[0], settings);
}

}  // namespace

Operators layer_operators() {
  return {
      {"AVERAGE_POOL_2D", pooling(average)},
      {"BATCH_MATMUL", {batch_matmul}},
      {"CONV_2D", convolution(conv_2d_fields, {1, 2, 3, 0})},
      {"CONV_3D", convolution(conv_3d_fields, {0, 1, 2, 3, 4})},
      {"CONV_3D_TRANSPOSE", transposed_convolution(conv_3d_fields, {0, 1, 2, 4, 3})},
      {"DEPTHWISE_CONV_2D", convolution(depthwise_fields, {1, 2, 0, 3})},
      {"FULLY_CONNECTED", {fully_connected}},
      {"L2_NORMALIZATION", {normalize_length}},
      {"L2_POOL_2D", pooling([](const Node& node) {
         const Term x = node[0];
         return ops::sqrt(pool(node, "AveragePool", x * x));
       })},
      {"LOCAL_RESPONSE_NORMALIZATION", {normalize_locally}},
      {"LOG_SOFTMAX", {[](const Node& node) { return node.lower("LogSoftmax", {node[0]}); }}},
      {"MAX_POOL_2D", pooling([](const Node& node) { return pool(node, "MaxPool", node[0]); })},
      {"RESIZE_BILINEAR", {resize_bilinear}},
      {"RESIZE_NEAREST_NEIGHBOR", {resize_nearest}},
      {"SOFTMAX", {softmax}},
      {"TRANSPOSE_CONV", transposed_convolution(transposed_fields, {1, 2, 3, 0})},
  };
}

}  // namespace ingot::tflite
