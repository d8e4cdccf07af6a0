// A greedy-by-size heuristic for dynamic storage allocation, which orients the edges of the interference
// graph.
//
// The height of a stack is its longest chain of boxes that rest on each other, and the peak of live bytes is
// a lower bound for it. Boxes are inserted largest first. Each is inserted among the boxes that it conflicts
// with, at the position that minimizes the longest chain through it, and the boxes above it move up.
#include "ir/instr/stacking.hpp"

#include <deque>
#include <map>
#include <numeric>
#include <ranges>

namespace ingot::instr {
namespace {

using Boxes = std::vector<std::size_t>;

Sampled operator+(Sampled left, const Sampled& right) {
  std::ranges::transform(left, right, left.begin(), std::plus());
  return left;
}

Sampled pointwise_max(Sampled left, const Sampled& right) {
  std::ranges::transform(left, right, left.begin(), std::ranges::max);
  return left;
}

/// Returns the peak of live bytes. The peak always occurs at the start of some box's lifetime.
Sampled peak_among(std::span<const Box> boxes) {
  Sampled peak{};
  for (const Box& box : boxes) {
    Sampled live = box.size;
    for (const std::size_t other : box.conflicts) {
      if (boxes[other].life.begin <= box.life.begin) live = live + boxes[other].size;
    }
    peak = pointwise_max(peak, live);
  }
  return peak;
}

class Stack {
 public:
  explicit Stack(std::span<const Box> boxes)
      : boxes_(boxes),
        peak_(peak_among(boxes)),
        is_placed_(boxes.size()),
        below_(boxes.size()),
        above_(boxes.size()) {
    Boxes largest_first = all();
    std::ranges::sort(largest_first, {},
                      [&](std::size_t box) { return std::pair(-sum_of_shares(boxes[box].size, 1), box); });
    for (const std::size_t box : largest_first) insert(box);
  }

  std::vector<Layer> layers() const {
    Boxes order = all();
    sort_upwards(order);
    return mapped(order, [&](std::size_t box) {
      const Boxes conflicts = placed_conflicts(box);
      const auto first_above =
          std::ranges::find_if(conflicts, [&](auto other) { return level(other) > level(box); });
      return Layer{box, nearest({std::make_reverse_iterator(first_above), conflicts.rend()})};
    });
  }

 private:
  /// One side of a box (above or below): its direct neighbours, and the length of the longest chain on that
  /// side.
  struct Side {
    Boxes neighbours;
    Sampled depth{};
  };

  Boxes all() const {
    Boxes boxes(boxes_.size());
    std::iota(boxes.begin(), boxes.end(), 0);
    return boxes;
  }

  /// Returns the sum, over the samples, of (bytes / peak) ^ power.
  double sum_of_shares(const Sampled& bytes, int power) const {
    double sum = 0;
    for (std::size_t sample = 0; sample < bytes.size(); ++sample) {
      const double share = static_cast<double>(bytes[sample]) / static_cast<double>(peak_[sample]);
      double product = 1;  // std::pow may round differently on another machine
      for (int i = 0; i < power; ++i) product *= share;
      sum += product;
    }
    return sum;
  }

  /// Returns the cost of a chain's length. The high power lets the worst sample dominate.
  double cost_of(const Sampled& chain) const { return sum_of_shares(chain, 8); }

  /// Returns a topological key, which increases along every chain. Inserting a box at any position of a list
  /// that is sorted by this key therefore creates no cycle.
  std::int64_t level(std::size_t box) const {
    const auto total = [](const Side& side) { return std::reduce(side.depth.begin(), side.depth.end()); };
    return total(below_[box]) - total(above_[box]);
  }

  void sort_upwards(Boxes& boxes) const {
    auto levels = mapped(boxes, [&](std::size_t box) { return std::pair(level(box), box); });
    std::ranges::sort(levels);
    std::ranges::copy(levels | std::views::values, boxes.begin());
  }

  Boxes placed_conflicts(std::size_t box) const {
    Boxes placed = boxes_[box].conflicts;
    std::erase_if(placed, [&](std::size_t other) { return !is_placed_[other]; });
    sort_upwards(placed);
    return placed;
  }

  /// Filters boxes that are sorted from nearest to farthest. A box is dropped if its lifetime overlaps that
  /// of a nearer box that was kept, since the order of those two already implies its position.
  Boxes nearest(Boxes boxes) const {
    std::map<Time, Time> begins_by_end;
    std::erase_if(boxes, [&](std::size_t box) {
      const auto [begin, end] = boxes_[box].life;
      const auto next = begins_by_end.lower_bound(begin);
      if (next != begins_by_end.end() && next->second <= end) return true;
      begins_by_end.emplace(end, begin);
      return false;
    });
    return boxes;
  }

  /// Inserts a box at the cheapest *cut* of its placed conflicts: the first `cut` of them go below the box.
  void insert(std::size_t box) {
    const Boxes others = placed_conflicts(box);
    std::vector<Sampled> from_above(others.size() + 1);
    for (std::size_t cut = others.size(); cut-- > 0;)
      from_above[cut] =
          pointwise_max(from_above[cut + 1], boxes_[others[cut]].size + above_[others[cut]].depth);

    std::pair best(cost_of(boxes_[box].size + from_above[0]), std::size_t{0});
    Sampled from_below{};
    for (std::size_t cut = 1; cut <= others.size(); ++cut) {
      from_below = pointwise_max(from_below, below_[others[cut - 1]].depth + boxes_[others[cut - 1]].size);
      best = std::min(best, {cost_of(from_below + boxes_[box].size + from_above[cut]), cut});
    }

    const auto cut = others.begin() + static_cast<std::ptrdiff_t>(best.second);
    is_placed_[box] = true;
    link(box, nearest({std::make_reverse_iterator(cut), others.rend()}), below_, above_);
    link(box, nearest({cut, others.end()}), above_, below_);
    propagate_depth(box, below_, above_);
    propagate_depth(box, above_, below_);
  }

  void link(std::size_t box, Boxes neighbours, std::vector<Side>& side, std::vector<Side>& opposite) {
    for (const std::size_t other : neighbours) {
      opposite[other].neighbours.push_back(box);
      side[box].depth = pointwise_max(side[box].depth, side[other].depth + boxes_[other].size);
    }
    side[box].neighbours = std::move(neighbours);
  }

  /// Propagates the depth on `side` of box `first` to all the boxes on its opposite side.
  void propagate_depth(std::size_t first, std::vector<Side>& side, const std::vector<Side>& opposite) {
    for (std::deque pending{first}; !pending.empty(); pending.pop_front()) {
      const Sampled reach = side[pending.front()].depth + boxes_[pending.front()].size;
      for (const std::size_t other : opposite[pending.front()].neighbours) {
        const Sampled depth = pointwise_max(side[other].depth, reach);
        if (std::exchange(side[other].depth, depth) != depth) pending.push_back(other);
      }
    }
  }

  std::span<const Box> boxes_;
  Sampled peak_;
  std::vector<bool> is_placed_;
  std::vector<Side> below_;
  std::vector<Side> above_;
};

}  // namespace

std::vector<Layer> stack_boxes(std::span<const Box> boxes) { return Stack(boxes).layers(); }

}  // namespace ingot::instr
