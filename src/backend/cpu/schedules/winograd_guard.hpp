// Keeps the rounding errors of Winograd's convolution local.
//
// The transforms mix all the inputs of a patch, so each output gets an error in proportion to the whole
// patch, even to inputs outside its own window. The guard compares *energies*, which are sums of squares over
// a group's channels, each times its *sensitivity*. A patch passes if it is all zeros, or if its energy is
// finite and below a fixed multiple of that of each window in it. Any other patch is summed directly: one
// with a NaN, a no-data pixel, or the edge of an empty region.
//
// For example, among pixels of about 1, a pixel of 1e6 gives its patch 1e11 times the energy of a window that
// does not contain it, so that patch is summed directly.
#pragma once

#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/loops/elements.hpp"
#include "ir/ops/contraction/winograd.hpp"

namespace ingot::cpu {

/// Returns [2, channels]: the weight of each input channel in the energy of a patch, and in that of a window.
///
/// An output *relies* on a channel by the sum of the squares of its weights for that channel, divided by its
/// largest such sum. In a patch, a channel counts as much as any output relies on it, so that no outlier is
/// overlooked. In a window it counts less if any output relies on it far less, because large values in such a
/// channel would otherwise excuse the errors of that output.
Tensor channel_sensitivities(const Tensor& weights, std::int64_t groups);

/// Whether channels count enough in windows for the guard to pass ordinary inputs. They do not in heavily
/// pruned weights, where nearly every channel is ignored by some output.
bool guard_passes_ordinary_inputs(const Tensor& sensitivities);

/// Emits the guard's test and its fallback. A patch is identified by its first output's index, without a
/// channel.
class WinogradGuard {
 public:
  /// Transforms one vector of a patch's channels, and reads each of their positions once.
  using Transform = FunctionRef<void(const Dim& channel, ops::WinogradTransform<Val>::Read read)>;

  WinogradGuard(loops::Elements& elements, const graph::Node& convolution, const Target& target);

  /// Returns the result's index for a position in a patch, and the conditions under which it is in bounds.
  ops::SourceElement output_at(const Index& patch, const Index& position) const;

  /// Feeds a group's inputs to `transform`, and returns whether the patch passes.
  Val transform_and_test(const Index& patch, const Dim& group, Transform transform);

  /// Convolves a patch directly with one panel of the weights. Returns memory that holds [outputs, panel
  /// width].
  Val sum_directly(const Index& patch, const Dim& group, const Dim& panel);

 private:
  /// The part of the input whose energy is summed, which is also a row of the sensitivities.
  enum class Region : std::uint8_t { patch, window };

  /// An input that lies in the windows of some neighbouring outputs, of which `output` is the first.
  struct Probe {
    Integers input;
    Integers output;
  };

  ops::SourceElement input_at(const Index& patch, const Index& position) const;
  Val read_padded(const ops::SourceElement& pixel, const Dim& channel) const;
  std::vector<Probe> choose_probes() const;
  void add_energy(Region region, const kernel::Variable& energy, const Dim& channel, Val squares) const;
  Val is_bounded(Val patch_energy, Val window_energy, const Index& patch, const Index& output) const;
  Val test_windows(const Index& patch, const Dim& group, Val patch_energy);
  Dim point_under(const Index& output, const Index& tap) const;
  kernel::Variable zeros() const;

  loops::Elements& elements_;
  kernel::Builder& code_;
  const Target& target_;
  const graph::Node& node_;
  const ops::WinogradConv& op_;
  const graph::Value* taps_;
  DType dtype_;
  int lanes_;
  std::int64_t width_;
  /// The extents of a patch's inputs, of its outputs and of a window.
  Shape points_;
  Shape tile_;
  Shape window_;
  /// The number of channels in a group.
  Dim channels_;
};

}  // namespace ingot::cpu
