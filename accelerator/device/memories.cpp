#include "device/memories.hpp"

#include <string>

namespace npu {
namespace {

std::string describe(Memory memory, Word entry) {
  constexpr std::array names{"constants", "tensors", "inputs", "weights", "accumulators"};
  return "entry " + std::to_string(entry) + " of the " + names[static_cast<std::size_t>(memory)];
}

template <class Byte>
std::span<Byte> entries_of(std::span<Byte> bytes, Memory memory, Word first, Word count) {
  const Word size = entry_bytes(memory);
  if (first < 0 || (first + count) * size > std::ssize(bytes))
    throw Fault(describe(memory, first < 0 ? first : first + count - 1) + " is out of range");
  return bytes.subspan(first * size, count * size);
}

}  // namespace

Memories::Memories(std::span<const std::byte> constants, std::span<std::byte> tensors)
    : constants_(constants) {
  constexpr std::array sizes{std::pair(Memory::inputs, input_entries),
                             std::pair(Memory::weights, weight_entries),
                             std::pair(Memory::accumulators, accumulator_entries)};
  for (const auto& [memory, entries] : sizes) {
    std::vector<std::byte>& scratchpad = scratchpads_.emplace_back(entries * entry_bytes(memory));
    bank(memory) = {scratchpad, std::vector<History>(entries)};
  }
  bank(Memory::tensors) = {tensors, std::vector<History>(tensors.size() / line_bytes)};
}

void Memories::set_current_queue(Queue queue, const Clock& clock) {
  queue_ = queue;
  clock_ = clock;
}

std::span<const std::byte> Memories::read(Memory memory, Word first, Word count) {
  if (memory == Memory::constants) return entries_of(constants_, memory, first, count);
  const std::span<std::byte> bytes = entries_of(bank(memory).bytes, memory, first, count);
  for (Word entry = first; entry < first + count; ++entry) {
    History& history = bank(memory).histories[entry];
    require_finished(history.written, memory, entry, "reads", "writes");
    history.read[queue_] = clock_[queue_];
  }
  return bytes;
}

std::span<std::byte> Memories::write(Memory memory, Word first, Word count) {
  const std::span<std::byte> bytes = entries_of(bank(memory).bytes, memory, first, count);
  for (Word entry = first; entry < first + count; ++entry) {
    History& history = bank(memory).histories[entry];
    require_finished(history.written, memory, entry, "writes", "writes");
    require_finished(history.read, memory, entry, "writes", "reads");
    history.written[queue_] = clock_[queue_];
  }
  return bytes;
}

void Memories::require_finished(const Clock& accesses, Memory memory, Word entry, const char* own,
                                const char* theirs) const {
  for (const Queue other : queues) {
    if (accesses[other] <= clock_[other]) continue;
    throw Fault(std::string("hazard: it ") + own + " " + describe(memory, entry) + ", which instruction " +
                std::to_string(accesses[other] - 1) + " " + theirs + ", and no token orders the two");
  }
}

}  // namespace npu
