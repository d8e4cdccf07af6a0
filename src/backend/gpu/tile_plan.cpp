// An analytical cost model for tiles, which is evaluated for every plan that fits in shared memory. Large
// tiles read the operands fewer times, but a product at batch 1 has too few of them to occupy a device. The
// rates are round figures for a recent large GPU, and were not fitted to measurements.
#include "backend/gpu/tile_plan.hpp"

#include <cmath>

namespace ingot::gpu {
namespace {

constexpr double multiprocessors = 128;
// Latencies are in cycles, and rates are bytes or multiply-adds in one cycle of one multiprocessor.
constexpr double memory_latency = 800;
constexpr double barrier_latency = 60;
constexpr double global_bandwidth = 32;
constexpr double shared_bandwidth = 128;
constexpr double thread_products = 128;
constexpr double tensor_products = 512;  // in TF32

constexpr std::int64_t most_stages = 4;

std::vector<TilePlan> possible_plans(const Target& target, const Cores& cores) {
  constexpr std::array<std::pair<std::int64_t, std::int64_t>, 9> tiles{
      {{128, 64}, {64, 64}, {128, 32}, {64, 32}, {32, 64}, {32, 32}, {64, 16}, {16, 32}, {16, 16}}};
  std::vector<TilePlan> plans;
  for (const auto& [rows, columns] : tiles) {
    for (const std::int64_t parts : {1, 2, 4, 8, 16}) {
      const auto tiling = Tiling::of(cores, TilePlan::threads, rows, columns, parts);
      for (const std::int64_t steps : {16, 32, 64, 128}) {
        if (!tiling || steps < parts * cores.steps()) continue;
        TilePlan plan{cores, *tiling, steps, 2};
        if (target.has_tensor_cores())
          plan.stages = std::clamp<std::int64_t>(target.shared_bytes() / plan.stage_bytes(), 2, most_stages);
        if (plan.shared_bytes() <= target.shared_bytes()) plans.push_back(plan);
      }
    }
  }
  return plans;
}

/// Estimates the time of a product. Each slice takes the longer of its work and its exposed memory latency.
double cycles(const TilePlan& plan, const loops::Features& sizes) {
  using loops::real;
  const auto& [rows, columns, parts, own_rows, own_columns] = plan.tiling;
  const double element_bytes = real(size_of(plan.cores.operands));
  const double sums = real(rows * columns);
  const double fetched = real((rows + columns) * plan.steps) * element_bytes;

  // A read of the same operand by several threads is one broadcast.
  const double read = sums / real(own_rows * own_columns) * real(own_rows + own_columns) * element_bytes /
                      (plan.cores.are_tensor ? 1 : 2);
  const double rate = plan.cores.are_tensor
                          ? tensor_products * real(loops::dot_depth(plan.cores.operands, plan.cores.sums))
                          : thread_products;
  const double busy =
      barrier_latency +
      std::max(fetched / global_bandwidth, real(plan.steps) * std::max(sums / rate, read / shared_bandwidth));

  const double thread_blocks = real(sizes.batch) * std::ceil(real(sizes.rows) / real(rows)) *
                               std::ceil(real(sizes.columns) / real(columns));
  const double blocks_per_multiprocessor = std::ceil(thread_blocks / multiprocessors);
  // Up to three thread blocks on one multiprocessor hide each other's memory latency.
  const double waiting = memory_latency / real(plan.stages - 1) / std::min(blocks_per_multiprocessor, 3.0);
  const double slices = std::ceil(real(sizes.depth) / real(plan.steps));
  return blocks_per_multiprocessor *
         ((slices * std::max(busy, waiting)) + (2 * real(plan.sums().bytes()) / shared_bandwidth));
}

}  // namespace

TilePlan plan_tiles(const Target& target, const graph::Node& contraction) {
  const loops::Features features = loops::features_of(contraction);
  loops::RankedPlans<TilePlan> plans;
  for (const TilePlan& plan : possible_plans(target, Cores(target, contraction.result()->dtype())))
    plans.emplace(cycles(plan, features), plan);
  return loops::choose(target.chooser, {loops::Topic::tiles, contraction, features}, plans);
}

}  // namespace ingot::gpu
