// The guard's test has two stages. The first costs one multiply-add per input. It picks a few pixels as
// *probes*, such that every window contains one, and uses a probe's energy as a lower bound on its window's.
// In F(4×4, 3×3) the probes are the four central pixels. Only if that test fails does the second stage sum
// each window exactly.
#include "backend/cpu/schedules/winograd_guard.hpp"

#include <limits>
#include <numeric>
#include <utility>

namespace ingot::cpu {
namespace {

/// A patch of uniform inputs has 4 times a window's energy, so this ratio lets an output's error grow
/// 16-fold.
constexpr double greatest_energy_ratio = 1024;

/// In trained networks, the greatest reliance on a channel is rarely more than this times the least.
constexpr double ordinary_spread = 4096;

ops::SourceElement pixel_at(const ops::Window& window, const Index& corner, const Index& position,
                            const Shape& image) {
  ops::SourceElement pixel{0, corner};
  for (std::size_t axis = 0; axis < position.size(); ++axis) {
    const Dim& at = pixel.index[axis + 1] += position[axis] * window.dilations[axis];
    pixel.conditions = joined(pixel.conditions, {at, image[axis + 1] - 1 - at});
  }
  return pixel;
}

Val total_of(const kernel::Variable& lanes) { return fold_lanes(lanes.get(), std::plus()); }

}  // namespace

Tensor channel_sensitivities(const Tensor& weights, std::int64_t groups) {
  const std::int64_t channels = weights.shape().end()[-2];
  const std::int64_t outputs = weights.shape().back();
  const std::vector<double> values = weights.reals();
  std::vector<double> squares(channels * outputs);
  for (std::size_t first = 0; first < values.size(); first += squares.size()) {
    for (std::size_t i = 0; i < squares.size(); ++i) squares[i] += values[first + i] * values[first + i];
  }
  // For each channel, this lists how much each output of its group relies on it.
  std::vector<std::vector<double>> reliance(groups * channels);
  for (std::int64_t output = 0; output < outputs; ++output) {
    const auto own = mapped(count_from(0, channels),
                            [&](std::int64_t channel) { return squares[(channel * outputs) + output]; });
    const double greatest = std::ranges::max(own);
    if (greatest == 0) continue;
    const auto group = reliance.begin() + (output / (outputs / groups) * channels);
    for (std::int64_t channel = 0; channel < channels; ++channel)
      group[channel].push_back(own[channel] / greatest);
  }

  std::vector<double> in_patch;
  std::vector<double> in_window;
  for (std::vector<double>& shares : reliance) {
    if (shares.empty()) shares = {0};
    const auto [least, greatest] = std::ranges::minmax(shares);
    in_patch.push_back(greatest);
    in_window.push_back(std::min(greatest, ordinary_spread * least));
  }
  return Tensor::of_reals(weights.dtype(), {2, groups * channels}, joined(in_patch, in_window));
}

bool guard_passes_ordinary_inputs(const Tensor& sensitivities) {
  constexpr double least_share_in_windows = 1.0 / 8;
  const std::vector<double> rows = sensitivities.reals();
  const auto middle = rows.begin() + (std::ssize(rows) / 2);
  return std::reduce(middle, rows.end()) >= least_share_in_windows * std::reduce(rows.begin(), middle);
}

WinogradGuard::WinogradGuard(loops::Elements& elements, const graph::Node& convolution, const Target& target)
    : elements_(elements),
      code_(elements.code()),
      target_(target),
      node_(convolution),
      op_(*convolution.as<ops::WinogradConv>()),
      taps_(convolution.operand(op_.taps_operand())->producer()->operand(0)),
      dtype_(convolution.result()->dtype()),
      lanes_(target.lanes(dtype_)),
      width_(taps_->shape().back().value()),
      points_(to_shape(op_.points(convolution.operand(1)->shape()))),
      tile_(to_shape(op_.tile)),
      window_(part(taps_->shape(), 2, tile_.size() + 2)),
      channels_(taps_->shape()[1]) {}

ops::SourceElement WinogradGuard::input_at(const Index& patch, const Index& position) const {
  Index corner = patch;
  for (std::size_t axis = 0; axis < tile_.size(); ++axis) corner[axis + 1] += -op_.direct.window.before[axis];
  return pixel_at(op_.direct.window, corner, position, node_.operand(0)->shape());
}

ops::SourceElement WinogradGuard::output_at(const Index& patch, const Index& position) const {
  return pixel_at(op_.direct.window, patch, position, node_.result()->shape());
}

Val WinogradGuard::read_padded(const ops::SourceElement& pixel, const Dim& channel) const {
  const kernel::Variable element = code_.variable(code_.across_lanes(code_.real(dtype_, 0)));
  code_.when(code_.all_nonnegative(pixel.conditions),
             [&] { element.set(elements_.at(node_.operand(0), joined(pixel.index, {channel}))); });
  return element.get();
}

/// Picks the probes. Along each axis, as many consecutive outputs as there are taps share an input. Among
/// shared inputs, the one nearest the patch's centre is chosen, since it is least often in the padding.
std::vector<WinogradGuard::Probe> WinogradGuard::choose_probes() const {
  std::vector<Probe> probes(1);
  for (std::size_t axis = 0; axis < tile_.size(); ++axis) {
    const std::int64_t taps = window_[axis].value();
    for (const Probe& probe : std::exchange(probes, {})) {
      for (std::int64_t first = 0; first < op_.tile[axis]; first += taps) {
        const std::int64_t last = std::min(first + taps, op_.tile[axis]) - 1;
        const std::int64_t input = std::clamp(points_[axis].value() / 2, last, first + taps - 1);
        probes.push_back({joined(probe.input, {input}), joined(probe.output, {first})});
      }
    }
  }
  return probes;
}

kernel::Variable WinogradGuard::zeros() const { return code_.variable(0, {dtype_, lanes_}); }

Dim WinogradGuard::point_under(const Index& output, const Index& tap) const {
  return flatten(output, points_) + flatten(tap, points_);
}

/// Tests one output's window. An output past the end of the image is never stored, so it always passes. The
/// comparison is strict, because an energy of 0 may be the underflow of inputs that differ greatly.
Val WinogradGuard::is_bounded(Val patch_energy, Val window_energy, const Index& patch,
                              const Index& output) const {
  return (patch_energy < window_energy * greatest_energy_ratio) |
         ~code_.all_nonnegative(output_at(patch, output).conditions);
}

void WinogradGuard::add_energy(Region region, const kernel::Variable& energy, const Dim& channel,
                               Val squares) const {
  const Val sensitivity = elements_.at(node_.operand(2), {static_cast<std::int64_t>(region), channel});
  const Val before = energy.get();
  energy.set(code_.in_active_lanes(multiply_add(squares, sensitivity, before), before));
}

Val WinogradGuard::transform_and_test(const Index& patch, const Dim& group, Transform transform) {
  const std::vector<Probe> probes = choose_probes();
  const auto energies = mapped(probes, [&](const Probe&) { return zeros(); });
  const kernel::Variable all = zeros();
  const auto transform_all = [&](bool is_padded) {
    const auto read = [&](const Index& position, const Dim& channel) {
      const ops::SourceElement pixel = input_at(patch, position);
      return is_padded ? read_padded(pixel, channel)
                       : elements_.at(node_.operand(0), joined(pixel.index, {channel}));
    };
    // The energies have a loop of their own, since the transform leaves no register for them.
    code_.vector_loop(channels_, lanes_, [&](const Dim& own) {
      const Dim channel = group * channels_ + own;
      // Four accumulators hide the multiply-add's latency.
      std::array<Val, 4> squares{0, 0, 0, 0};
      for (const std::int64_t point : count_from(0, product(points_).value())) {
        const Val inputs = read(unflatten(point, points_), channel);
        Val& sum = squares[point % squares.size()];
        sum = multiply_add(inputs, inputs, sum);
        const auto probe = std::ranges::find(probes, *to_integers(unflatten(point, points_)), &Probe::input);
        if (probe != probes.end())
          add_energy(Region::window, energies[probe - probes.begin()], channel, inputs * inputs);
      }
      add_energy(Region::patch, all, channel, (squares[0] + squares[1]) + (squares[2] + squares[3]));
    });
    code_.vector_loop(channels_, lanes_, [&](const Dim& own) {
      const Dim channel = group * channels_ + own;
      transform(channel, [&](const Integers& position) { return read(to_shape(position), channel); });
    });
  };
  const Index last = mapped(points_, [](const Dim& points) { return points - 1; });
  const Val is_inside = code_.all_nonnegative(
      joined(input_at(patch, Index(last.size())).conditions, input_at(patch, last).conditions));
  code_.branch(is_inside, [&] { transform_all(false); }, [&] { transform_all(true); });

  const Val patch_energy = total_of(all);
  const kernel::Variable passes = code_.variable(code_.integer(DType::boolean, 1));
  for (std::size_t i = 0; i < probes.size(); ++i)
    passes.set(passes.get() &
               is_bounded(patch_energy, total_of(energies[i]), patch, to_shape(probes[i].output)));
  code_.when(~passes.get(), [&] { passes.set(test_windows(patch, group, patch_energy)); });
  return passes.get() & (patch_energy < std::numeric_limits<double>::infinity());
}

Val WinogradGuard::test_windows(const Index& patch, const Dim& group, Val patch_energy) {
  const Val pixel_energies = elements_.scratch(dtype_, product(points_));
  const kernel::Variable magnitudes = zeros();
  code_.nest(points_, [&](const Index& position) {
    const kernel::Variable energy = zeros();
    code_.vector_loop(channels_, lanes_, [&](const Dim& channel) {
      const Val inputs = read_padded(input_at(patch, position), group * channels_ + channel);
      add_energy(Region::window, energy, group * channels_ + channel, inputs * inputs);
      const Val before = magnitudes.get();
      magnitudes.set(code_.in_active_lanes(before + abs(inputs), before));
    });
    code_.store(pixel_energies, flatten(position, points_), total_of(energy));
  });

  const kernel::Variable passes = code_.variable(code_.integer(DType::boolean, 1));
  code_.nest(tile_, [&](const Index& output) {
    const kernel::Variable energy = code_.variable(code_.real(dtype_, 0));
    code_.nest(window_, [&](const Index& tap) {
      energy.set(energy.get() + code_.load(pixel_energies, point_under(output, tap)));
    });
    passes.set(passes.get() & is_bounded(patch_energy, energy.get(), patch, output));
  });
  // The transforms of a patch of zeros are exact.
  return passes.get() | (total_of(magnitudes) <= 0);
}

Val WinogradGuard::sum_directly(const Index& patch, const Dim& group, const Dim& panel) {
  // A copy of the patch, with its padding, leaves the tile's loop without conditions.
  const Val inputs = elements_.scratch(dtype_, product(points_) * channels_);
  code_.nest(points_, [&](const Index& position) {
    code_.vector_loop(channels_, lanes_, [&](const Dim& channel) {
      code_.store(inputs, flatten(position, points_) * channels_ + channel,
                  read_padded(input_at(patch, position), group * channels_ + channel));
    });
  });

  // A height that divides the outputs needs the code of only one tile.
  const TileStep step(target_, dtype_);
  const std::int64_t outputs = product(tile_).value();
  int height = tallest_tile(target_, width_ / lanes_, step);
  while (outputs % height != 0) --height;

  const Val sums = elements_.scratch(dtype_, outputs * width_);
  code_.loop(outputs / height, [&](const Dim& number) {
    const RegisterTile tile(code_, target_, step, height, width_);
    code_.nest(window_, [&](const Index& tap) {
      tile.add(
          channels_,
          [&](int row, const Dim& channel) {
            return code_.load(
                inputs, point_under(unflatten(number * height + row, tile_), tap) * channels_ + channel);
          },
          [&](const Dim& channel, const Dim& column) {
            return code_.load(elements_.pointer(taps_),
                              elements_.offset(taps_, joined(joined({panel, channel}, tap), {column})));
          });
    });
    tile.store(code_.address(sums, number * height * width_), width_);
  });
  return sums;
}

}  // namespace ingot::cpu
