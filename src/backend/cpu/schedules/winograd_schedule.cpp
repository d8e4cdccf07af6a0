// Winograd's convolution, a block of patches at a time, so that its planes never leave the cache.
//
//   in parallel, for each block of patches and share of the panels
//     transform each patch of the input into its row of every plane, and let the guard test it
//     for each run of panels
//       transform their weights, unless the module holds them so
//       for each plane, panel and register tile: multiply the plane's rows by its weights
//       transform each patch's sums into its outputs, or sum it directly if it failed the test
//       run the epilogue on those
//
// Threads that share a block each transform it, so panels are shared only if there are too few blocks.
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
        tiles_(product(grid_), tallest_tile(target, width_ / lanes_, Step(target, dtype_))),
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
      const Stretch tiles = blocks_[task[0]];
      const Stretch rows = tiles_.rows_of(tiles);
      for_each_patch(rows, [&](const Dim& row, const Index& patch) { transform_input(row, patch); });
      const Stretch share = share_of(code_, panels, shares, task[1]);
      code_.loop(ceil_divide(share.count, blocking_.panels), [&](const Dim& number) {
        const Dim first = named(code_, share.first + number * blocking_.panels, panels - 1);
        const Stretch run{first, min(share.end() - first, blocking_.panels)};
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
    // An odd number of cache lines, or a transform would find all planes in one set of the cache.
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

  /// Gives `body` the row that each patch has in the planes, and the index of its first output.
  void for_each_patch(const Stretch& rows, FunctionRef<void(const Dim& row, const Index& patch)> body) {
    code_.loop(rows.count, [&](const Dim& row) {
      Index patch = unflatten(named(code_, rows.first + row, product(grid_) - 1), grid_);
      patch[0] = named(code_, patch[0], grid_[0] - 1);
      for (std::size_t axis = 0; axis < axes_; ++axis) {
        // Dilated patches interleave.
        const std::int64_t dilation = op_.direct.window.dilations[axis];
        const Dim block = named(code_, patch[axis + 1] / dilation, grid_[axis + 1] / dilation - 1);
        patch[axis + 1] =
            block * op_.tile[axis] * dilation + named(code_, patch[axis + 1] % dilation, dilation - 1);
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
    return named(code_, panel / ceil_divide(columns_, width_), op_.direct.groups - 1);
  }

  /// The weights of one plane and panel, for some of the channels.
  struct Piece {
    Dim plane;
    Stretch run;
    Dim panel;  ///< in the run
    Stretch channels;
    Val weights;
  };

  /// Adds a piece's products to the sums of a block. `ahead` gives what each tile should prefetch.
  void multiply(const Stretch& tiles, const Piece& piece, FunctionRef<Prefetch(const Dim& tile)> ahead) {
    const Dim first_channel = group_of(piece.run.first + piece.panel) * channels_ + piece.channels.first;
    code_.loop(tiles.count, [&](const Dim& number) {
      tiles_.dispatch(code_, tiles.first + number, [&](const Dim& first_row, int height) {
        const Dim row = named(code_, first_row - tiles_.rows_of(tiles).first, dim_range.high);
        const Val inputs = code_.address(inputs_.memory, inputs_.offset(piece.plane, row) + first_channel);
        const Val sums = code_.address(sums_.memory, sums_.offset(piece.plane, row) + piece.panel * width_);
        const RegisterTile tile(code_, target_, Step(target_, dtype_), height, width_);
        code_.when(code_.all_nonnegative({piece.channels.first - 1}),
                   [&] { tile.load(sums, sums_.row_stride); });
        tile.add(
            piece.channels.count,
            [&](int i, const Dim& step) { return code_.load(inputs, i * inputs_.row_stride + step); },
            [&](const Dim& step, const Dim& column) {
              return code_.load(piece.weights, step * width_ + column);
            },
            [&](const Dim& step) {
              if (blocking_.prefetches) ahead(number).at_step(code_, elements_.pointer(packed_), step);
            });
        tile.store(sums, sums_.row_stride);
      });
    });
  }

  void multiply_by_planes(const Stretch& tiles, const Stretch& run) {
    const auto start_of = [&](const Dim& panel, const Dim& plane) {
      return (panel * planes_ + plane) * channels_ * width_;
    };
    code_.nest({planes_, run.count}, [&](const Index& at) {
      const Val weights = code_.address(elements_.pointer(packed_), start_of(run.first + at[1], at[0]));
      const auto [panel, plane] = next_piece(code_, run, run.first + at[1], planes_, at[0]);
      multiply(tiles, {at[0], run, at[1], {0, channels_}, weights}, [&](const Dim& tile) {
        return Prefetch(code_, start_of(panel, plane), channels_, width_, tiles.count, tile);
      });
    });
  }

  /// Makes the planes' weights a few channels at a time, so that they too stay in cache.
  void multiply_by_taps(const Stretch& tiles, const Stretch& run) {
    const Shape window = part(packed_->shape(), 2, axes_ + 2);
    const std::int64_t channel_size = product(window).value() * width_;
    const Cut depths(channels_, blocking_.depth);
    const auto start_of = [&](const Dim& panel, const Dim& depth) {
      return (panel * channels_ + depths[depth].first) * channel_size;
    };
    const Planes weights = planes_of(depths.length(), width_);

    code_.nest({depths.pieces(), run.count}, [&](const Index& at) {
      const Stretch channels = depths[at[0]];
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
      const auto [panel, depth] = next_piece(code_, run, run.first + at[1], depths.pieces(), at[0]);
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

  void transform_output(const Dim& row, const Index& patch, const Stretch& run) {
    const Dim panels = ceil_divide(columns_, width_);
    // Counting in the largest unit that divides the columns shows where no vector is ragged.
    const std::int64_t unit = std::gcd(columns_.value(), width_);
    code_.loop(run.count, [&](const Dim& panel) {
      const Dim first = named(code_, (run.first + panel) % panels, panels - 1) * width_;
      const Dim group = group_of(run.first + panel);
      const auto for_each_vector = [&](kernel::Builder::LoopBody body) {
        code_.vector_loop(min((columns_ - first) / unit, width_ / unit) * unit, lanes_, body);
      };
      const auto finish = [&](const Index& position, const Dim& column, Val value) {
        const ops::Source pixel = guard_.output_at(patch, position);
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
  /// Of one group.
  Dim channels_;
  Dim columns_;
  /// The patches, which are the rows of each plane's product: [batch, spatial...].
  Shape grid_;
  RowTiles tiles_;
  Blocking blocking_;
  Cut blocks_;
  /// Each has a row for each patch of a block.
  Planes inputs_;
  Planes sums_;
  /// For each patch of a block and each group, whether it passed the guard's test.
  Val passed_;
  WinogradGuard guard_;
};

}  // namespace

std::optional<loops::Kernel> schedule_winograd(const loops::Group& group, const Target& target) {
  if (group.anchors().front()->as<ops::WinogradConv>() == nullptr) return std::nullopt;
  return WinogradSchedule(group, target).build();
}

}  // namespace ingot::cpu
