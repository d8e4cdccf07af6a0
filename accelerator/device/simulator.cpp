// Discrete-event simulation. Among the instructions at the heads of the queues whose tokens have been sent,
// the one that can start first runs next. So program order means nothing between queues, as in hardware.
#include "device/simulator.hpp"

#include <algorithm>
#include <deque>
#include <optional>
#include <string>

#include "device/units.hpp"

namespace npu {
namespace {

/// The end of an instruction, and all that is known to have finished by then. A token carries one.
struct Timestamp {
  Word cycle = 0;
  Clock clock{};
};

struct QueueState {
  /// The positions in the program of the instructions that have yet to run.
  std::deque<std::int32_t> pending;
  Timestamp now;
  /// The tokens that have arrived and not been taken, by sender.
  ByQueue<std::deque<Timestamp>> tokens;
};

class Simulation {
 public:
  Simulation(std::span<const Instruction> instructions, Memories& memories, Counters& counters)
      : instructions_(instructions), memories_(memories), counters_(counters) {
    for (std::int32_t position = 0; position < std::ssize(instructions); ++position)
      states_[instructions[position].queue()].pending.push_back(position);
  }

  void run() {
    while (const std::optional<Queue> queue = first_to_start()) advance(*queue);
    Word end = 0;
    for (const QueueState& state : states_) {
      if (!state.pending.empty())
        throw Fault(name_of(state.pending.front()) + ": deadlock: it waits for a token that never comes");
      end = std::max(end, state.now.cycle);
    }
    for (const QueueState& state : states_) {
      if (std::ranges::any_of(state.tokens, [](const auto& tokens) { return !tokens.empty(); }))
        throw Fault("a token is left at the end of the program");
    }
    counters_.cycles += end;
  }

 private:
  static std::string name_of(std::int32_t position) { return "instruction " + std::to_string(position); }

  /// Returns the cycle at which a queue's next instruction can start, or nullopt if there is none or it still
  /// needs a token.
  std::optional<Word> start_of(const QueueState& state) const {
    if (state.pending.empty()) return std::nullopt;
    Word start = state.now.cycle;
    for (const Queue sender : queues) {
      if (!instructions_[state.pending.front()].waits[sender]) continue;
      if (state.tokens[sender].empty()) return std::nullopt;
      start = std::max(start, state.tokens[sender].front().cycle);
    }
    return start;
  }

  std::optional<Queue> first_to_start() const {
    std::optional<Queue> first;
    for (const Queue queue : queues) {
      const std::optional<Word> start = start_of(states_[queue]);
      if (start && (!first || start < start_of(states_[*first]))) first = queue;
    }
    return first;
  }

  void advance(Queue queue) {
    QueueState& state = states_[queue];
    const std::int32_t position = state.pending.front();
    const Instruction& instruction = instructions_[position];
    state.pending.pop_front();
    for (const Queue sender : queues) {
      if (!instruction.waits[sender]) continue;
      stall_until(queue, state.tokens[sender].front().cycle);
      merge_clock(state.now.clock, state.tokens[sender].front().clock);
      state.tokens[sender].pop_front();
    }

    state.now.clock[queue] = position + 1;
    memories_.set_current_queue(queue, state.now.clock);
    spend(instruction, execute_at(position));

    for (const Queue receiver : queues) {
      if (instruction.signals[receiver]) states_[receiver].tokens[queue].push_back(state.now);
    }
  }

  Cost execute_at(std::int32_t position) {
    try {
      return std::visit([&](const auto& work) { return execute(work, memories_); },
                        instructions_[position].work);
    } catch (const Fault& fault) {
      throw Fault(name_of(position) + ": " + fault.what());
    }
  }

  void spend(const Instruction& instruction, const Cost& cost) {
    const Queue queue = instruction.queue();
    Word& cycle = states_[queue].now.cycle;
    if (cost.bus_cycles > 0) {
      cycle += latency_cycles;
      stall_until(queue, bus_free_at_);
      bus_free_at_ = cycle += cost.bus_cycles;
    }
    cycle += cost.cycles;

    ++counters_.instructions;
    counters_.bus_cycles += cost.bus_cycles;
    counters_.bytes[queue] += cost.bus_bytes;
    if (std::holds_alternative<Multiply>(instruction.work)) counters_.matrix_cycles += cost.cycles;
    if (std::holds_alternative<Compute>(instruction.work)) counters_.vector_cycles += cost.cycles;
  }

  void stall_until(Queue queue, Word cycle) {
    const Word stall = std::max<Word>(cycle - states_[queue].now.cycle, 0);
    counters_.stall_cycles[queue] += stall;
    states_[queue].now.cycle += stall;
  }

  std::span<const Instruction> instructions_;
  Memories& memories_;
  Counters& counters_;
  ByQueue<QueueState> states_;
  Word bus_free_at_ = 0;
};

}  // namespace

void simulate(std::span<const Instruction> instructions, std::span<const std::byte> constants,
              std::span<std::byte> tensors, Counters& counters) {
  Memories memories(constants, tensors);
  Simulation(instructions, memories, counters).run();
}

}  // namespace npu
