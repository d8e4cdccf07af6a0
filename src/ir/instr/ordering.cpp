// The `order` pass: reorders kernel launches to lower the peak of live memory, by Sethi-Ullman ordering
// generalized to values of different sizes.
//
// Each sequence of consecutive launches is scheduled depth first. Among a launch's arguments, the one whose
// computation needs the most memory beyond its own result goes first, which is the best depth-first order for
// a tree. The new order is kept only if its peak is lower. If a and b are large and their sums are small:
//
//   a = f(x); b = g(x); s = sum(a); t = sum(b)   =>   a = f(x); s = sum(a); b = g(x); t = sum(b)
#include <span>

#include "ir/instr/lifetimes.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::instr {
namespace {

using Order = std::vector<std::size_t>;

/// The dependency graph of a sequence of consecutive launches.
class LaunchGraph {
 public:
  LaunchGraph(const Program& program, Lifetimes& lifetimes, std::span<const Instruction> launches) {
    std::unordered_map<BufferId, std::size_t> producers;
    const Time end = lifetimes.instructions.at(&launches.back()).end;
    for (const Instruction& launch : launches) {
      const BufferId result = launch.operands[launch.as<Launch>()->arguments].buffer;
      // The parts of a concat all write one buffer, whose size may be a long formula.
      const auto earlier = producers.find(result);
      LaunchNode node{.bytes = earlier != producers.end()
                                   ? nodes_[earlier->second].bytes
                                   : static_cast<double>(estimate(program[result].type.bytes())),
                      .outlives = lifetimes[result].end > end};
      for (const Operand& operand : launch.operands) {
        const auto producer = producers.find(operand.buffer);
        if (producer != producers.end() && !contains(node.arguments, producer->second))
          node.arguments.push_back(producer->second);
      }
      std::ranges::sort(node.arguments, {},
                        [&](std::size_t i) { return std::pair(nodes_[i].bytes - nodes_[i].peak_need, i); });
      double held = 0;
      for (const std::size_t argument : node.arguments) {
        node.peak_need = std::max(node.peak_need, held + nodes_[argument].peak_need);
        held += nodes_[argument].bytes;
        ++nodes_[argument].readers;
      }
      node.peak_need = std::max(node.peak_need, held + node.bytes);
      producers[result] = nodes_.size();
      nodes_.push_back(std::move(node));
    }
  }

  Order depth_first() const {
    Order order;
    std::vector<std::size_t> visited_arguments(nodes_.size());
    std::vector<bool> is_done(nodes_.size());
    for (std::size_t root = 0; root < nodes_.size(); ++root) {
      if (nodes_[root].readers != 0) continue;
      for (Order stack{root}; !stack.empty();) {
        const std::size_t top = stack.back();
        if (visited_arguments[top] < nodes_[top].arguments.size()) {
          stack.push_back(nodes_[top].arguments[visited_arguments[top]++]);
          continue;
        }
        if (!is_done[top]) order.push_back(top);
        is_done[top] = true;
        stack.pop_back();
      }
    }
    return order;
  }

  /// Returns the peak of live bytes if the launches run in `order`.
  double peak(const Order& order) const {
    std::vector<int> readers = mapped(nodes_, [](const LaunchNode& node) { return node.readers; });
    double live = 0;
    double most = 0;
    for (const std::size_t i : order) {
      live += nodes_[i].bytes;
      most = std::max(most, live);
      for (const std::size_t argument : nodes_[i].arguments) {
        if (--readers[argument] == 0 && !nodes_[argument].outlives) live -= nodes_[argument].bytes;
      }
    }
    return most;
  }

 private:
  struct LaunchNode {
    double bytes;          ///< the estimated size of the result
    bool outlives;         ///< whether the result is live after the sequence
    Order arguments;       ///< the launches in the sequence whose results this one reads
    double peak_need = 0;  ///< the peak bytes needed to compute the result: its Sethi-Ullman number
    int readers = 0;
  };

  std::vector<LaunchNode> nodes_;
};

void order_block(const Program& program, Lifetimes& lifetimes, Block& block) {
  const auto is_launch = [](const Instruction& instruction) { return instruction.as<Launch>() != nullptr; };
  for (Instruction& instruction : block) {
    for (Block& inner : instruction.blocks) order_block(program, lifetimes, inner);
  }
  for (auto end = block.begin(); true;) {
    const auto begin = std::find_if(end, block.end(), is_launch);
    if (begin == block.end()) return;
    end = std::find_if_not(begin, block.end(), is_launch);
    const LaunchGraph launch_graph(program, lifetimes, {begin, end});
    const Order order = launch_graph.depth_first();
    Order original = order;
    std::ranges::sort(original);
    if (launch_graph.peak(order) < launch_graph.peak(original)) {
      std::ranges::move(mapped(order, [&](std::size_t i) { return std::move(begin[i]); }), begin);
    }
  }
}

}  // namespace

void order_for_least_memory(Program& program) {
  Lifetimes lifetimes(program);
  order_block(program, lifetimes, program.body);
}

}  // namespace ingot::instr
