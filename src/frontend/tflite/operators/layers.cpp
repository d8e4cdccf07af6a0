// Matrix products, convolutions, pools, resizing and normalization.
#include "frontend/lowerings/image/interpolation.hpp"
#include "frontend/lowerings/image/windows.hpp"
#include "frontend/lowerings/indexing/movement.hpp"
#include "frontend/lowerings/math/elementwise.hpp"
#include "frontend/lowerings/math/reductions.hpp"
#include "frontend/tflite/operators.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/contraction/transposed_conv.hpp"
#include "ir/ops/quantization.hpp"

namespace ingot::tflite {
namespace {

/// The options of a convolution or a pool, with the outermost axis first.
struct WindowOptions {
  bool has_same_padding;
  Integers strides;
  Integers dilations;
  std::int64_t activation;

  /// Returns how a window of `size` taps slides over a feature map.
  ops::Window over(Term feature_map, const Shape& size) const {
    const ops::Window unpadded{strides, dilations, Shape(size.size(), 0), Shape(size.size(), 0)};
    return has_same_padding ? with_same_padding(unpadded, spatial_dims(feature_map), size) : unpadded;
  }
};

Integers all_positive(Integers values) {
  if (std::ranges::any_of(values, [](std::int64_t value) { return value < 1; }))
    fail("the strides, dilations or sizes {} are not all positive", to_string(values));
  return values;
}

template <class Options>
WindowOptions read_window(const Node& node) {
  const auto options = node.options<Options>();
  const schema::Padding padding{options.padding()};
  if (padding != schema::Padding::SAME && padding != schema::Padding::VALID)
    fail("the padding {} is neither SAME nor VALID", padding);
  Integers strides{options.stride_h(), options.stride_w()};
  Integers dilations{1, 1};
  if constexpr (requires { options.dilation_h_factor(); })
    dilations = {options.dilation_h_factor(), options.dilation_w_factor()};
  if constexpr (requires { options.stride_d(); }) {
    strides.insert(strides.begin(), options.stride_d());
    dilations.insert(dilations.begin(), options.dilation_d_factor());
  }
  return {padding == schema::Padding::SAME, all_positive(strides), all_positive(dilations),
          options.fused_activation_function()};
}

Shape taps_of(Term weights) { return part(weights.shape(), 0, weights.rank() - 2); }

/// Refuses the weights of old dynamic-range models, which keep signed values in unsigned tensors.
Term read_weights(const Node& node) {
  if (node.input(1).dtype == DType::u8 && is_float(node.input(0).dtype))
    fail("uint8 weights for float inputs are not supported; convert the model again");
  return node[1];
}

/// Transposing the weights by `order` makes them [window..., channels / groups, outputs].
template <class Options>
Operator convolution(const Integers& order) {
  return {[order](const Node& node) {
    const WindowOptions window = read_window<Options>(node);
    const Term x = of_rank(node[0], std::ssize(order));
    const Term weights = ops::transpose(read_weights(node), order);
    const std::int64_t groups = (x.dim(-1) / max(weights.dim(-2), 1)).constant().value_or(1);
    const Term y = ops::conv(x, weights, window.over(x, taps_of(weights)), groups);
    return activated(plus_optional(y, node.bias(2, node.input(0), node.input(1))), window.activation);
  }};
}

/// The inputs are (output shape, weights, x, bias). The padding is that of the forward convolution, whose
/// input has the output shape.
template <class Options>
Operator transposed_convolution(const Integers& order) {
  return {[order](const Node& node) {
    const WindowOptions window = read_window<Options>(node);
    const Term feature_map = of_rank(zeros(node.builder(), DType::f32, node.dims(0)), std::ssize(order));
    const Term weights = ops::transpose(node[1], order);
    const Term x = of_rank(node[2], feature_map.rank());
    const Term y = ops::transposed_conv(x, weights, window.over(feature_map, taps_of(weights)), 1,
                                        spatial_dims(feature_map));
    return activated(plus_optional(y, node.bias(3, node.input(2), node.input(1))), window.activation);
  }};
}

Pooling read_pooling(const Node& node) {
  const auto options = node.options<schema::Pool2DOptions>();
  const Integers size = all_positive({options.filter_height(), options.filter_width()});
  return {size, read_window<schema::Pool2DOptions>(node).over(of_rank(node.stored(0), 4), to_shape(size))};
}

Term pool_means(const Node& node, Term x) {
  const Pooling pooling = read_pooling(node);
  return channels_last(average_pool(channels_first(x), pooling));
}

Term pool_maxima(const Node& node) {
  const Pooling pooling = read_pooling(node);
  return ops::max_pool(node[0], pooling.size, pooling.window);
}

/// The mean of quantized values is often a tie. TFLite rounds that away from 0, and not from the zero point.
Term average(const Node& node) {
  if (!node.input(0).is_quantized()) return pool_means(node, node[0]);
  const Term one = ops::scalar_of(node.builder(), 1, DType::f32);
  const Term zero = ops::scalar_like(node.stored(0), 0);
  const Term mean = pool_means(node, ops::dequantize(node.stored(0), one, zero));
  return real_of(ops::quantize(mean, one, zero, {}, true, {"away"}), node.output());
}

Operator pooling(Term (*combine)(const Node&)) {
  return {[combine](const Node& node) {
    return activated(combine(node), node.options<schema::Pool2DOptions>().fused_activation_function());
  }};
}

Term fully_connected(const Node& node) {
  const auto options = node.options<schema::FullyConnectedOptions>();
  if (options.weights_format() != 0) fail("shuffled weights are not supported");
  if (options.quant_spec().elements() > 0) fail("its quant_spec is not supported");
  const Term weights = swap_last_axes(of_rank(read_weights(node), 2));
  Term x = node[0];
  if (!options.keep_num_dims()) x = reshape_inferring(x, {-1, weights.dim(0)});
  const Term y = ops::matmul(x, weights);
  return activated(plus_optional(y, node.bias(2, node.input(0), node.input(1))),
                   options.fused_activation_function());
}

Term batch_matmul(const Node& node) {
  const auto options = node.options<schema::BatchMatMulOptions>();
  const Term left = options.adj_x() ? swap_last_axes(node[0]) : node[0];
  return ops::matmul(left, options.adj_y() ? swap_last_axes(node[1]) : node[1]);
}

/// Maps the result's pixels to coordinates in the input, in f64. `from` pixels of the input span `to` of
/// the result, and `half` is the offset of a pixel's centre, 0.5 or 0.
using CoordinateMap = Term (*)(Term pixel, const Dim& from, const Dim& to, double half);

/// Emulates f32 arithmetic by rounding each step from f64, so that every target agrees.
Term in_single_precision(Term pixel, const Dim& from, const Dim& to, double half) {
  const auto real = [&](const Dim& dim) { return ops::scalar_of(pixel.builder(), dim, DType::f64); };
  return rounded_to((pixel + half) * rounded_to(real(from) / real(to), DType::f32), DType::f32) - half;
}

/// Emulates fixed point with ten bits of fraction, in which the coordinates drift along the axis.
Term in_fixed_point(Term pixel, const Dim& from, const Dim& to, double half) {
  constexpr std::int64_t unit = 1 << 10;
  const Term step = ops::scalar_of(pixel.builder(), (from * unit + to / 2) / max(to, 1), DType::f64);
  return ops::floor((pixel + half) * step) * (1.0 / unit) - half;
}

/// Computes coordinates exactly as TFLite does, since a rounding error can change which pixel is nearest.
/// TFLite uses f32, except for the bilinear resizing of 16-bit images, which uses fixed point.
Term resize_image(const Node& node, bool is_nearest, bool aligns_corners, bool has_half_pixels) {
  const CoordinateMap to_coordinate =
      !is_nearest && node.stored(0).dtype() == DType::i16 ? in_fixed_point : in_single_precision;
  const double half = has_half_pixels ? 0.5 : 0;
  const Term x = of_rank(node[0], 4);
  const Shape size = node.dims(1);
  if (size.size() != 2) fail("{} is not a height and a width", size);
  std::vector<AxisSamples> axes;
  for (const std::int64_t axis : {1, 2}) {
    const Dim& to = size[axis - 1];
    if (to == x.dim(axis) && !(aligns_corners && has_half_pixels)) continue;
    const Dim corner = aligns_corners ? min(max(to - 1, 0), 1) : 0;
    const Term pixel = counting(node.builder(), to, DType::f64);
    const Term coordinate = to_coordinate(pixel, x.dim(axis) - corner, to - corner, half);
    axes.push_back(
        {axis, is_nearest ? ops::floor(coordinate + (half + (aligns_corners ? 0.5 : 0))) : coordinate});
  }
  return interpolate(node.symbols(), x, {is_nearest ? Filter::nearest : Filter::linear}, axes);
}

template <class Options>
Operator resizing(bool is_nearest) {
  return {[is_nearest](const Node& node) {
    const auto options = node.options<Options>();
    return resize_image(node, is_nearest, options.align_corners(), options.half_pixel_centers());
  }};
}

std::int64_t last_axis(Term x) { return normalize_axis(-1, x.rank()); }

Term softmax(const Node& node) {
  const double beta = node.options<schema::SoftmaxOptions>().beta();
  const Term x = beta == 1 ? node[0] : node[0] * beta;
  return ops::softmax(x, last_axis(x));
}

Term l2_normalize(const Node& node) {
  const Term x = node[0];
  const Term length = ops::sqrt(ops::reduce(ops::summing, x * x, {last_axis(x)}));
  return activated(x / ops::maximum(length, ops::scalar_like(x, 1e-6)),
                   node.options<schema::L2NormOptions>().fused_activation_function());
}

Term local_response_normalize(const Node& node) {
  const auto options = node.options<schema::LocalResponseNormalizationOptions>();
  const LocalResponse how{(2 * options.radius()) + 1, options.bias(), options.alpha(), options.beta()};
  return channels_last(
      rounded_once(channels_first(of_rank(node[0], 4)), [&](Term x) { return local_response_norm(x, how); }));
}

}  // namespace

Operators layer_operators() {
  using enum BuiltinOperator;
  return {
      {AVERAGE_POOL_2D, pooling(average)},
      {BATCH_MATMUL, {batch_matmul}},
      {CONV_2D, convolution<schema::Conv2DOptions>({1, 2, 3, 0})},
      {CONV_3D, convolution<schema::Conv3DOptions>({0, 1, 2, 3, 4})},
      {CONV_3D_TRANSPOSE, transposed_convolution<schema::Conv3DOptions>({0, 1, 2, 4, 3})},
      {DEPTHWISE_CONV_2D, convolution<schema::DepthwiseConv2DOptions>({1, 2, 0, 3})},
      {FULLY_CONNECTED, {fully_connected}},
      {L2_NORMALIZATION, {l2_normalize}},
      {L2_POOL_2D, pooling([](const Node& node) {
         const Term x = node[0];
         return ops::sqrt(pool_means(node, x * x));
       })},
      {LOCAL_RESPONSE_NORMALIZATION, {local_response_normalize}},
      {LOG_SOFTMAX, {[](const Node& node) { return log_softmax(node[0], last_axis(node.stored(0))); }}},
      {MAX_POOL_2D, pooling(pool_maxima)},
      {RESIZE_BILINEAR, resizing<schema::ResizeBilinearOptions>(/*is_nearest=*/false)},
      {RESIZE_NEAREST_NEIGHBOR, resizing<schema::ResizeNearestNeighborOptions>(/*is_nearest=*/true)},
      {SOFTMAX, {softmax}},
      {TRANSPOSE_CONV, transposed_convolution<schema::TransposeConvOptions>({1, 2, 3, 0})},
  };
}

}  // namespace ingot::tflite
