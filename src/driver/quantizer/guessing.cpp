// Data-free estimation of outlier channels. Two signs show which channels of an input are large. First,
// training leaves such channels small weights. Second, a norm's result has unit variance, so a channel with a
// large gain or bias is large; a small gain says nothing, since it often holds down an outlier. Large
// channels count for more in the search for scales, and their weights are scaled up, as far as that costs the
// other channels little.
#include <cmath>

#include "driver/quantizer/smoothing.hpp"
#include "ir/ops/composites.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::quantization {
namespace {

using namespace ops;

float median(ByChannel numbers) {
  const auto middle = numbers.begin() + (std::ssize(numbers) / 2);
  std::ranges::nth_element(numbers, middle);
  return std::max(*middle, least_scale);
}

/// If `x` is `function(y, constant row)`, in either order, sets `x` to `y` and returns the row. Otherwise
/// returns an empty row.
ByChannel peel_row(Term& x, const Function& function) {
  for (const std::size_t side : {0, 1}) {
    if (!function.made(x) || !passes::is_constant_row(x.operand(side)) ||
        x.operand(side).type().elements() != x.dim(-1))
      continue;
    const std::vector<double> row = constant_value(x.operand(side))->reals();
    x = x.operand(1 - side);
    return {row.begin(), row.end()};
  }
  return {};
}

/// Returns each channel's size relative to the median, from 1 to 16, if `x` is the result of a norm.
/// Otherwise all sizes are 1.
ByChannel sizes_after_norm(Term x, std::int64_t channels) {
  constexpr float largest = 16;
  while (x.made_by<Reshape>() != nullptr && x.operand(0).rank() > 0 && x.operand(0).dim(-1) == channels)
    x = x.operand(0);
  const ByChannel biases = peel_row(x, add);
  ByChannel sizes = peel_row(x, multiply);
  const bool is_norm = x.made_by<LayerNorm>() != nullptr || x.made_by<RmsNorm>() != nullptr;
  if (!is_norm || std::ssize(sizes) != channels) sizes.assign(channels, 1);
  for (std::size_t k = 0; k < sizes.size(); ++k)
    sizes[k] = std::hypot(sizes[k], is_norm && !biases.empty() ? biases.at(k) : 0);
  return mapped(sizes, [usual = median(sizes)](float size) {
    return std::fmin(std::fmax(size / usual, 1.0F), largest);
  });
}

}  // namespace

InputChannels guess_input(Term x, std::span<const Weights> readers) {
  constexpr float most_for_gain = 2;
  constexpr float most_for_weights = 256;
  constexpr float least_worthwhile = 2;
  const auto [magnitudes, squares] = measure_channels(readers);
  const ByChannel sizes = sizes_after_norm(x, std::ssize(squares));
  const float usual_magnitude = median(magnitudes);
  const float usual_square = median(squares);

  InputChannels input;
  for (std::size_t k = 0; k < sizes.size(); ++k) {
    const float room = magnitudes[k] > 0 ? std::min(usual_magnitude / magnitudes[k], most_for_weights) : 1;
    input.factors.push_back(std::max(room, std::min(sizes[k], most_for_gain)));
    const float smallness =
        std::min(usual_square / std::max(squares[k], least_scale), most_for_weights * most_for_weights);
    input.importances.push_back(std::pow(sizes[k], 4.0F) * smallness);
  }
  if (std::ranges::max(input.factors) < least_worthwhile) input.factors.clear();
  return input;
}

}  // namespace ingot::quantization
