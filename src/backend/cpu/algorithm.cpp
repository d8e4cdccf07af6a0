// An analytical cost model for contractions. Costs are in cycles of a core that issues two multiply-adds and
// two loads per cycle, with a multiply-add latency of four. Weights are assumed to come from main memory, as
// they do in all but the smallest models.
#include "backend/cpu/algorithm.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "backend/cpu/blocking.hpp"
#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/cpu/schedules/winograd_guard.hpp"
#include "backend/loops/variants.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/contraction/winograd.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "transform/rewrite/constants.hpp"

namespace ingot::cpu {
namespace {

constexpr std::size_t most_candidates = 6;
/// The limit on the points of a Winograd patch. More points round worse, and add more code than they save
/// multiplications.
constexpr std::int64_t most_planes = 36;

using loops::real;

/// The sizes of one matrix product.
struct Sizes {
  std::int64_t rows;
  /// The depth, counted in steps of the register tile.
  std::int64_t depth;
  std::int64_t columns;
  TileStep step;
  std::int64_t step_bytes = size_of(step.right);

  double weight_bytes() const { return real(depth) * real(columns) * real(step_bytes); }
};

Sizes sizes_of(const Product& all) {
  return {loops::rows_for_packing(product(all.rows)), typical(all.steps()), typical(all.columns), all.step,
          all.step_bytes};
}

/// Estimates one step of a tile. Loads cost a little even when hidden, so that the squarer of two tiles wins.
double step_cycles(const Target& target, const TileStep& step, double rows, double vectors) {
  // A two-row dot takes as long for a single row, and needs one more instruction to pair the rows.
  const double products = step.rows == 1 ? rows * vectors : std::ceil(rows / 2) * ((2 * vectors) + 1);
  const double loads = ((rows / step.per_load(target)) + (vectors * step.rows)) / 2;
  // A separate multiply and add share three or four execution units, whereas a multiply-add has two to
  // itself.
  const double slowness = step.method == StepMethod::dotted && !step.is_fused ? 1.3 : 1;
  return (std::max({products / 2, loads, 4.0}) + (loads / 16)) * slowness;
}

double arithmetic_cycles(const Target& target, const Sizes& sizes, std::int64_t width) {
  const std::int64_t vectors = width / target.lanes(sizes.step.sums());
  const double tiles = real(ceil_divide(sizes.rows, tallest_tile(target, vectors, sizes.step)));
  const double height = real(sizes.rows) / tiles;
  const double entry_and_exit = 8 + (height * real(vectors));
  return real(ceil_divide(sizes.columns, width)) * tiles *
         ((real(sizes.depth) * step_cycles(target, sizes.step, height, real(vectors))) + entry_and_exit);
}

/// Adds the time to fetch `bytes` to `cycles` of arithmetic. Processors with wider vectors are assumed to
/// have faster memory too.
double with_fetching(const Target& target, double cycles, double bytes) {
  constexpr double cycles_for_vector = 7;
  return loops::overlapped(cycles, bytes / target.vector_bytes * cycles_for_vector, 0.25);
}

double direct_cycles(const Target& target, const Sizes& sizes, std::int64_t width) {
  return with_fetching(target, arithmetic_cycles(target, sizes, width), sizes.weight_bytes());
}

/// Whether some window may be entirely in the padding. Its sum is exactly 0, which the guard cannot detect.
bool has_empty_windows(const ops::Window& window, const Shape& weights) {
  return std::ranges::any_of(count_from(0, std::ssize(window.strides)), [&](std::int64_t axis) {
    const Dim span = (weights[axis] - 1) * window.dilations[axis];
    return !surely_at_most(window.before[axis], span) || !surely_at_most(window.after[axis], span);
  });
}

/// Whether Winograd's transforms would change only the rounding of sums with these weights. The guard keeps
/// inputs below the square root of the largest float, so weights of at most 2^32 cannot cause overflow.
bool changes_only_rounding(const Tensor& weights) {
  constexpr double largest_weight = 0x1p32;
  const double greatest = passes::magnitudes_of(weights).greatest;
  return greatest <= largest_weight && !passes::counts_exactly(weights) &&
         !passes::masks_a_tap(weights, greatest);
}

/// Returns the candidate output tiles, m in F(m, r) for each axis, or none if the node's form rules
/// Winograd's algorithm out. The values of the weights are not examined.
std::vector<Integers> winograd_tiles(const graph::Node& node) {
  const auto* convolution = node.as<ops::Conv>();
  const graph::Node* producer = node.operand(1)->producer();
  const auto* weights = producer != nullptr ? producer->as<ops::Constant>() : nullptr;
  if (convolution == nullptr || convolution->window.strides.size() > 3 ||
      product(to_shape(convolution->window.strides)) != 1 || weights == nullptr ||
      !is_float(node.result()->dtype()) || !has_plain_steps(node) ||
      has_empty_windows(convolution->window, node.operand(1)->shape()))
    return {};
  std::vector<std::pair<Integers, std::int64_t>> partial{{{}, 1}};
  for (std::size_t axis = 0; axis < convolution->window.strides.size(); ++axis) {
    const std::int64_t taps = node.operand(1)->shape()[axis].value();
    for (const auto& [tile, planes] : std::exchange(partial, {})) {
      for (const std::int64_t points : ops::winograd_point_counts) {
        if ((taps == 1 ? points == 1 : points > taps) && planes * points <= most_planes)
          partial.emplace_back(joined(tile, {points - taps + 1}), planes * points);
      }
    }
  }
  std::erase_if(partial, [](const auto& entry) { return entry.second == 1; });
  return mapped(partial, [](const auto& entry) { return entry.first; });
}

/// Whether to store the transformed weights in the module. They are up to four times as large as the
/// originals, so only small ones are stored.
bool stores_planes(const Target& target, const graph::Node& node, const Integers& tile) {
  const std::int64_t most_bytes = std::min<std::int64_t>(6 * target.level2_bytes, 3 << 20);
  const Shape& weights = node.operand(1)->shape();
  const Dim planes = product(to_shape(ops::points_for(weights, tile)));
  return (planes * weights[tile.size()] * weights.back()).value() * size_of(node.result()->dtype()) <=
         most_bytes;
}

/// Estimates the cycles for one group, as `direct_cycles` does.
double winograd_cycles(const Target& target, const graph::Node& node, const Algorithm& algorithm) {
  const ops::WinogradConv op(*node.as<ops::Conv>(), algorithm.tile);
  const Shape& weights = node.operand(1)->shape();
  const double planes = real(product(to_shape(ops::points_for(weights, op.tile))).value());
  const Sizes direct = sizes_of(Product(node, target));
  const Sizes sizes{typical(product(op.patches(node.result()->shape()))), weights[op.tile.size()].value(),
                    direct.columns, direct.step};
  // A vector of a plane is loaded, stored, and takes two operations along each axis.
  const int lanes = target.lanes(sizes.step.sums());
  const double vectors =
      real(sizes.rows) * ((real(sizes.depth) / lanes) + real(ceil_divide(sizes.columns, lanes)));
  const double transforms = planes * vectors * real(2 + std::ssize(algorithm.tile));
  if (algorithm.stores_planes) return transforms + (planes * direct_cycles(target, sizes, algorithm.width));

  const double making =
      2 * real(sizes.depth * ceil_divide(sizes.columns, algorithm.width) * (algorithm.width / lanes)) *
      real(ceil_divide(sizes.rows, most_patches));
  return transforms + with_fetching(target,
                                    planes * (making + arithmetic_cycles(target, sizes, algorithm.width)),
                                    direct.weight_bytes());
}

/// Returns every candidate algorithm, keyed by its estimated cycles. `direct` describes the direct algorithm.
loops::RankedPlans<Algorithm> costs_of(const Target& target, const graph::Node& contraction,
                                       const Sizes& direct, bool allows_winograd) {
  loops::RankedPlans<Algorithm> costs;
  for (const Integers& tile :
       joined({{}}, allows_winograd ? winograd_tiles(contraction) : std::vector<Integers>())) {
    for (std::int64_t vectors = 1; vectors <= widest_tile; ++vectors) {
      const Algorithm algorithm{tile, vectors * target.lanes(direct.step.sums()),
                                !tile.empty() && stores_planes(target, contraction, tile)};
      costs.emplace(tile.empty() ? direct_cycles(target, direct, algorithm.width)
                                 : winograd_cycles(target, contraction, algorithm),
                    algorithm);
    }
  }
  return costs;
}

}  // namespace

std::string Algorithm::name() const {
  const auto patch = mapped(tile, [](std::int64_t extent) { return std::to_string(extent); });
  return fmt::format("{}, {} columns", patch.empty() ? "direct" : "winograd " + join(patch, "x"), width);
}

Tensor widened_weights(const graph::Node& contraction) {
  const Tensor& weights = contraction.operand(1)->producer()->as<ops::Constant>()->value;
  if (!is_narrow(weights.dtype())) return weights;
  return interpreter::apply_operator(std::make_shared<ops::Cast>(DType::f32), {weights.dense()}).front();
}

std::optional<Tensor> winograd_sensitivities(const graph::Node& contraction) {
  if (winograd_tiles(contraction).empty()) return std::nullopt;
  const Tensor weights = widened_weights(contraction);
  if (!changes_only_rounding(weights)) return std::nullopt;
  const Tensor sensitivities = channel_sensitivities(weights, contraction.as<ops::Conv>()->groups);
  return guard_passes_ordinary_inputs(sensitivities) ? std::optional(sensitivities) : std::nullopt;
}

bool has_winograd_tiles(const graph::Node& contraction) {
  return winograd_sensitivities(contraction).has_value();
}

Algorithm choose_algorithm(const Target& target, const graph::Node& contraction, bool allows_winograd) {
  Sizes sizes = sizes_of(Product(contraction, target));
  // Winograd's algorithm would magnify bf16's errors, so it stays in f32, and competes with a direct
  // algorithm that rounds its operands.
  if (allows_winograd && target.allows_bf16 && sizes.step.sums() == DType::f32)
    sizes.depth = ceil_divide(sizes.depth, loops::dot_depth(DType::bf16, DType::f32));
  const auto costs = costs_of(target, contraction, sizes, allows_winograd);

  // The candidates are the two best widths of each Winograd tile, for variety, and always a direct algorithm.
  loops::RankedPlans<Algorithm> candidates;
  std::map<Integers, int> widths_by_tile;
  for (const auto& [cycles, algorithm] : costs) {
    const int alike = widths_by_tile[algorithm.tile]++;
    if (candidates.size() < most_candidates ? alike < 2 : alike == 0 && algorithm.tile.empty())
      candidates.emplace(cycles, algorithm);
  }
  return loops::choose(target.chooser,
                       {loops::Topic::algorithm, contraction, loops::features_of(contraction)}, candidates);
}

bool is_faster_in_integers(const Target& target, const graph::Node& contraction,
                           std::int64_t activation_bytes) {
  const Product all(contraction, target);
  const Sizes floats = sizes_of(all);
  // The dtypes are in the order in which packing tries them.
  for (const DType left : {DType::u8, DType::i8, DType::i16}) {
    const auto dot = best_dot(target, all, left, DType::i8);
    if (!dot || size_of(left) < activation_bytes) continue;
    const Sizes integers{floats.rows, ceil_divide(floats.depth, dot->depth), floats.columns, TileStep(*dot),
                         dot->depth};
    return costs_of(target, contraction, integers, false).begin()->first <
           costs_of(target, contraction, floats, has_winograd_tiles(contraction)).begin()->first;
  }
  return false;
}

std::int64_t choose_panel_width(const Target& target, DType dtype, const Dim& rows, const Dim& columns) {
  const auto widths =
      mapped(count_from(1, widest_tile + 1), [&](std::int64_t n) { return n * target.lanes(dtype); });
  const Sizes sizes{typical(rows), 64, typical(columns), TileStep(target, dtype)};
  return std::ranges::min(widths, {},
                          [&](std::int64_t width) { return direct_cycles(target, sizes, width); });
}

}  // namespace ingot::cpu
