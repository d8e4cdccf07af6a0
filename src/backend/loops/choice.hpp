// The one interface through which every back end picks among plans that are all correct. A cost model lists
// the plans with their estimated costs, and calls `choose`. The cheapest wins, unless the target has a
// *chooser*, such as the tuning records, the autotuner, or a test that picks at random.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "support/dtype.hpp"
#include "support/error.hpp"

namespace ingot::graph {
class Node;
}

namespace ingot::loops {

/// The kind of decision that a choice makes. A node's later choices may depend on its earlier ones.
enum class Topic : std::uint8_t {
  algorithm,  ///< on a CPU: direct or Winograd, and the width of the register tile
  blocks,     ///< on a CPU: the cache blocking
  tiles,      ///< on a GPU: the tile of a product or of attention that a thread block computes
};

/// Returns the name under which tuning records keep a topic.
std::string topic_name(Topic topic);

/// A node's work as a batch of matrix products, at the typical sizes. Each count is at least 1.
struct Features {
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  DType operands;
};

struct Candidate {
  /// The plan's name. Stored records refer to it, so it must not change between releases.
  std::string name;
  /// The cost model's estimate, which is comparable only within one choice.
  double cost;
};

/// A choice as a chooser sees it.
struct Choice {
  Topic topic;
  /// The operator, with its types and attributes: "matmul(f32[n, 96], f32[96, 96]) -> f32[n, 96]".
  std::string subject;
  /// The subject, followed by the typical sizes of its symbols if they have any: "... at n = 512". Choices
  /// with the same topic and key have the same features and candidates.
  std::string key;
  Features features;
  /// At least two plans, cheapest first.
  std::vector<Candidate> candidates;
  /// The node's origins, which the kernel that computes it inherits.
  std::vector<std::string> origins;
};

/// Returns the position of the candidate to use. It is called on the compiling thread.
using Chooser = std::function<std::size_t(const Choice&)>;

/// The place in a compile where a cost model makes a choice.
struct ChoicePoint {
  Topic topic;
  const graph::Node& node;
  Features features;
  /// A suffix for `Choice::subject`, which names an earlier choice on which the candidates depend.
  std::string detail{};

  /// Returns the choice, without its candidates.
  Choice describe() const;
};

/// Plans, keyed by their estimated costs. Those of equal cost keep the order in which they were added.
template <class Plan>
using RankedPlans = std::multimap<double, Plan>;

/// Returns the plan that `chooser` picks, or the first if there is no chooser. A plan must have a `name()`.
template <class Plan>
Plan choose(const Chooser& chooser, const ChoicePoint& point, const RankedPlans<Plan>& plans) {
  if (!chooser || plans.size() == 1) return plans.begin()->second;
  Choice choice = point.describe();
  for (const auto& [cost, plan] : plans) choice.candidates.push_back({plan.name(), cost});
  const std::size_t position = chooser(choice);
  invariant(position < plans.size(), "a chooser picks a candidate that does not exist");
  return std::next(plans.begin(), static_cast<std::ptrdiff_t>(position))->second;
}

}  // namespace ingot::loops
