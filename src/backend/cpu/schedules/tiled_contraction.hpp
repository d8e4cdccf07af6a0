// A matmul or a convolution as register tiles (implicit GEMM: no im2col buffer is made). A tile is a few rows
// of the result by one panel of the packed operand. Each step loads the panel's vectors, and multiplies them
// by one element from each row of the other operand, which the contraction's own index formula locates.
//
// For example, in a 3×3 convolution of 8 channels a row is an output pixel, and the depth is 72. If the input
// is dense, that is three runs of 24 adjacent elements, one for each line under the window.
#pragma once

#include "backend/cpu/product.hpp"
#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/loops/elements.hpp"

namespace ingot::cpu {

class TiledContraction {
 public:
  /// The columns of one panel, in the rows whose indices start with `outer`. Rows are numbered along the rest
  /// of the axes.
  struct Panel {
    Index outer;
    Dim group;
    Dim number;
    /// The f32 copy of the current depth slice, if `widen` has made one.
    std::optional<Val> widened{};
  };
  /// A part of the depth. The depth is a sequence of *runs*, within which steps are evenly spaced in memory.
  struct DepthSlice {
    LoopRange runs;
    LoopRange steps;
  };

  TiledContraction(loops::Elements& elements, const graph::Node& node, const Target& target);

  const Product& product() const { return product_; }
  std::int64_t width() const { return width_; }
  Dim panels() const { return ceil_divide(product_.columns, width_); }
  int tallest_tile() const { return product_.tallest_tile(target_, width_); }
  DepthSlice whole_depth() const { return {{0, ingot::product(runs_)}, {0, run_steps_}}; }
  /// How many weights a panel has for each step.
  std::int64_t step_size() const { return width_ * product_.step.depth; }
  /// Returns the offset in the packed operand of a depth slice of a panel.
  Dim start_of(const Panel& panel, const DepthSlice& slice) const;

  /// Allocates the scratch memory in which `widen` can put slices of so many steps.
  Val memory_to_widen(const Dim& steps) const;
  /// Copies a depth slice of a panel of narrow floats or quantized blocks to `memory` in f32, and returns a
  /// panel that reads that.
  Panel widen(Panel panel, const DepthSlice& slice, Val memory) const;

  /// Returns a zeroed register tile that is `panels` panels wide.
  RegisterTile tile(int height, std::int64_t panels = 1) const;
  void add(const RegisterTile& tile, const std::vector<Panel>& panels, const Dim& first_row,
           const DepthSlice& slice, const std::optional<Prefetch>& prefetch = {}) const;

  /// Runs the epilogue on sums that are in memory, in one loop, which keeps a long epilogue's code small.
  void finish(const Panel& panel, const LoopRange& rows, Val sums, Sink sink) const;
  /// Computes a tile over the whole depth, and passes its elements to `sink`. `strip` is memory for its sums.
  void compute(const Panel& panel, const RowTiles& tiles, const Dim& number, Val strip, Sink sink,
               const std::optional<Prefetch>& prefetch = {}) const;

 private:
  /// The cost of the nodes that follow the contraction, up to the result or the next stage of a chain.
  enum class Epilogue : std::uint8_t { brief, lengthy, costly };
  static Epilogue epilogue_of(const graph::Node& anchor);

  Dim first_step(const DepthSlice& slice) const { return slice.runs.first * run_steps_ + slice.steps.first; }
  Index index_of(const Panel& panel, const Dim& row, const Dim& column) const;
  ops::Summand summand(const Index& index, const Index& point) const;
  void split_depth();
  Val factor(const Index& index, const Index& outer_point, const Dim& position) const;
  Dim start_of_blocks(const Dim& column, const Dim& depth) const;
  Val decode(const Panel& panel, const DepthSlice& slice, Val memory) const;
  bool finishes_in_registers() const;

  loops::Elements& elements_;
  kernel::Builder& code_;
  const graph::Node& node_;
  const Target& target_;
  ops::Types types_;
  Product product_;
  const graph::Value* packed_;
  std::int64_t width_;
  int lanes_;
  Epilogue epilogue_;
  /// The depth's axes, outside and inside the inner loop.
  Shape runs_;
  Shape run_;
  Dim run_steps_;
  Dim run_stride_;
};

}  // namespace ingot::cpu
