#pragma once

#include "ir/instr/ir.hpp"

namespace ingot::instr {

inline std::size_t index_of(BufferId id) { return static_cast<std::size_t>(id); }

/// Time counts instructions in program order. One that holds blocks has a tick before them and one after.
using Time = std::int64_t;

struct Lifetime {
  std::vector<Time> accesses;  ///< ascending
  /// When the contents stop mattering. A loop may read on its next turn what was written before it.
  Time end = -1;

  Time begin() const { return accesses.front(); }
  void absorb(const Lifetime& other);
};

struct Span {
  Time begin;
  Time end;
};

struct Lifetimes {
  explicit Lifetimes(const Program& program);

  Lifetime& operator[](BufferId id) { return buffers[index_of(id)]; }

  bool spans_call(const Lifetime& lifetime) const;

  std::vector<Lifetime> buffers;
  std::vector<Time> calls;  ///< ascending, and without tail calls
  std::unordered_map<const Instruction*, Span> instructions;
};

/// For each arena buffer, the others that are live at some time when it is.
std::vector<std::vector<BufferId>> arena_conflicts(const Program& program);

}  // namespace ingot::instr
