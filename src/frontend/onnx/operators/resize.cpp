// Resize and Upsample: the size of the result, and the coordinate in the input of each of its pixels.
//
// The specification gives formulas but no precision, and rounding decides whether 640 × 0.9 is 575 or 576,
// and which pixel is nearest at a tie. Ingot rounds as ONNX Runtime does, to f32 after each step. It takes
// the steps themselves in f64, so that no target's division or fused multiply-add can change them.
#include <cmath>

#include "frontend/lowerings/image/interpolation.hpp"
#include "frontend/onnx/operators/common.hpp"
#include "ir/interpreter/interpreter.hpp"

namespace ingot::onnx {
namespace {

/// Returns the scalars of a vector. Constants that an exporter joined to computed values stay constants.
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

/// How one axis is resized. The terms are f64 scalars.
struct Stretch {
  std::int64_t axis;
  Dim from;
  Dim to;
  Term scale;
  /// The dtype to which each step of a coordinate is rounded.
  DType precision;
  bool has_unit_scale = false;
  /// The part of the input that tf_crop_and_resize takes, in fractions of the axis.
  Term crop_start;
  Term crop_end;

  Term real(const Dim& dim) const { return dim_like(scale, dim); }
  Term rounded(Term x) const { return rounded_to(x, precision); }
};

/// Coordinates are rounded to f32, unless an f64 image is interpolated linearly or cubically.
DType coordinate_precision(Node& node) {
  const bool blends = node.has("mode") && node.text("mode") != "nearest";
  return blends && node[0].dtype() == DType::f64 ? DType::f64 : DType::f32;
}

/// Returns `floor(from * scale)` as a formula, if the scale is a fraction for which rounding the product to
/// f32 makes no difference at an image's sizes. Dims with formulas can be proved equal, and planned for.
std::optional<Dim> scaled_by_fraction(const Dim& from, double scale) {
  for (int shift = 0; shift < 32; ++shift) {
    const double numerator = std::ldexp(scale, shift);
    if (numerator == 1 || (numerator == std::floor(numerator) && shift <= 7))
      return from * static_cast<std::int64_t>(numerator) / (std::int64_t{1} << shift);
  }
  // 0.9f is a little less than 9/10. A product that falls short of a whole number by less than one part in
  // 2^25 always rounds up to it, and any other is at least 1/100 away from one.
  for (std::int64_t denominator = 3; denominator <= 100 && !from.is_constant(); ++denominator) {
    const double product = scale * static_cast<double>(denominator);
    const double numerator = std::round(product);
    if (product >= numerator * (1 - 0x1p-25) && product <= numerator * (1 + 0x1p-24))
      return from * static_cast<std::int64_t>(numerator) / denominator;
  }
  return std::nullopt;
}

Stretch stretch_by(Node& node, std::int64_t axis, Term factor) {
  const Dim& from = node[0].dim(axis);
  const Term scale = ops::cast(factor, DType::f64);
  const auto known = known_real(scale);
  if (known && !(*known > 0 && *known <= dim_range.high))
    fail("the scale {} is not a positive number of a dim's size", *known);
  Stretch stretch{axis, from, 0, scale, coordinate_precision(node), known == 1};
  if (const auto formula = known ? scaled_by_fraction(from, *known) : std::nullopt) {
    stretch.to = *formula;
    return stretch;
  }
  const Term product = stretch.real(from) * scale;
  // A whole product needs no rounding, which would change it beyond 2^24.
  const Term length = ops::select(ops::equal(ops::floor(product), product), product,
                                  ops::floor(rounded_to(product, DType::f32)));
  const Term is_valid = ops::less(ops::scalar_like(scale, 0), scale);
  // A length past the limit is clamped to one more than the limit, and a bad scale gives -1. `read_dim`
  // rejects both.
  const Term to = nearest_position(length, dim_range.high + 2);
  stretch.to = read_dim(node.symbols(), ops::select(is_valid, to, ops::scalar_like(to, -1)));
  return stretch;
}

Stretch stretch_to(Node& node, std::int64_t axis, Term size) {
  const Dim& from = node[0].dim(axis);
  const Dim to = read_dim(node.symbols(), size);
  const DType precision = coordinate_precision(node);
  const auto real = [&](const Dim& dim) { return ops::scalar_of(node.builder(), dim, DType::f64); };
  return {axis, from, to, rounded_to(real(to) / real(from), precision), precision, to == from};
}

/// Keeps the aspect ratio: overwrites each stretch so that all have the least, or the greatest, of their
/// scales.
void share_scale(Node& node, std::vector<Stretch>& stretches, const ops::Function& min_or_max) {
  Term scale = stretches.front().scale;
  for (const Stretch& stretch : stretches) scale = min_or_max(scale, stretch.scale);
  for (Stretch& stretch : stretches) {
    const Term length = ops::floor(stretch.rounded(scale * stretch.real(stretch.from)) + 0.5);
    const Dim to = read_dim(node.symbols(), nearest_position(length, dim_range.high + 2));
    stretch = {stretch.axis, stretch.from, to, scale, stretch.precision};
  }
}

/// Maps the positions of the result's pixels to coordinates in the input.
using Transform = Term (*)(const Stretch& stretch, Term pixel);

Term asymmetric(const Stretch& stretch, Term pixel) { return stretch.rounded(pixel / stretch.scale); }

Term half_pixel(const Stretch& stretch, Term pixel) {
  return stretch.rounded(asymmetric(stretch, pixel + 0.5) - 0.5);
}

Term half_pixel_symmetric(const Stretch& stretch, Term pixel) {
  const Term from = stretch.real(stretch.from);
  const Term covered = stretch.rounded(stretch.real(stretch.to) / stretch.rounded(stretch.scale * from));
  const Term offset = stretch.rounded(from * 0.5 * stretch.rounded(1 - covered));
  return stretch.rounded(offset + (pixel + 0.5) / stretch.scale - 0.5);
}

/// Returns `several`, or `single` if the result has one pixel.
Term unless_single(const Stretch& stretch, Term several, Term single) {
  return ops::select(ops::less(stretch.real(1), stretch.real(stretch.to)), several, single);
}

Term pytorch_half_pixel(const Stretch& stretch, Term pixel) {
  return unless_single(stretch, half_pixel(stretch, pixel), pixel);
}

/// An axis whose scale turns out to be 1, such as the batch, stays as it is.
Term half_pixel_for_nearest(const Stretch& stretch, Term pixel) {
  return ops::select(ops::equal(stretch.scale, stretch.real(1)), pixel, asymmetric(stretch, pixel + 0.5));
}

Term align_corners(const Stretch& stretch, Term pixel) {
  return stretch.rounded(stretch.rounded(pixel * stretch.real(stretch.from - 1)) /
                         stretch.real(max(stretch.to - 1, 1)));
}

Term crop(const Stretch& stretch, Term pixel) {
  const Term last = stretch.real(stretch.from - 1);
  const Term share = stretch.rounded(stretch.crop_end - stretch.crop_start);
  const Term several =
      stretch.rounded(stretch.crop_start * last) + align_corners(stretch, stretch.rounded(pixel * share));
  const Term middle = stretch.rounded(stretch.crop_start + stretch.crop_end) * 0.5 * last;
  return stretch.rounded(unless_single(stretch, several, middle));
}

Transform read_transform(Node& node) {
  return read_choice<Transform>(node, "coordinate_transformation_mode",
                                {{"half_pixel", half_pixel},
                                 {"half_pixel_symmetric", half_pixel_symmetric},
                                 {"pytorch_half_pixel", pytorch_half_pixel},
                                 {"align_corners", align_corners},
                                 {"asymmetric", asymmetric},
                                 {"tf_half_pixel_for_nn", half_pixel_for_nearest},
                                 {"tf_crop_and_resize", crop}});
}

/// Rounds coordinates to the nearest pixels.
using Rounding = Term (*)(const Stretch& stretch, Term coordinate);

/// ONNX Runtime takes a coordinate within 1e-6 of the middle between two pixels for a tie.
constexpr double past_tie = 0.5 + 1e-6;

Rounding read_rounding(Node& node) {
  const std::vector<std::pair<std::string_view, Rounding>> roundings{
      {"round_prefer_floor",
       [](const Stretch&, Term coordinate) { return ops::ceil(coordinate - past_tie); }},
      {"round_prefer_ceil",
       [](const Stretch&, Term coordinate) { return ops::floor(coordinate + past_tie); }},
      {"floor", [](const Stretch&, Term coordinate) { return ops::floor(coordinate); }},
      {"ceil", [](const Stretch&, Term coordinate) { return ops::ceil(coordinate); }},
  };
  return read_choice(node, "nearest_mode", roundings);
}

/// Before opset 11 the rounding is unspecified, and engines round up where they shrink.
Term round_by_scale(const Stretch& stretch, Term coordinate) {
  return ops::select(ops::less(stretch.scale, stretch.real(1)), ops::ceil(coordinate),
                     ops::floor(coordinate));
}

struct Method {
  Interpolation interpolation;
  Transform transform;
  Rounding rounding;
};

Term resample(Node& node, const Method& method, std::vector<Stretch> stretches) {
  const bool crops = method.transform == crop;
  std::erase_if(stretches, [&](const Stretch& stretch) {
    return stretch.has_unit_scale &&
           (!crops || (known_real(stretch.crop_start) == 0 && known_real(stretch.crop_end) == 1));
  });

  const Term x = node[0];
  const bool is_nearest = method.interpolation.filter == Filter::nearest;
  std::vector<AxisSamples> axes;
  Term is_outside;
  for (const Stretch& stretch : stretches) {
    const Term coordinate = method.transform(stretch, counting(node.builder(), stretch.to, DType::f64));
    axes.push_back(
        {stretch.axis, is_nearest ? method.rounding(stretch, coordinate) : coordinate, stretch.scale});
    if (!crops) continue;
    const Term broadcast_coordinate = as_axis(coordinate, stretch.axis, x.rank());
    const Term is_out_of_bounds =
        ops::bit_or(ops::less(broadcast_coordinate, stretch.real(0)),
                    ops::less(stretch.real(stretch.from - 1), broadcast_coordinate));
    is_outside = is_outside ? ops::bit_or(is_outside, is_out_of_bounds) : is_out_of_bounds;
  }
  const Term y = interpolate(node.symbols(), x, method.interpolation, std::move(axes));
  const double fill = node.real("extrapolation_value", 0);
  if (!is_outside) return y;
  return ops::select(is_outside, as_pixel(ops::scalar_like(stretches.front().scale, fill), y.dtype()), y);
}

std::vector<Stretch> stretch_each(Node& node, const Integers& axes, const Terms& amounts,
                                  Stretch (*stretch)(Node&, std::int64_t, Term)) {
  if (amounts.size() != axes.size())
    fail("it has {} scales or sizes for {} axes", amounts.size(), axes.size());
  return mapped(count_from(0, std::ssize(axes)),
                [&](std::int64_t i) { return stretch(node, axes[i], amounts[i]); });
}

Term resize(Node& node) {
  const auto filter = read_choice<Filter>(
      node, "mode", {{"nearest", Filter::nearest}, {"linear", Filter::linear}, {"cubic", Filter::cubic}});
  const Method method{
      {filter, node.real("cubic_coeff_a", -0.75), node.flag("antialias"), node.flag("exclude_outside")},
      read_transform(node),
      read_rounding(node)};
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

/// Translates Upsample, and Resize of opset 10.
Term upsample(Node& node) {
  const auto constants = [&](const Reals& scales) {
    return ops::constant(node.builder(), Tensor::of_reals(DType::f32, {std::ssize(scales)}, scales));
  };
  const Term scales = node.opset() >= 9 ? node[1]
                      : node.opset() >= 7
                          ? constants(node.reals("scales"))
                          : constants({1, 1, node.real("height_scale"), node.real("width_scale")});
  const bool is_nearest = node.choice("mode", {"nearest", "linear", "bilinear"}) == "nearest";
  const Method method{{is_nearest ? Filter::nearest : Filter::linear}, asymmetric, round_by_scale};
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
