// Convolution and pooling, and the operators that undo them.
#include "frontend/lowerings/image/overlap_add.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/ops/irregular/accumulation.hpp"

namespace ingot::onnx {
namespace {

Integers read_pool_size(Node& node, std::size_t axes) {
  if (!node.has("kernel_shape")) fail("its attribute kernel_shape is missing");
  return per_axis(node, "kernel_shape", axes, 1);
}

enum class AutoPad : std::uint8_t { unset, valid, same_upper, same_lower };

AutoPad read_auto_pad(Node& node) {
  using enum AutoPad;
  return read_choice<AutoPad>(node, "auto_pad",
                              {{"NOTSET", unset},
                               {"VALID", valid},
                               {"SAME_UPPER", same_upper},
                               {"SAME_LOWER", same_lower},
                               {"", unset}});
}

/// Converters sometimes write `pads` beside `auto_pad`, which then overrides it.
ops::Window read_window(Node& node, const Shape& extents, const Shape& size) {
  ops::Window window = read_explicit_window(node, extents.size());
  const AutoPad mode = read_auto_pad(node);
  if (mode == AutoPad::valid) window.before = window.after = Shape(extents.size(), 0);
  if (mode == AutoPad::unset || mode == AutoPad::valid) return window;
  return with_same_padding(window, extents, size, mode == AutoPad::same_lower);
}

Pooling read_pooling(Node& node) {
  const Shape extents = image_extents(node[0]);
  const Integers size = read_pool_size(node, extents.size());
  return {size, read_window(node, extents, to_shape(size)), node.flag("ceil_mode")};
}

Terms maxima_and_positions(Node& node) {
  const bool is_column_major = node.flag("storage_order");
  const Pooling pooling = read_pooling(node);
  const Term maxima = max_pool(node[0], pooling);
  return {maxima,
          node.wants_output(1) ? max_pool_positions(node[0], maxima, pooling, is_column_major) : Term()};
}

/// Returns the p-norm of the elements that `sum` adds up.
Term p_norm(Node& node, Term x, FunctionRef<Term(Term)> sum) {
  const double p = node.opset() < 2 ? node.real("p", 2) : static_cast<double>(node.integer("p", 2));
  const Term wide = ops::widened(x);
  const Term total = sum(ops::power(ops::absolute(wide), ops::scalar_like(wide, p)));
  return ops::cast(p == 2 ? ops::sqrt(total) : ops::power(total, ops::scalar_like(wide, 1 / p)), x.dtype());
}

Term norm_pool(Node& node) {
  return p_norm(node, node[0], [&](Term x) { return sum_pool(x, read_pooling(node)); });
}

Term global_norm_pool(Node& node) {
  const auto sum = [](Term x) { return ops::reduce(ops::summing, x, count_from(1, x.rank() - 1)); };
  return channels_first(p_norm(node, channels_last(node[0]), sum));
}

/// Reads the window of a ConvTranspose. If the node sets the result's dims, the padding follows from them.
ops::Window read_transposed_window(Node& node, const Shape& extents, const Shape& size) {
  const std::size_t axes = extents.size();
  ops::Window window = read_explicit_window(node, axes);
  const Integers extra = per_axis(node, "output_padding", axes, 0);
  const AutoPad mode = read_auto_pad(node);
  const Shape given = to_shape(node.integers("output_shape", Integers()));
  if (!given.empty() && given.size() != axes && given.size() != axes + 2)
    fail("output_shape = {} does not fit {} spatial axes", given, axes);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    if (!given.empty() || mode != AutoPad::unset) {
      const Dim whole = (extents[axis] - 1) * window.strides[axis] +
                        span_of(size[axis], window.dilations[axis]) + extra[axis];
      const Dim automatic = mode == AutoPad::valid ? whole : extents[axis] * window.strides[axis];
      const Dim total_padding = whole - (given.empty() ? automatic : given[given.size() - axes + axis]);
      const Dim cut = max(total_padding, 0);
      window.before[axis] = mode == AutoPad::same_upper ? cut / 2 : cut - cut / 2;
      window.after[axis] = total_padding - window.before[axis];
    }
    window.after[axis] += -extra[axis];
  }
  return window;
}

Term conv_transpose(Node& node) {
  const Shape extents = image_extents(node[0]);
  const ops::Window window = read_transposed_window(node, extents, read_kernel_size(node, node[1]));
  return convolve_transposed(node[0], node[1], node.optional(2), window, node.integer("group", 1));
}

Term unpool(Node& node) {
  const Term x = node[0];
  const Shape extents = image_extents(x);
  const Integers size = read_pool_size(node, extents.size());
  const ops::Window window = read_explicit_window(node, extents.size());
  Shape shape = part(x.shape(), 0, 2);
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    shape.push_back(spread_of(window, axis, extents[axis], size[axis]));
  if (const Term given = node.optional(2)) shape = node.dims(given, dim_range);
  return ops::reshape(ops::scatter(zeros(node.builder(), x.dtype(), {product(shape)}), flattened(node[1]),
                                   flattened(x), 0, nullptr, /*wraps=*/false),
                      shape);
}

Term col2im(Node& node) {
  const Term x = node[0];
  const Shape extents = node.dims(node[1], dim_range);
  const Shape size = node.dims(node[2], {1, dim_range.high});
  if (x.rank() != 3 || extents.size() != size.size() || !surely_at_most(1, product(size)))
    fail("blocks of {} from {} do not make an image of {}", size, x.type(), extents);
  return overlap_add(x, extents, size, read_explicit_window(node, size.size()));
}

}  // namespace

Shape read_kernel_size(Node& node, Term weights) {
  if (weights.rank() != node[0].rank())
    fail("weights of type {} do not fit the input {}", weights.type(), node[0].type());
  Shape size = part(weights.shape(), 2, weights.rank());
  if (!node.has("kernel_shape")) return size;
  const Integers declared = read_pool_size(node, size.size());
  for (std::size_t axis = 0; axis < size.size(); ++axis)
    node.builder().require_equal(size[axis], declared[axis], "kernel_shape disagrees with the weights");
  return size;
}

ops::Window read_explicit_window(Node& node, std::size_t axes) {
  const Shape pads = to_shape(per_axis(node, "pads", 2 * axes, 0));
  return {per_axis(node, "strides", axes, 1), per_axis(node, "dilations", axes, 1), part(pads, 0, axes),
          part(pads, axes, 2 * axes)};
}

Term convolve_node(Node& node, Term x, Term weights, Term bias) {
  const Shape extents = image_extents(x);
  return convolve(x, weights, bias, read_window(node, extents, read_kernel_size(node, weights)),
                  node.integer("group", 1));
}

Operators window_operators() {
  return {
      {"AveragePool", 1,
       [](Node& node) { return average_pool(node[0], read_pooling(node), node.flag("count_include_pad")); }},
      {"Col2Im", 18, col2im},
      {"Conv", 1, [](Node& node) { return convolve_node(node, node[0], node[1], node.optional(2)); }},
      {"ConvTranspose", 1, conv_transpose},
      {"GlobalLpPool", 1, global_norm_pool},
      {"LpPool", 1, norm_pool},
      {"MaxPool", 1, maxima_and_positions},
      {"MaxUnpool", 9, unpool},
  };
}

}  // namespace ingot::onnx
