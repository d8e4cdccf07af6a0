// The `place` pass: static memory planning, which assigns offsets to weights and arena buffers.
//
// Arena buffers whose lifetimes do not overlap may share memory. stacking.cpp chooses which buffer is above
// which, using sample values of the dims. Each offset is then the symbolic maximum of the ends of the buffers
// below, so the layout is valid for every shape and has no gaps beyond those that the order forces.
//
// For example, if %a and %b are never live together, and %c is live with both and is stacked above them:
//
//   %a at 0, %b at 0, %c at max(size(%a), size(%b))
#include <utility>

#include "ir/instr/abbreviations.hpp"
#include "ir/instr/passes.hpp"
#include "ir/instr/stacking.hpp"
#include "ir/ops/generators.hpp"
#include "support/stopping.hpp"

namespace ingot::instr {
namespace {

constexpr std::int64_t alignment = 64;

/// Returns a buffer's aligned size. It is clamped at 0, because a buffer in a branch that the current dims
/// cannot reach may have a negative size.
Dim padded_size(const Buffer& buffer) { return max(round_up(buffer.type.bytes(), alignment), 0); }

/// A point at which sizes are evaluated: one value for every input dim, and a number of workers.
struct Sample {
  std::int64_t dim;
  std::int64_t workers;

  std::int64_t evaluate(const Dim& bytes) const {
    const auto value_of = [&](const Atom& symbol) -> std::optional<Dim> {
      const bool is_workers = symbol.name == instr::workers().name();
      return std::clamp(is_workers ? workers : dim, symbol.range.low, symbol.range.high);
    };
    try {
      return std::clamp<std::int64_t>(substitute(bytes, value_of).value(), 1, dim_range.high);
    } catch (const DimOverflow&) {
      return dim_range.high;
    }
  }
};

/// The samples range from arenas that are mostly scratch memory to arenas that are mostly tensors.
constexpr std::array<Sample, std::tuple_size_v<Sampled>> samples{
    {{2, 4}, {1, 1}, {8, 1}, {32, 16}, {32, 1}, {256, 1}}};

void place_arena(Program& program) {
  Lifetimes lifetimes(program);
  const std::vector<BufferId>& buffers = lifetimes.in_arena;
  const auto box_of = [&](BufferId id) -> std::size_t {
    return std::ranges::lower_bound(buffers, id) - buffers.begin();
  };
  const std::vector<Dim> sizes = mapped(buffers, [&](BufferId id) { return padded_size(program[id]); });
  const auto conflicts = arena_conflicts(lifetimes);
  std::vector<Box> boxes;
  for (const BufferId id : buffers) {
    Box box{.life = {lifetimes[id].begin(), lifetimes[id].end},
            .conflicts = mapped(conflicts[index_of(id)], box_of)};
    std::ranges::transform(samples, box.size.begin(),
                           [&](const Sample& sample) { return sample.evaluate(sizes[boxes.size()]); });
    boxes.push_back(std::move(box));
  }

  Abbreviations names;
  std::vector<Dim> ends(boxes.size());
  std::vector<bool> is_covered(boxes.size());
  for (const auto& [box, supports] : stack_boxes(boxes)) {
    Dims support_ends;
    for (const std::size_t support : supports) {
      support_ends.insert(ends[support]);
      is_covered[support] = true;
    }
    Buffer& buffer = program[buffers[box]];
    buffer.place = names.greatest(support_ends);
    ends[box] = buffer.place + names.shorten(sizes[box]);
  }
  Dims tops;
  for (std::size_t box = 0; box < boxes.size(); ++box) {
    if (!is_covered[box]) tops.insert(ends[box]);
  }
  program.arena_bytes = names.greatest(tops);
  program.layout = joined(std::move(program.layout), std::move(names).definitions());
}

/// Places weights in order of first use, so that hardware prefetching continues from one kernel's weights
/// into the next kernel's.
void place_weights(Program& program) {
  std::vector<bool> is_placed(program.buffers.size());
  for_each_instruction(program.body, [&](const Instruction& instruction) {
    for (const Operand& operand : instruction.operands) {
      Buffer& buffer = program[operand.buffer];
      if (buffer.kind != Buffer::Kind::weight || is_placed[index_of(operand.buffer)]) continue;
      is_placed[index_of(operand.buffer)] = true;
      buffer.place = program.weight_bytes;
      program.weight_bytes += padded_size(buffer);
    }
  });
  for (std::size_t i = 0; i < program.buffers.size(); ++i) {
    if (!is_placed[i]) program.buffers[i].weight = {};
  }
}

}  // namespace

void place_buffers(Program& program) {
  place_weights(program);
  place_arena(program);
}

void share_weights(Program& program, const Program& other) {
  const auto hash_of = [](const Buffer& buffer) { return graph::hash(ops::Constant(buffer.weight)); };
  std::unordered_map<std::size_t, std::vector<const Buffer*>> by_hash;
  for (const Buffer& buffer : other.buffers) {
    if (buffer.weight.elements() != 0) by_hash[hash_of(buffer)].push_back(&buffer);
  }
  program.weight_bytes = other.weight_bytes;
  for (Buffer& buffer : program.buffers) {
    if (buffer.weight.elements() == 0) continue;
    check_stop();
    const std::vector<const Buffer*>& candidates = by_hash[hash_of(buffer)];
    const auto known = std::ranges::find(candidates, buffer.weight, &Buffer::weight);
    if (known != candidates.end()) {
      buffer.place = (*known)->place;
      buffer.weight = {};
    } else {
      buffer.place = std::exchange(program.weight_bytes, program.weight_bytes + padded_size(buffer));
    }
  }
}

void copy_weights(const Program& program, std::byte* memory) {
  for (const Buffer& buffer : program.buffers) {
    check_stop();
    if (buffer.kind == Buffer::Kind::weight) buffer.weight.copy_to(memory + buffer.place.value());
  }
}

}  // namespace ingot::instr
