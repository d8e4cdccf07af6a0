// Winograd's convolution, F(m, r), by the Toom-Cook method. Along each axis, a tile of m outputs of a filter
// of r taps takes m + r - 1 products in place of m × r. For example, F(4×4, 3×3) takes 36 products in place
// of 144. Inputs and weights are treated as polynomials, which are evaluated at that many points, multiplied
// there, and interpolated. A *plane* is one such point over all axes, and the sum over input channels in one
// plane is a matrix product.
#pragma once

#include "ir/ops/contraction/windows.hpp"

namespace ingot::ops {

/// The numbers of points that an axis may have. An axis with one point is not transformed. Eight points would
/// double the rounding error of six, which shows in a sensitive model.
inline constexpr std::array<std::int64_t, 3> winograd_point_counts{1, 4, 6};

/// A convolution of stride 1, in patches of `tile` outputs, which are as far apart as the taps are. It lowers
/// to the `direct` convolution. After the input, its operands are:
///
///     weights        the taps, [channels / groups, window..., outputs]; or if they are `transformed`, their
///                    planes, [points..., channels / groups, outputs]
///     sensitivities  [2, channels], how much each channel counts in the test that keeps errors local
///     taps           only if the weights are `transformed`
///
/// If the `direct` convolution widens, the taps are narrow floats, and the other operands are f32.
struct WinogradConv final : Define<WinogradConv, Composite> {
  static constexpr auto mnemonic = "winograd_conv";
  Conv direct;
  Integers tile;
  bool transformed;

  explicit WinogradConv(Conv direct = Conv(), Integers tile = {}, bool transformed = false)
      : direct(std::move(direct)), tile(std::move(tile)), transformed(transformed) {}
  std::vector<Attribute> attributes() override {
    return joined(direct.attributes(), {{"tile", &tile}, {"transformed", &transformed}});
  }
  std::size_t taps_operand() const { return transformed ? 3 : 1; }
  /// Returns the number of patches, as [batch, spatial...], that cover a result of this shape.
  Shape patches(const Shape& result) const;
  Integers points(const Shape& weights) const;
  const Dim& channels(const Shape& weights) const { return weights[transformed ? tile.size() : 0]; }
  Types infer(Inference& operands) const override;
  Terms lower(const Terms& operands) const override;
};

/// Returns the number of points along each axis, for a filter whose window is the first axes of `taps`.
Integers points_for(const Shape& taps, const Integers& tile);

/// The matrix [planes, taps] that transforms weights.
Tensor winograd_matrix(const Integers& points, const Integers& tile, DType dtype);

/// The transforms of one tile. `Number` is a `double` at compile time and a `Val` in a kernel. Each value is
/// read as late and written as early as possible, which lowers a kernel's register pressure.
template <class Number>
struct WinogradTransform {
  using Read = FunctionRef<Number(const Integers& position)>;
  using Write = FunctionRef<void(const Integers& position, Number)>;

  Integers points;
  Integers tile;

  /// Transforms a patch of the input to the planes.
  void from_inputs(Read read, Write write) const;
  /// Transforms the taps of a filter to the planes.
  void from_taps(Read read, Write write) const;
  /// Transforms the planes' sums to the outputs.
  void to_outputs(Read read, Write write) const;
};

}  // namespace ingot::ops
