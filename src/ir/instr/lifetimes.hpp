// Liveness analysis: the live interval of each buffer over the linear order of instructions, as in
// linear-scan register allocation.
#pragma once

#include "ir/instr/ir.hpp"

namespace ingot::instr {

inline std::size_t index_of(BufferId id) { return static_cast<std::size_t>(id); }

/// A position in program order. An instruction with nested blocks takes one tick before them and one after.
using Time = std::int64_t;

struct Lifetime {
  std::vector<Time> accesses;  ///< ascending
  /// The last time at which the buffer is live. A buffer that is defined before a loop and used in it stays
  /// live until the loop ends, since the next iteration may read it.
  Time end = -1;

  Time begin() const { return accesses.front(); }
  /// Extends this lifetime to include `other`.
  void absorb(const Lifetime& other);
};

struct Span {
  Time begin;
  Time end;
};

struct Lifetimes {
  explicit Lifetimes(const Program& program);

  Lifetime& operator[](BufferId id) { return buffers[index_of(id)]; }

  /// Whether a call, other than a tail call, occurs within `lifetime`.
  bool spans_call(const Lifetime& lifetime) const;

  std::vector<Lifetime> buffers;
  /// The arena buffers that some instruction accesses, in ascending order.
  std::vector<BufferId> in_arena;
  std::vector<Time> calls;  ///< ascending, and without tail calls
  std::unordered_map<const Instruction*, Span> instructions;
};

/// Returns the interference graph: for each arena buffer, the other arena buffers whose lifetimes overlap its
/// own.
std::vector<std::vector<BufferId>> arena_conflicts(Lifetimes& lifetimes);

}  // namespace ingot::instr
