#include "ir/interpreter/kernel_evaluator.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "ir/interpreter/lane_arithmetic.hpp"
#include "support/stopping.hpp"

namespace ingot::interpreter {
namespace {

using kernel::Id;
using kernel::Instruction;
using kernel::Opcode;

std::int64_t lane_bytes(kernel::Type type) { return type.is_pointer ? 8 : size_of(type.dtype); }

template <class T>
T& lane(std::byte* lanes, int number = 0) {
  return reinterpret_cast<T*>(lanes)[number];
}

void copy_element(std::byte* to, const std::byte* from, std::int64_t bytes) {
  // Constant sizes become single moves.
  switch (bytes) {
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    default: std::memcpy(to, from, bytes);
  }
}

class Evaluator {
 public:
  explicit Evaluator(const kernel::Function& function) : function_(function) {
    for (const Instruction& instruction : function.instructions) {
      const std::int64_t words =
          instruction.type.lanes + (instruction.opcode == Opcode::local ? instruction.immediate : 0);
      slots_.push_back(
          {std::vector<std::int64_t>(words), instruction.type.lanes, lane_bytes(instruction.type)});
    }
    for (std::size_t i = 0; i < slots_.size(); ++i) prepare(function.instructions[i], slots_[i]);
  }

  KernelStatus run(std::span<const std::int64_t> arguments) {
    for (std::size_t i = 0; i < arguments.size(); ++i) word(function_.parameters.at(i)) = arguments[i];
    run(function_.body);
    return outcome_.value_or(KernelStatus());
  }

 private:
  /// The storage of one instruction's result, and the function that computes it if the instruction is
  /// lanewise.
  struct Slot {
    std::vector<std::int64_t> words;
    int count;
    std::int64_t lane_bytes;
    LaneFunction function = nullptr;
    Lanes lanes{};

    std::byte* data() { return reinterpret_cast<std::byte*>(words.data()); }
    std::int64_t bytes() const { return count * lane_bytes; }
  };

  Slot& slot(Id id) { return slots_[static_cast<std::size_t>(id)]; }
  std::int64_t& word(Id id) { return slot(id).words[0]; }
  bool truth(Id id, int number = 0) { return lane<bool>(slot(id).data(), number); }

  void prepare(const Instruction& instruction, Slot& own) {
    const kernel::Type type = instruction.type;
    if (instruction.opcode == Opcode::constant) {
      const auto real = std::bit_cast<double>(instruction.immediate);
      own.words[0] = instruction.immediate;
      if (type.dtype == DType::f32) lane<float>(own.data()) = static_cast<float>(real);
    } else if (instruction.opcode == Opcode::lane_number) {
      for (int i = 0; i < type.lanes; ++i) own.words[i] = i;
    } else if (instruction.opcode == Opcode::local) {
      own.words[0] = reinterpret_cast<std::int64_t>(own.words.data() + 1);
    } else if (is_pure(instruction.opcode) && !instruction.operands.empty() && !type.is_pointer) {
      const kernel::Type last = function_[instruction.operands.back()].type;
      if (!last.is_pointer) own.function = lane_function(instruction, last.dtype);
      own.lanes = {own.data(), {}, type.lanes};
      std::ranges::transform(instruction.operands, own.lanes.operands.begin(),
                             [&](Id id) { return slot(id).data(); });
    }
  }

  void run(const kernel::Block& block) {
    constexpr std::uint32_t blocks_between_checks = 1024;
    if (++blocks_run_ % blocks_between_checks == 0) check_stop();
    for (const Id id : block) {
      if (Slot& own = slot(id); own.function != nullptr) {
        own.function(own.lanes);
      } else {
        step(function_[id], own);
        if (outcome_) return;
      }
    }
  }

  /// Copies between the lanes of `value` and memory.
  /// The operands are the pointer, the stride in elements, the mask and, for a store, the value.
  void access(const Instruction& instruction, Slot& value, bool stores) {
    const Id pointer = instruction.operands[0];
    const Id mask = instruction.operands[2];
    const int lanes = value.count;
    const bool is_masked = slot(mask).count > 1;
    const bool is_gather = slot(pointer).count > 1;
    const std::int64_t bytes = value.lane_bytes;
    const std::int64_t stride = word(instruction.operands[1]) * bytes;
    auto* const base = lane<std::byte*>(slot(pointer).data());
    if (lanes > 1 && !is_masked && !is_gather && stride == bytes) {
      std::memcpy(stores ? base : value.data(), stores ? value.data() : base, lanes * bytes);
      return;
    }
    if (is_masked && !stores) std::ranges::fill(value.words, 0);
    for (int i = 0; i < lanes; ++i) {
      if (is_masked && !truth(mask, i)) continue;
      std::byte* const memory = is_gather ? lane<std::byte*>(slot(pointer).data(), i) : base + (i * stride);
      std::byte* const own = value.data() + (i * bytes);
      copy_element(stores ? memory : own, stores ? own : memory, bytes);
    }
  }

  void permute(const Instruction& instruction, Slot& own) {
    const int lanes = slot(instruction.operands[0]).count;
    for (int i = 0; i < own.count; ++i) {
      const int pick = std::max(instruction.picks[i], 0);
      copy_element(own.data() + (i * own.lane_bytes),
                   slot(instruction.operands[pick / lanes]).data() + (pick % lanes * own.lane_bytes),
                   own.lane_bytes);
    }
  }

  void run_loop(const Instruction& loop, Slot& counter, std::int64_t begin, std::int64_t end) {
    for (counter.words[0] = begin; counter.words[0] < end && !outcome_; ++counter.words[0])
      run(loop.blocks[0]);
  }

  void step(const Instruction& instruction, Slot& own) {
    const std::vector<Id>& operands = instruction.operands;
    const std::int64_t bytes = own.bytes();
    switch (instruction.opcode) {
      case Opcode::splat:
        copy_element(own.data(), slot(operands[0]).data(), slot(operands[0]).bytes());
        for (std::int64_t done = slot(operands[0]).bytes(); done < bytes; done *= 2) {
          std::memcpy(own.data() + done, own.data(), std::min(done, bytes - done));
        }
        break;
      case Opcode::take_lanes:
      case Opcode::convert:
      case Opcode::bitcast:
      case Opcode::read:
        std::memcpy(own.data(), slot(operands[0]).data() + (instruction.immediate * own.lane_bytes), bytes);
        break;
      case Opcode::permute: permute(instruction, own); break;
      case Opcode::look_up:
        for (int i = 0; i < own.count; ++i)
          own.data()[i] =
              static_cast<std::byte>(instruction.picks[lane<std::uint8_t>(slot(operands[0]).data(), i)]);
        break;
      case Opcode::write:
        std::memcpy(slot(operands[0]).data(), slot(operands[1]).data(), slot(operands[0]).bytes());
        break;
      case Opcode::any:
        own.words[0] = std::memchr(slot(operands[0]).data(), 1, slot(operands[0]).count) != nullptr ? 1 : 0;
        break;
      case Opcode::advance: {
        const std::uint64_t size = size_of(instruction.type.dtype);
        for (int i = 0; i < own.count; ++i)
          own.words[i] = slot(operands[0]).words[i] + (slot(operands[1]).words[i] * size);
        break;
      }
      case Opcode::load: access(instruction, own, false); break;
      case Opcode::store: access(instruction, slot(operands[3]), true); break;
      case Opcode::loop: run_loop(instruction, own, word(operands[0]), word(operands[1])); break;
      case Opcode::parallel: run_loop(instruction, own, 0, word(operands[0])); break;
      case Opcode::repeat:
        for (run(instruction.blocks[0]); !outcome_ && truth(operands[0]);) {
          run(instruction.blocks[1]);
          if (!outcome_) run(instruction.blocks[0]);
        }
        break;
      case Opcode::branch: run(instruction.blocks[truth(operands[0]) ? 0 : 1]); break;
      case Opcode::leave:
        outcome_ = {lane<std::int32_t>(slot(operands[0]).data())};
        if (operands.size() > 1) outcome_ = {outcome_->status, word(operands[1]), word(operands[2])};
        break;
      case Opcode::constant:
      case Opcode::lane_number:
      case Opcode::local:
      case Opcode::variable:
      case Opcode::prefetch: break;
      default: broken(fmt::format("the interpreter cannot run `{}`", traits(instruction.opcode).name));
    }
  }

  const kernel::Function& function_;
  std::vector<Slot> slots_;
  std::optional<KernelStatus> outcome_;
  std::uint32_t blocks_run_ = 0;
};

}  // namespace

KernelStatus evaluate(const kernel::Function& function, std::span<const std::int64_t> arguments) {
  return Evaluator(function).run(arguments);
}

}  // namespace ingot::interpreter
