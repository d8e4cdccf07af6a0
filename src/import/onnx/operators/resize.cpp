// Resize and Upsample, one axis at a time. Each pixel of the result maps to a coordinate in the input, and
// that to a few positions and weights. Those are short vectors, computed in f64; the image meets only gathers
// and products.
#include <cmath>

#include "import/onnx/operators.hpp"
#include "import/onnx/positions.hpp"
#include "interpreter/interpreter.hpp"
#include "ops/elementwise.hpp"
#include "ops/gather.hpp"
#include "ops/generators.hpp"
#include "ops/movement.hpp"
#include "ops/reductions.hpp"

namespace ingot::onnx {
namespace {

/// The scalars of a vector. Exporters join constants to computed values, and the constants stay constants.
Terms elements_of(Term vector) {
  if (!vector || vector.type().elements() == 0) return {};
  if (vector.rank() != 1 || !ops::is_small(vector.shape())) fail("{} is not a short vector", vector.type());
  if (vector.made_by<ops::Concat>() == nullptr)
    return mapped(count_from(0, vector.dim(0).value()), [&](std::int64_t i) { return pick(vector, 0, i); });
  Terms elements;
  for (const Term part : vector.operands()) elements = joined(elements, elements_of(part));
  return elements;
}

std::optional<double> known_real(Term scalar) {
  const auto value = interpreter::evaluate_constant(scalar.value());
  return value ? std::optional(value->reals()[0]) : std::nullopt;
}

/// What happens to one axis. Terms are f64 scalars.
struct Stretch {
  std::int64_t axis;
  Dim from;
  Dim to;
  /// The scale is `gain / loss`. Kept apart, they give a whole coordinate exactly, so it rounds the right
  /// way.
  Term gain;
  Term loss;
  bool has_unit_scale = false;
  /// The part of the input that tf_crop_and_resize takes, in fractions of the axis.
  Term crop_start;
  Term crop_end;

  Term real(const Dim& dim) const { return dim_like(gain, dim); }
  Term scale() const { return gain / loss; }
  Term unscaled(Term length) const { return length * loss / gain; }
};

Stretch stretch_by(Node& node, std::int64_t axis, Term factor) {
  const Dim& from = node[0].dim(axis);
  const Term scale = ops::cast(factor, DType::f64);
  const auto known = known_real(scale);
  if (known && !(*known > 0 && *known <= dim_range.high))
    fail("the scale {} is not a positive number of a dim's size", *known);
  Stretch stretch{axis, from, 0, scale, ops::scalar_like(scale, 1), known == 1};
  // A float is a fraction with a power of two below, so the new dim is a formula.
  for (int shift = 0; known && shift < 32; ++shift) {
    const double numerator = std::ldexp(*known, shift);
    if (numerator != std::floor(numerator)) continue;
    stretch.to = from * static_cast<std::int64_t>(numerator) / (std::int64_t{1} << shift);
    return stretch;
  }
  const Term length = ops::floor(stretch.real(from) * scale);
  const Term is_valid = ops::less(ops::scalar_like(scale, 0), scale);
  const Term to = nearest_position(length, dim_range.high + 2);
  stretch.to = read_dim(node, ops::select(is_valid, to, ops::scalar_like(to, -1)));
  return stretch;
}

Stretch stretch_to(Node& node, std::int64_t axis, Term size) {
  const Dim& from = node[0].dim(axis);
  const Dim to = read_dim(node, size);
  const auto real = [&](const Dim& dim) { return ops::scalar_of(node.builder(), dim, DType::f64); };
  return {axis, from, to, real(to), real(from), to == from};
}

/// Gives all axes the one of their scales that `choose` prefers.
void share_scale(Node& node, std::vector<Stretch>& stretches, const ops::Function& choose) {
  Term scale = stretches.front().scale();
  for (const Stretch& stretch : stretches) scale = choose(scale, stretch.scale());
  for (Stretch& stretch : stretches) {
    const Term to =
        nearest_position(ops::floor(scale * stretch.real(stretch.from) + 0.5), dim_range.high + 2);
    stretch = {stretch.axis, stretch.from, read_dim(node, to), scale, ops::scalar_like(scale, 1)};
  }
}

/// From the numbers of the result's pixels to coordinates in the input.
using Transform = Term (*)(const Stretch& stretch, Term pixel);

Term asymmetric(const Stretch& stretch, Term pixel) { return stretch.unscaled(pixel); }

Term half_pixel(const Stretch& stretch, Term pixel) { return stretch.unscaled(pixel + 0.5) + -0.5; }

/// `several`, unless the result has just one pixel.
Term unless_single(const Stretch& stretch, Term several, Term single) {
  return ops::select(ops::less(stretch.real(1), stretch.real(stretch.to)), several, single);
}

Term align_corners(const Stretch& stretch, Term pixel) {
  return pixel * stretch.real(stretch.from - 1) / stretch.real(max(stretch.to - 1, 1));
}

Term crop(const Stretch& stretch, Term pixel) {
  const Term share = stretch.crop_end - stretch.crop_start;
  const Term last = stretch.real(stretch.from - 1);
  return unless_single(stretch, align_corners(stretch, pixel * share), pixel + share * last * 0.5) +
         stretch.crop_start * last;
}

constexpr std::array<std::pair<std::string_view, Transform>, 7> transforms{{
    {"half_pixel", half_pixel},
    {"half_pixel_symmetric",
     [](const Stretch& stretch, Term pixel) {
       const Term uncovered = stretch.real(stretch.from) - stretch.unscaled(stretch.real(stretch.to));
       return half_pixel(stretch, pixel) + uncovered * 0.5;
     }},
    {"pytorch_half_pixel",
     [](const Stretch& stretch, Term pixel) {
       return unless_single(stretch, half_pixel(stretch, pixel), pixel);
     }},
    {"align_corners", align_corners},
    {"asymmetric", asymmetric},
    {"tf_half_pixel_for_nn",
     [](const Stretch& stretch, Term pixel) { return stretch.unscaled(pixel + 0.5); }},
    {"tf_crop_and_resize", crop},
}};

/// From coordinates to those of the nearest pixels.
using Rounding = Term (*)(const Stretch& stretch, Term coordinate);

constexpr std::array<std::pair<std::string_view, Rounding>, 4> roundings{{
    {"round_prefer_floor", [](const Stretch&, Term coordinate) { return ops::ceil(coordinate + -0.5); }},
    {"round_prefer_ceil", [](const Stretch&, Term coordinate) { return ops::floor(coordinate + 0.5); }},
    {"floor", [](const Stretch&, Term coordinate) { return ops::floor(coordinate); }},
    {"ceil", [](const Stretch&, Term coordinate) { return ops::ceil(coordinate); }},
}};

/// Before opset 11 the rounding is unspecified, and engines round up where they shrink.
Term round_by_scale(const Stretch& stretch, Term coordinate) {
  return ops::select(ops::less(stretch.gain, stretch.loss), ops::ceil(coordinate), ops::floor(coordinate));
}

/// The entry that a string attribute names, and by default the first.
template <class Table>
auto read_choice(Node& node, std::string_view name, const Table& table) {
  const std::string_view chosen =
      node.choice(name, mapped(table, [](const auto& entry) { return entry.first; }));
  return std::ranges::find(table, chosen, &Table::value_type::first)->second;
}

struct Method {
  std::string_view mode;
  Transform transform;
  Rounding rounding;
  double cubic_slope = 0;
  bool antialiases = false;
  bool excludes_outside = false;
};

/// [taps, pixels] of both.
struct Filter {
  Term positions;
  Term weights;
};

Filter make_filter(Node& node, const Method& method, const Stretch& stretch, Term coordinate) {
  const bool is_cubic = method.mode == "cubic";
  Dim radius = is_cubic ? 2 : 1;
  Term squeeze = stretch.real(1);
  if (method.antialiases && stretch.to != 0) {
    // A filter widens as much as its axis shrinks. An axis that vanishes needs none.
    squeeze = ops::select(ops::less(stretch.real(0), stretch.real(stretch.to)),
                          ops::minimum(stretch.scale(), squeeze), squeeze);
    radius = read_dim(node, nearest_position(ops::ceil(stretch.real(radius) / squeeze), dim_range.high));
  }
  const Term tap = along(counting(node.builder(), 2 * radius, DType::f64), 0, 2) - stretch.real(radius - 1);
  const Term pixel = ops::floor(coordinate) + tap;
  const Term distance = ops::absolute(pixel - coordinate) * squeeze;
  const Term positions = nearest_position(pixel, stretch.from);
  Term weights = is_cubic ? cubic_weight(distance, method.cubic_slope) : linear_weight(distance);
  if (method.excludes_outside)
    weights = ops::select(ops::equal(ops::cast(positions, DType::f64), pixel), weights, stretch.real(0));
  if (method.excludes_outside || method.antialiases)
    weights = weights / ops::reduce(ops::summing, weights, {0});
  return {positions, weights};
}

Term apply_filter(Term x, std::int64_t axis, const Filter& filter) {
  const Term weights = ops::cast(filter.weights, x.dtype());
  const Dim& taps = weights.dim(0);
  // A few taps stay elementwise, so that they fuse with their neighbours and keep their layout.
  if (taps.is_constant() && taps.value() <= 4) {
    Term total;
    for (const std::int64_t tap : count_from(0, taps.value())) {
      const Term term =
          ops::gather(x, pick(filter.positions, 0, tap), axis) * along(pick(weights, 0, tap), axis, x.rank());
      total = total ? total + term : term;
    }
    return total;
  }
  const Term spaced = ops::reshape(weights, joined(weights.shape(), Shape(x.rank() - axis - 1, 1)));
  return pick(ops::reduce(ops::summing, ops::gather(x, filter.positions, axis) * spaced, {axis}), axis, 0);
}

DType interpolation_dtype(DType dtype) {
  if (is_float(dtype)) return arithmetic_dtype(dtype);
  return size_of(dtype) < 4 ? DType::f32 : DType::f64;
}

/// Integers round, and a cubic's overshoot saturates.
Term narrowed(Term x, DType dtype) {
  if (!is_integer(dtype) || x.dtype() == dtype) return ops::cast(x, dtype);
  const bool is_signed = is_signed_integer(dtype);
  const double limit = std::ldexp(1, static_cast<int>(8 * size_of(dtype)) - (is_signed ? 1 : 0));
  const Term raised = ops::maximum(ops::round(x), ops::scalar_like(x, is_signed ? -limit : 0));
  return ops::cast(ops::minimum(raised, ops::scalar_like(x, std::floor(std::nextafter(limit, 0)))), dtype);
}

Term resample(Node& node, const Method& method, std::vector<Stretch> stretches) {
  const bool crops = method.transform == crop;
  std::erase_if(stretches, [&](const Stretch& stretch) {
    return stretch.has_unit_scale &&
           (!crops || (known_real(stretch.crop_start) == 0 && known_real(stretch.crop_end) == 1));
  });
  // Lanes must gather along the innermost axis, so that goes first, before the image has grown.
  std::ranges::sort(stretches, std::greater(), &Stretch::axis);

  const DType dtype = node[0].dtype();
  Term x = method.mode == "nearest" || stretches.empty() ? node[0]
                                                         : ops::cast(node[0], interpolation_dtype(dtype));
  Term is_outside;
  for (const Stretch& stretch : stretches) {
    const Term coordinate = method.transform(stretch, counting(node.builder(), stretch.to, DType::f64));
    x = method.mode == "nearest"
            ? ops::gather(x, nearest_position(method.rounding(stretch, coordinate), stretch.from),
                          stretch.axis)
            : apply_filter(x, stretch.axis, make_filter(node, method, stretch, coordinate));
    if (!crops) continue;
    const Term spaced = along(coordinate, stretch.axis, x.rank());
    const Term strays =
        ops::bit_or(ops::less(spaced, stretch.real(0)), ops::less(stretch.real(stretch.from - 1), spaced));
    is_outside = is_outside ? ops::bit_or(is_outside, strays) : strays;
  }
  const double fill = node.real("extrapolation_value", 0);
  return narrowed(is_outside ? ops::select(is_outside, ops::scalar_like(x, fill), x) : x, dtype);
}

std::vector<Stretch> stretch_each(Node& node, const Integers& axes, const Terms& amounts,
                                  Stretch (*stretch)(Node&, std::int64_t, Term)) {
  if (amounts.size() != axes.size())
    fail("it has {} scales or sizes for {} axes", amounts.size(), axes.size());
  return mapped(count_from(0, std::ssize(axes)),
                [&](std::int64_t i) { return stretch(node, axes[i], amounts[i]); });
}

Term resize(Node& node) {
  const Method method{node.choice("mode", {"nearest", "linear", "cubic"}),
                      read_choice(node, "coordinate_transformation_mode", transforms),
                      read_choice(node, "nearest_mode", roundings),
                      node.real("cubic_coeff_a", -0.75),
                      node.flag("antialias"),
                      node.flag("exclude_outside")};
  const Integers axes = node.axes(4, node[0].rank()).value_or(count_from(0, node[0].rank()));
  const Term region = node.optional(1);
  const Terms scales = elements_of(node.optional(2));
  const Terms sizes = elements_of(node.optional(3));
  if (scales.empty() == sizes.empty()) fail("it needs either scales or sizes");
  auto stretches = sizes.empty() ? stretch_each(node, axes, scales, stretch_by)
                                 : stretch_each(node, axes, sizes, stretch_to);

  const std::string_view policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch" && !sizes.empty())
    share_scale(node, stretches, policy == "not_larger" ? ops::minimum : ops::maximum);
  if (method.transform == crop) {
    const Terms bounds = elements_of(region);
    if (bounds.size() != 2 * axes.size())
      fail("its roi has {} numbers for {} axes", bounds.size(), axes.size());
    for (std::size_t i = 0; i < axes.size(); ++i) {
      stretches[i].crop_start = ops::cast(bounds[i], DType::f64);
      stretches[i].crop_end = ops::cast(bounds[axes.size() + i], DType::f64);
    }
  }
  return resample(node, method, std::move(stretches));
}

/// Also Resize of opset 10.
Term upsample(Node& node) {
  const auto constants = [&](const Reals& scales) {
    return ops::constant(node.builder(), Tensor::of_reals(DType::f32, {std::ssize(scales)}, scales));
  };
  const Term scales = node.opset() >= 9 ? node[1]
                      : node.opset() >= 7
                          ? constants(node.reals("scales"))
                          : constants({1, 1, node.real("height_scale"), node.real("width_scale")});
  const Method method{node.choice("mode", {"nearest", "linear", "bilinear"}), asymmetric, round_by_scale};
  return resample(node, method,
                  stretch_each(node, count_from(0, node[0].rank()), elements_of(scales), stretch_by));
}

}  // namespace

Operators resize_operators() {
  return {
      {"Resize", 10, upsample},
      {"Resize", 11, resize},
      {"Upsample", 1, upsample},
  };
}

}  // namespace ingot::onnx
