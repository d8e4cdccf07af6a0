#include "ir/instr/lifetimes.hpp"

namespace ingot::instr {
namespace {

/// Numbers the instructions in program order, and records each access to a buffer.
class LifetimeBuilder {
 public:
  explicit LifetimeBuilder(Lifetimes& lifetimes) : lifetimes_(lifetimes) {}

  void run(const Block& block) {
    for (const Instruction& instruction : block) {
      const Time begin = ++now_;
      const bool is_loop = instruction.as<Loop>() != nullptr;
      if (is_loop) loops_.push_back({begin, {}});
      if (const auto* call = instruction.as<Call>(); call != nullptr && !call->is_tail)
        lifetimes_.calls.push_back(now_);
      for (const Operand& operand : instruction.operands) record_access(lifetimes_[operand.buffer]);
      for (const Block& inner : instruction.blocks) run(inner);
      if (!instruction.blocks.empty()) ++now_;
      if (is_loop) {
        for (Lifetime* outer : loops_.back().outer_buffers) outer->end = now_;
        loops_.pop_back();
      }
      lifetimes_.instructions[&instruction] = {begin, now_};
    }
  }

 private:
  struct OpenLoop {
    Time begin;
    std::vector<Lifetime*> outer_buffers;
  };

  void record_access(Lifetime& lifetime) {
    lifetime.accesses.push_back(now_);
    lifetime.end = now_;
    const auto outermost =
        std::ranges::find_if(loops_, [&](const OpenLoop& loop) { return loop.begin > lifetime.begin(); });
    if (outermost != loops_.end()) outermost->outer_buffers.push_back(&lifetime);
  }

  Lifetimes& lifetimes_;
  std::vector<OpenLoop> loops_;
  Time now_ = -1;
};

}  // namespace

void Lifetime::absorb(const Lifetime& other) {
  const auto middle = accesses.insert(accesses.end(), other.accesses.begin(), other.accesses.end());
  if (middle != accesses.begin() && middle != accesses.end() && *middle < *std::prev(middle))
    std::ranges::sort(accesses);
  end = std::max(end, other.end);
}

Lifetimes::Lifetimes(const Program& program) : buffers(program.buffers.size()) {
  LifetimeBuilder(*this).run(program.body);
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (program.buffers[i].kind == Buffer::Kind::arena && !buffers[i].accesses.empty())
      in_arena.push_back(static_cast<BufferId>(i));
  }
}

bool Lifetimes::spans_call(const Lifetime& lifetime) const {
  if (lifetime.accesses.empty()) return false;
  const auto next = std::ranges::upper_bound(calls, lifetime.begin());
  return next != calls.end() && *next < lifetime.end;
}

std::vector<std::vector<BufferId>> arena_conflicts(Lifetimes& lifetimes) {
  std::vector<BufferId> buffers = lifetimes.in_arena;
  std::ranges::sort(buffers, {}, [&](BufferId id) { return std::pair(lifetimes[id].begin(), id); });

  std::vector<std::vector<BufferId>> conflicts(lifetimes.buffers.size());
  std::vector<BufferId> live;
  for (const BufferId id : buffers) {
    std::erase_if(live, [&](BufferId other) { return lifetimes[other].end < lifetimes[id].begin(); });
    for (const BufferId other : live) conflicts[index_of(other)].push_back(id);
    conflicts[index_of(id)] = live;
    live.push_back(id);
  }
  return conflicts;
}

}  // namespace ingot::instr
