// The device's memories, with a vector-clock race detector. Two queues may touch the same entry, at least one
// of them to write it, only if a chain of tokens leads from the first instruction to the second. So a missing
// token is an error even if the timing happens to hide it.
#pragma once

#include <span>

#include "device/isa.hpp"

namespace npu {

class Memories {
 public:
  /// The scratchpads start as zeros.
  Memories(std::span<const std::byte> constants, std::span<std::byte> tensors);

  /// Sets the queue that makes the following accesses. Its own element of `clock` is just past its current
  /// instruction.
  void set_current_queue(Queue queue, const Clock& clock);

  /// Both functions throw a `Fault` for a hazard, or for entries that do not exist.
  std::span<const std::byte> read(Memory memory, Word first, Word count = 1);
  std::span<std::byte> write(Memory memory, Word first, Word count = 1);

 private:
  /// For each queue, the position just past its last instruction that read an entry, and that wrote it.
  struct History {
    Clock read{};
    Clock written{};
  };

  struct Bank {
    std::span<std::byte> bytes;
    std::vector<History> histories;
  };

  void require_finished(const Clock& accesses, Memory memory, Word entry, const char* own,
                        const char* theirs) const;
  Bank& bank(Memory memory) { return banks_[static_cast<std::size_t>(memory)]; }

  std::span<const std::byte> constants_;
  std::vector<std::vector<std::byte>> scratchpads_;
  /// A bank for each `Memory`. The constants' bank is empty: nothing writes them, so they need no history.
  std::array<Bank, 5> banks_;
  Queue queue_ = load_queue;
  Clock clock_{};
};

}  // namespace npu
