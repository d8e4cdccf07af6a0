// Orders launches for the least peak memory. Within each run of launches, it computes what each result needs
// depth first, and of a launch's arguments first the one whose computation needs the most beyond what it
// leaves behind, which is the best order for a tree. The new order stands only if its peak is lower.
#include <span>

#include "ir/instr/lifetimes.hpp"
#include "ir/instr/passes.hpp"

namespace ingot::instr {
namespace {

using Order = std::vector<std::size_t>;

class Run {
 public:
  Run(const Program& program, Lifetimes& lifetimes, std::span<const Instruction> launches) {
    std::unordered_map<BufferId, std::size_t> makers;
    const Time end = lifetimes.instructions.at(&launches.back()).end;
    for (const Instruction& launch : launches) {
      const BufferId result = launch.operands[launch.as<Launch>()->arguments].buffer;
      Step step{.bytes = static_cast<double>(estimate(program[result].type.bytes())),
                .outlives = lifetimes[result].end > end};
      for (const Operand& operand : launch.operands) {
        const auto maker = makers.find(operand.buffer);
        if (maker != makers.end() && !contains(step.arguments, maker->second))
          step.arguments.push_back(maker->second);
      }
      std::ranges::sort(step.arguments, {},
                        [&](std::size_t i) { return std::pair(steps_[i].bytes - steps_[i].need, i); });
      double held = 0;
      for (const std::size_t argument : step.arguments) {
        step.need = std::max(step.need, held + steps_[argument].need);
        held += steps_[argument].bytes;
        ++steps_[argument].readers;
      }
      step.need = std::max(step.need, held + step.bytes);
      makers[result] = steps_.size();
      steps_.push_back(std::move(step));
    }
  }

  Order depth_first() const {
    Order order;
    std::vector<std::size_t> visited_arguments(steps_.size());
    std::vector<bool> is_done(steps_.size());
    for (std::size_t root = 0; root < steps_.size(); ++root) {
      if (steps_[root].readers != 0) continue;
      for (Order stack{root}; !stack.empty();) {
        const std::size_t top = stack.back();
        if (visited_arguments[top] < steps_[top].arguments.size()) {
          stack.push_back(steps_[top].arguments[visited_arguments[top]++]);
          continue;
        }
        if (!is_done[top]) order.push_back(top);
        is_done[top] = true;
        stack.pop_back();
      }
    }
    return order;
  }

  double peak(const Order& order) const {
    std::vector<int> readers = mapped(steps_, [](const Step& step) { return step.readers; });
    double live = 0;
    double most = 0;
    for (const std::size_t i : order) {
      live += steps_[i].bytes;
      most = std::max(most, live);
      for (const std::size_t argument : steps_[i].arguments) {
        if (--readers[argument] == 0 && !steps_[argument].outlives) live -= steps_[argument].bytes;
      }
    }
    return most;
  }

 private:
  struct Step {
    double bytes;
    bool outlives;
    Order arguments;  ///< those that the run computes
    double need = 0;
    int readers = 0;
  };

  std::vector<Step> steps_;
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
    const Run run(program, lifetimes, {begin, end});
    const Order order = run.depth_first();
    Order original = order;
    std::ranges::sort(original);
    if (run.peak(order) < run.peak(original)) {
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
