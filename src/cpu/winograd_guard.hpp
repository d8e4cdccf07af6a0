// Keeps the rounding errors of Winograd's convolution local.
//
// The transforms mix all the inputs of a patch, so each output gets an error in proportion to the whole
// patch, even to inputs outside its own window. The guard compares *energies*, which are sums of squares over
// a group's channels. A patch passes if its energy is finite and at most a fixed multiple of that of each
// window in it. Any other patch is summed directly: one with a NaN, a no-data pixel, or the edge of an empty
// region.
#pragma once

#include "cpu/register_tile.hpp"
#include "loops/elements.hpp"
#include "ops/winograd.hpp"

namespace ingot::cpu {

/// A patch is given as the index of its first output, without a channel.
class WinogradGuard {
 public:
  /// Takes a vector of channels of the input at a position in the patch.
  using Observer = FunctionRef<void(const Integers& position, Val inputs)>;

  WinogradGuard(loops::Elements& elements, const graph::Node& convolution, const Target& target);

  /// The element of the input, or of the result, at a position in a patch, and the conditions that it exists.
  ops::Source input_at(const Index& patch, const Index& position) const;
  ops::Source output_at(const Index& patch, const Index& position) const;
  /// One channel of such an input, or 0 in the padding.
  Val read_padded(const ops::Source& pixel, const Dim& channel) const;

  /// Whether a patch passes. `transform` must show its observer each of the group's inputs once.
  Val test(const Index& patch, const Dim& group, FunctionRef<void(Observer)> transform);

  /// Sums a patch directly, for one panel of the weights. Gives memory that holds [outputs, panel's width].
  Val sum_directly(const Index& patch, const Dim& group, const Dim& panel);

 private:
  /// An input that lies in the windows of some neighbouring outputs, of which `output` is the first.
  struct Probe {
    Integers input;
    Integers output;
  };

  std::vector<Probe> choose_probes() const;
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
