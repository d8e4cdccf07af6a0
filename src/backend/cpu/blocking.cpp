#include "backend/cpu/blocking.hpp"

#include <bit>
#include <cmath>

#include "backend/cpu/schedules/register_tile.hpp"
#include "ir/ops/contraction/winograd.hpp"

namespace ingot::cpu {
namespace {

/// The columns per block: enough to amortize fetching the block's rows again for the next block.
constexpr std::int64_t block_columns = 128;

/// Returns the candidates: `best` and its neighbours, clamped to the size of the whole product. The formulas
/// below solve for the best blocking directly, so its cost is 1 and a neighbour's is a guess: 2% more for
/// each factor of two by which it differs, and for the other choice of prefetching.
loops::RankedPlans<Blocking> neighbours_of(const Blocking& best, const Blocking& whole) {
  const auto [tiles, panels, depth, prefetches] = best;
  loops::RankedPlans<Blocking> candidates;
  for (Blocking plan :
       {best, Blocking{tiles * 2, panels, depth, prefetches}, Blocking{tiles / 2, panels, depth, prefetches},
        Blocking{tiles, panels * 4, depth, prefetches}, Blocking{tiles, panels * 4, depth / 2, prefetches},
        Blocking{tiles, panels / 2, depth * 4, prefetches}, Blocking{tiles, panels, depth, !prefetches}}) {
    double distance = plan.prefetches == prefetches ? 0 : 1;
    for (const auto field : {&Blocking::tiles, &Blocking::panels, &Blocking::depth}) {
      const auto clamped = [&](const Blocking& any) {
        return std::clamp<std::int64_t>(any.*field, 1, whole.*field);
      };
      plan.*field = clamped(plan);
      distance += std::abs(std::log2(loops::real(plan.*field) / loops::real(clamped(best))));
    }
    if (std::ranges::count(candidates, plan, &loops::RankedPlans<Blocking>::value_type::second) == 0)
      candidates.emplace(1 + (0.02 * distance), plan);
  }
  return candidates;
}

loops::ChoicePoint blocks_of(const graph::Node& node, const loops::Features& features, std::int64_t width) {
  return {loops::Topic::blocks, node, features, fmt::format(", {} columns", width)};
}

/// Returns an upper bound on ceil(total / length), of at least 1.
std::int64_t most_in(const Dim& total, std::int64_t length) {
  return std::max<std::int64_t>(ceil_divide(std::min(total.range().high, dim_range.high), length), 1);
}

}  // namespace

std::string Blocking::name() const {
  return fmt::format("{} tiles, {} panels, {} steps{}", tiles, panels, depth,
                     prefetches ? ", prefetched" : "");
}

std::int64_t count_streams(const Target& target, const TileStep& step, std::int64_t width) {
  const std::int64_t most_streams = target.is_microcontroller() ? 1 : 4;
  std::int64_t sums = target.vector_registers * 3 / 4;
  // As in a register tile, an iteration of several steps needs registers for their vectors.
  if (target.multiplies_by_lane) sums = target.vector_registers / 2;
  return std::min(sums / (step.rows * width / target.lanes(step.sums())), most_streams);
}

Blocking choose_blocking(const Target& target, const graph::Node& contraction, std::int64_t width,
                         Range served) {
  const Product all(contraction, target);
  const loops::Features features = loops::features_of(contraction);
  const std::int64_t depth = typical(all.steps());
  const std::int64_t height = all.tallest_tile(target, width);
  const std::int64_t room = target.level2_bytes / 2;
  const std::int64_t panel_step_bytes = width * (all.widens_panels ? size_of(all.dtype) : all.step_bytes);

  // Weights that stay in cache are free to read again, so blocks are short and results are written in order.
  // Weights that each block widens again are not.
  Blocking best{.tiles = ceil_divide(48, height), .panels = 1, .depth = room / 2 / panel_step_bytes};
  if (all.widens_panels || features.columns > room / all.step_bytes / depth) {
    // Windows overlap, so a row of a convolution takes less room than its depth.
    const std::int64_t row_bytes = std::max<std::int64_t>(
        typical(contraction.operand(0)->type().bytes()) / features.batch / features.rows, 1);
    // Quantized weights are quick to fetch again, so their blocks are short enough to make several tasks.
    const std::int64_t wanted =
        all.is_decoded ? std::min(room / row_bytes, features.rows / 8) : room / row_bytes;
    const std::int64_t block_rows = std::clamp<std::int64_t>(wanted, 128, 512);
    best.tiles = ceil_divide(block_rows, height);
    best.prefetches = true;
    if (const std::int64_t bytes = std::min(block_rows, features.rows) * row_bytes; bytes > room * 8 / 5) {
      best.depth = std::min(best.depth, ceil_divide(depth, ceil_divide(bytes, room)));
      best.panels = ceil_divide(block_columns, width);
    }
  }
  // With few rows, decoding is much of the work, and is quicker if its result stays in the L1 cache.
  constexpr std::int64_t level1_room = 24 << 10;
  if (all.is_decoded && features.rows <= 64)
    best.depth = std::min(best.depth, level1_room / panel_step_bytes);
  // A single row needs several panels in each block, although that leaves many rows with fewer tasks.
  const Dim rows = product(all.rows);
  if (!all.is_decoded && std::max(rows.range().low, served.low) <= 1)
    best.panels = std::max(best.panels, count_streams(target, all.step, width));
  const Blocking whole{most_in(min(rows, served.high), height), most_in(all.columns, width),
                       most_in(all.steps(), 1)};
  return loops::choose(target.chooser, blocks_of(contraction, features, width), neighbours_of(best, whole));
}

Blocking choose_winograd_blocking(const Target& target, const graph::Node& convolution, std::int64_t width) {
  const auto& op = *convolution.as<ops::WinogradConv>();
  const Shape& weights = convolution.operand(1)->shape();
  const DType dtype = convolution.result()->dtype();
  const Dim patches = product(op.patches(convolution.result()->shape()));
  const std::int64_t height = tallest_tile(target, width / target.lanes(dtype), TileStep(target, dtype));
  const std::int64_t channels = op.channels(weights).value();
  const std::int64_t channel_bytes = product(to_shape(op.points(weights))).value() * size_of(dtype);
  const std::int64_t room = target.level2_bytes / 4;

  // Each block reads all the weights. Pre-transformed weights are small, so they come quickly from L3.
  const std::int64_t rows =
      op.transformed
          ? std::clamp<std::int64_t>(room / (channel_bytes * channels * op.direct.groups), 18, most_patches)
          : most_patches;
  const Blocking best{
      .tiles = ceil_divide(rows, height),
      .panels = ceil_divide(block_columns, width),
      .depth = op.transformed
                   ? channels
                   : std::max<std::int64_t>(
                         std::bit_floor<std::uint64_t>(target.level2_bytes / 3 / (channel_bytes * width)), 1),
      .prefetches = convolution.operand(1)->type().bytes().value() > 2 * room};
  const Dim columns = weights.back() / op.direct.groups;
  const loops::Features features{channel_bytes / size_of(dtype) * op.direct.groups, typical(patches),
                                 typical(columns), channels, dtype};
  const Blocking whole{most_in(patches, height), most_in(columns, width) * op.direct.groups, channels};
  return loops::choose(target.chooser, blocks_of(convolution, features, width), neighbours_of(best, whole));
}

}  // namespace ingot::cpu
