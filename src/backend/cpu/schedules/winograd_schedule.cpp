// Winograd convolution F(m, r), after Lavin and Gray: Y = Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A. A *patch* is one input
// tile d, and a *plane* is one point of the transformed tile, so F(4×4, 3×3) has 36 planes. Summing over
// channels is one matrix product per plane. Patches are taken in blocks, so that the planes stay in cache.
//
//   in parallel, for each block of patches and share of the panels
//     transform each patch of the input into its row of every plane, and let the guard test it
//     for each run of panels
//       transform their weights, unless the module stores them transformed
//       for each plane, panel and register tile: multiply the plane's rows by its weights
//       transform each patch's sums into its outputs, or convolve it directly if it failed the test
//       run the epilogue on the outputs
//
// Threads that share a block each transform it, so panels are split only if there are too few blocks.
//
// For example, F(4×4, 3×3) covers a 56×56 result with 196 patches, each of which reads 6×6 inputs.
#include <numeric>

#include "backend/cpu/blocking.hpp"
#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/cpu/schedules/schedules.hpp"
#include "backend/cpu/schedules/winograd_guard.hpp"
#include "ir/instr/ir.hpp"

namespace ingot::cpu {
namespace {

class WinogradSchedule {
 public:
  WinogradSchedule(const loops::Group& group, const Target& target)
      : elements_(group, {instr::workers()}),
        code_(elements_.code()),
        target_(target),
        node_(*group.anchors().front()),
        op_(*node_.as<ops::WinogradConv>()),
        packed_(node_.operand(1)->producer()->operand(0)),
        axes_(op_.tile.size()),
        transform_{op_.points(node_.operand(1)->shape()), op_.tile},
        planes_(product(to_shape(transform_.points))),
        dtype_(node_.result()->dtype()),
        lanes_(target.lanes(dtype_)),
        width_(packed_->shape().back().value()),
        channels_(op_.channels(node_.operand(1)->shape())),
        columns_(node_.operand(1)->shape().back() / op_.direct.groups),
        grid_(op_.patches(node_.result()->shape())),
        tiles_(product(grid_), tallest_tile(target, width_ / lanes_, TileStep(target, dtype_))),
        blocking_(choose_winograd_blocking(target, node_, width_)),
        blocks_(tiles_.count(), blocking_.tiles),
        inputs_(planes_of(blocks_.length() * tiles_.tallest(), channels_ * op_.direct.groups)),
        sums_(planes_of(blocks_.length() * tiles_.tallest(), blocking_.panels * width_)),
        passed_(elements_.scratch(DType::boolean, blocks_.length() * tiles_.tallest() * op_.direct.groups)),
        guard_(elements_, node_, target) {}

  loops::Kernel build() && {
    const Dim& panels = packed_->shape().front();
    const Dim shares = count_shares(blocks_.pieces(), panels);
    code_.parallel({blocks_.pieces(), shares}, [&](const Index& task) {
      const LoopRange tiles = blocks_[task[0]];
      const LoopRange rows = tiles_.rows_of(tiles);
      for_each_patch(rows, [&](const Dim& row, const Index& patch) { transform_input(row, patch); });
      const LoopRange share = share_of(code_, panels, shares, task[1]);
      code_.loop(ceil_divide(share.count, blocking_.panels), [&](const Dim& number) {
        const Dim first = as_symbol(code_, share.first + number * blocking_.panels, panels - 1);
        const LoopRange run{first, min(share.end() - first, blocking_.panels)};
        op_.transformed ? multiply_by_planes(tiles, run) : multiply_by_taps(tiles, run);
        for_each_patch(rows, [&](const Dim& row, const Index& patch) { transform_output(row, patch, run); });
      });
    });
    return std::move(elements_).finish();
  }

 private:
  /// A matrix for each plane.
  struct Planes {
    Val memory;
    Dim row_stride;
    Dim plane_stride;

    Dim offset(const Dim& plane, const Dim& row) const { return plane * plane_stride + row * row_stride; }
  };

  Planes planes_of(const Dim& rows, const Dim& columns) {
    // Planes are an odd number of cache lines apart, or they would all map to the same cache set.
    const std::int64_t line = cache_line_bytes / size_of(dtype_);
    const Dim row = round_up(columns, lanes_);
    const Dim plane = round_up(rows * row, 2 * line) + line;
    return {elements_.scratch(dtype_, planes_ * plane), row, plane};
  }

  Dim plane_number(const Integers& plane) const {
    return flatten(to_shape(plane), to_shape(transform_.points));
  }

  void store(const Planes& planes, const Integers& plane, const Dim& row, const Dim& column, Val value) {
    code_.store(planes.memory, planes.offset(plane_number(plane), row) + column, value);
  }

  /// Calls `body` with each patch's row in the planes, and the index of its first output.
  void for_each_patch(const LoopRange& rows, FunctionRef<void(const Dim& row, const Index& patch)> body) {
    code_.loop(rows.count, [&](const Dim& row) {
      Index patch = unflatten(as_symbol(code_, rows.first + row, product(grid_) - 1), grid_);
      patch[0] = as_symbol(code_, patch[0], grid_[0] - 1);
      for (std::size_t axis = 0; axis < axes_; ++axis) {
        // Dilated patches interleave.
        const std::int64_t dilation = op_.direct.window.dilations[axis];
        const Dim block = as_symbol(code_, patch[axis + 1] / dilation, grid_[axis + 1] / dilation - 1);
        patch[axis + 1] =
            block * op_.tile[axis] * dilation + as_symbol(code_, patch[axis + 1] % dilation, dilation - 1);
      }
      body(row, patch);
    });
  }

  void transform_input(const Dim& row, const Index& patch) {
    code_.loop(op_.direct.groups, [&](const Dim& group) {
      const Val passes = guard_.transform_and_test(patch, group, [&](const Dim& channel, auto read) {
        transform_.from_inputs(
            read, [&](const Integers& plane, Val value) { store(inputs_, plane, row, channel, value); });
      });
      code_.store(passed_, row * op_.direct.groups + group, passes);
    });
  }

  Dim group_of(const Dim& panel) {
    return as_symbol(code_, panel / ceil_divide(columns_, width_), op_.direct.groups - 1);
  }

  /// The weights of one plane and panel, for some of the channels.
  struct WeightSlice {
    Dim plane;
    LoopRange run;
    Dim panel;  ///< in the run
    LoopRange channels;
    Val weights;
  };

  /// Adds the products with one slice of weights to a block's sums. `ahead` returns what each tile
  /// prefetches.
  void multiply(const LoopRange& tiles, const WeightSlice& slice,
                FunctionRef<Prefetch(const Dim& tile)> ahead) {
    const Dim first_channel = group_of(slice.run.first + slice.panel) * channels_ + slice.channels.first;
    code_.loop(tiles.count, [&](const Dim& number) {
      tiles_.dispatch(code_, tiles.first + number, [&](const Dim& first_row, int height) {
        const Dim row = as_symbol(code_, first_row - tiles_.rows_of(tiles).first, dim_range.high);
        const Val inputs = code_.address(inputs_.memory, inputs_.offset(slice.plane, row) + first_channel);
        const Val sums = code_.address(sums_.memory, sums_.offset(slice.plane, row) + slice.panel * width_);
        const RegisterTile tile(code_, target_, TileStep(target_, dtype_), height, width_);
        code_.when(code_.all_nonnegative({slice.channels.first - 1}),
                   [&] { tile.load(sums, sums_.row_stride); });
        tile.add(
            slice.channels.count,
            [&](int i, const Dim& step) { return code_.load(inputs, i * inputs_.row_stride + step); },
            [&](const Dim& step, const Dim& column) {
              return code_.load(slice.weights, step * width_ + column);
            },
            [&](const Dim& step) {
              if (blocking_.prefetches) ahead(number).at_step(code_, elements_.pointer(packed_), step);
            });
        tile.store(sums, sums_.row_stride);
      });
    });
  }

  /// Multiplies by weights that were transformed at compile time.
  void multiply_by_planes(const LoopRange& tiles, const LoopRange& run) {
    const auto start_of = [&](const Dim& panel, const Dim& plane) {
      return (panel * planes_ + plane) * channels_ * width_;
    };
    code_.nest({planes_, run.count}, [&](const Index& at) {
      const Val weights = code_.address(elements_.pointer(packed_), start_of(run.first + at[1], at[0]));
      const auto [panel, plane] = next_slice(code_, run, run.first + at[1], planes_, at[0]);
      multiply(tiles, {at[0], run, at[1], {0, channels_}, weights}, [&](const Dim& tile) {
        return Prefetch(code_, start_of(panel, plane), channels_, width_, tiles.count, tile);
      });
    });
  }

  /// Transforms the weights and multiplies by them, a few channels at a time, so that they too stay in cache.
  void multiply_by_taps(const LoopRange& tiles, const LoopRange& run) {
    const Shape window = part(packed_->shape(), 2, axes_ + 2);
    const std::int64_t channel_size = product(window).value() * width_;
    const LoopSplit depths(channels_, blocking_.depth);
    const auto start_of = [&](const Dim& panel, const Dim& depth) {
      return (panel * channels_ + depths[depth].first) * channel_size;
    };
    const Planes weights = planes_of(depths.length(), width_);

    code_.nest({depths.pieces(), run.count}, [&](const Index& at) {
      const LoopRange channels = depths[at[0]];
      const Val taps = code_.address(elements_.pointer(packed_), start_of(run.first + at[1], at[0]));
      code_.loop(channels.count, [&](const Dim& channel) {
        code_.vector_loop(width_, lanes_, [&](const Dim& column) {
          transform_.from_taps(
              [&](const Integers& tap) {
                return code_.load(taps,
                                  channel * channel_size + flatten(to_shape(tap), window) * width_ + column);
              },
              [&](const Integers& plane, Val weight) { store(weights, plane, channel, column, weight); });
        });
      });
      const auto [panel, depth] = next_slice(code_, run, run.first + at[1], depths.pieces(), at[0]);
      code_.loop(planes_, [&](const Dim& plane) {
        multiply(tiles,
                 {plane, run, at[1], channels, code_.address(weights.memory, weights.offset(plane, 0))},
                 [&](const Dim& tile) {
                   return Prefetch(code_, start_of(panel, depth), depths.length(), channel_size,
                                   planes_ * tiles.count, plane * tiles.count + tile);
                 });
      });
    });
  }

  void transform_output(const Dim& row, const Index& patch, const LoopRange& run) {
    const Dim panels = ceil_divide(columns_, width_);
    // Counting in the largest unit that divides the columns lets the builder prove when no vector is partial.
    const std::int64_t unit = std::gcd(columns_.value(), width_);
    code_.loop(run.count, [&](const Dim& panel) {
      const Dim first = as_symbol(code_, (run.first + panel) % panels, panels - 1) * width_;
      const Dim group = group_of(run.first + panel);
      const auto for_each_vector = [&](kernel::Builder::LoopBody body) {
        code_.vector_loop(min((columns_ - first) / unit, width_ / unit) * unit, lanes_, body);
      };
      const auto finish = [&](const Index& position, const Dim& column, Val value) {
        const ops::SourceElement pixel = guard_.output_at(patch, position);
        code_.when(code_.all_nonnegative(pixel.conditions), [&] {
          elements_.pin(node_.result(), value);
          elements_.store(joined(pixel.index, {group * columns_ + first + column}));
        });
      };
      const auto from_planes = [&](const Dim& column) {
        transform_.to_outputs(
            [&](const Integers& plane) {
              return code_.load(sums_.memory,
                                sums_.offset(plane_number(plane), row) + panel * width_ + column);
            },
            [&](const Integers& position, Val value) { finish(to_shape(position), column, value); });
      };
      const auto directly = [&] {
        const Val sums = guard_.sum_directly(patch, group, run.first + panel);
        const Shape tile = to_shape(op_.tile);
        code_.nest(tile, [&](const Index& position) {
          for_each_vector([&](const Dim& column) {
            finish(position, column, code_.load(sums, flatten(position, tile) * width_ + column));
          });
        });
      };
      code_.branch(
          code_.load(passed_, row * op_.direct.groups + group), [&] { for_each_vector(from_planes); },
          directly);
    });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const Target& target_;
  const graph::Node& node_;
  const ops::WinogradConv& op_;
  const graph::Value* packed_;
  std::size_t axes_;
  ops::WinogradTransform<Val> transform_;
  Dim planes_;
  DType dtype_;
  int lanes_;
  std::int64_t width_;
  /// The input and output channels of one group.
  Dim channels_;
  Dim columns_;
  /// The patches, which are the rows of each plane's product: [batch, spatial...].
  Shape grid_;
  RowTiles tiles_;
  Blocking blocking_;
  LoopSplit blocks_;
  /// The transformed inputs and the products, each with a row for every patch of a block.
  Planes inputs_;
  Planes sums_;
  /// Whether each patch of a block passed the guard's test, for each group.
  Val passed_;
  WinogradGuard guard_;
};

}  // namespace

std::optional<loops::Kernel> schedule_winograd(const loops::Group& group, const Target& target) {
  if (group.anchors().front()->as<ops::WinogradConv>() == nullptr) return std::nullopt;
  return WinogradSchedule(group, target).build();
}

}  // namespace ingot::cpu
