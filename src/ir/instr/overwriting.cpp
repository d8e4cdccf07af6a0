// The `overwrite` pass: input-output aliasing (buffer donation), as for the weights of a training step.
//
// Code sinking moves the instructions that write aliased outputs, and those that depend on them, to the end
// of the program. That tail is the *commit*. Nothing in it can fail or be stopped. An output is computed in
// the arena instead, and copied at the very end, if its writer cannot sink or its input is read after the
// write. If %new_w aliases %w, and the gather can fail:
//
//   launch update(in %w, out %new_w)         =>   launch gather(in %w, in %i, out %y)
//   launch gather(in %w, in %i, out %y)           launch update(in %w, out %new_w)
#include <map>
#include <ranges>
#include <set>

#include "ir/instr/passes.hpp"

namespace ingot::instr {
namespace {

using enum Buffer::Kind;

bool cannot_fail(const Instruction& instruction) {
  const auto* launch = instruction.as<Launch>();
  if (launch == nullptr) return instruction.as<Copy>() != nullptr;
  return std::ranges::all_of(launch->variants,
                             [](const KernelVariant& each) { return each.failures.empty(); });
}

/// Returns the operands of an instruction and of all the instructions nested in it.
std::vector<Operand> operands_of(const Instruction& instruction) {
  std::vector<Operand> all = instruction.operands;
  for (const Block& block : instruction.blocks)
    for_each_instruction(block,
                         [&](const Instruction& inner) { all = joined(std::move(all), inner.operands); });
  return all;
}

/// The buffers that a set of instructions reads or writes.
class AccessSet {
 public:
  void add(const Instruction& instruction) {
    for (const Operand& operand : operands_of(instruction))
      is_written_[operand.buffer] |= operand.access != Access::in;
  }

  /// Whether `instruction` has a data dependence with the set, so that the two cannot be reordered.
  bool conflicts_with(const Instruction& instruction) const {
    return std::ranges::any_of(operands_of(instruction), [&](const Operand& operand) {
      const auto found = is_written_.find(operand.buffer);
      return found != is_written_.end() && (found->second || operand.access != Access::in);
    });
  }

 private:
  std::unordered_map<BufferId, bool> is_written_;
};

class Overwriting {
 public:
  Overwriting(Program& program, std::size_t count) : program_(program), count_(std::int64_t(count)) {}

  void run() {
    Block& body = program_.body;
    const auto end = std::ranges::find_if(body, is_function);
    const Block functions(end, body.end());
    body.erase(end, body.end());

    const std::size_t commit = sink_writers();
    for (Instruction& instruction : std::span(body).subspan(commit)) {
      if (auto* launch = std::get_if<Launch>(&instruction.action)) launch->is_stoppable = false;
    }
    redirect_to_arena(find_unsafe(commit));
    if (program_.is_on_device) await_failures(commit);
    body = joined(std::move(body), functions);
  }

 private:
  /// Returns the operand's input or output number, if its buffer has this `kind` and is one of the aliased
  /// ones.
  std::optional<std::int64_t> aliased_number(const Operand& operand, Buffer::Kind kind) const {
    const Buffer& buffer = program_[operand.buffer];
    return buffer.kind == kind && buffer.place.value() < count_ ? buffer.place.constant() : std::nullopt;
  }

  bool writes_aliased_output(const Operand& operand) const {
    return operand.access != Access::in && aliased_number(operand, output);
  }

  /// Whether an instruction uses a counted buffer, which may be an alias of an input.
  bool may_alias_input(const Instruction& instruction) const {
    return std::ranges::any_of(instruction.operands,
                               [&](const Operand& x) { return program_[x.buffer].kind == counted; });
  }

  /// Moves the writers of aliased outputs to the end, and returns the position at which the commit starts.
  std::size_t sink_writers() {
    Block& body = program_.body;
    std::vector<bool> can_sink(body.size());
    AccessSet fixed;
    for (std::size_t i = body.size(); i-- > 0;) {
      can_sink[i] = cannot_fail(body[i]) && !may_alias_input(body[i]) && !fixed.conflicts_with(body[i]);
      if (!can_sink[i]) fixed.add(body[i]);
    }
    Block before_commit;
    Block in_commit;
    AccessSet sunk;
    for (std::size_t i = 0; i < body.size(); ++i) {
      const bool writes =
          std::ranges::any_of(body[i].operands, [&](const Operand& x) { return writes_aliased_output(x); });
      const bool sinks = can_sink[i] && (writes || sunk.conflicts_with(body[i]));
      if (sinks) sunk.add(body[i]);
      (sinks ? in_commit : before_commit).push_back(std::move(body[i]));
    }
    const std::size_t commit = before_commit.size();
    body = joined(std::move(before_commit), in_commit);
    return commit;
  }

  /// Whether a launch reads each element of its operand `argument` only to compute the same element of output
  /// `number`.
  bool updates_in_place(const Instruction& instruction, std::size_t argument, std::int64_t number) const {
    const auto* launch = instruction.as<Launch>();
    return launch != nullptr && contains(launch->overwritable, argument) &&
           aliased_number(instruction.operands[launch->arguments], output) == number &&
           instruction.operands[argument].offset == instruction.operands[launch->arguments].offset;
  }

  /// Returns the aliased outputs that are written before the commit, or before the last read of their inputs.
  std::set<BufferId> find_unsafe(std::size_t commit) const {
    std::map<std::int64_t, BufferId> written;
    std::set<BufferId> unsafe;
    for (std::size_t i = 0; i < program_.body.size(); ++i) {
      const Instruction& instruction = program_.body[i];
      if (instruction.as<Allocate>() != nullptr) continue;
      const std::vector<Operand> operands = operands_of(instruction);
      std::set<std::int64_t> first_written_here;
      for (const Operand& operand :
           operands | std::views::filter([&](const Operand& x) { return writes_aliased_output(x); })) {
        const std::int64_t number = program_[operand.buffer].place.value();
        if (written.emplace(number, operand.buffer).second) first_written_here.insert(number);
        if (i < commit) unsafe.insert(operand.buffer);
      }
      for (std::size_t k = 0; k < operands.size(); ++k) {
        const auto number = aliased_number(operands[k], input);
        if (number && written.contains(*number) &&
            !(first_written_here.contains(*number) && updates_in_place(instruction, k, *number)))
          unsafe.insert(written.at(*number));
      }
    }
    return unsafe;
  }

  /// Redirects `outputs` to new arena buffers, and appends copies from those to the real outputs.
  void redirect_to_arena(const std::set<BufferId>& outputs) {
    std::map<BufferId, BufferId> temporaries;
    for (const BufferId id : outputs) temporaries[id] = program_.declare({arena, program_[id].type}).buffer;
    for_each_instruction(program_.body, [&](Instruction& instruction) {
      for (Operand& operand : instruction.operands) {
        if (instruction.as<Allocate>() == nullptr && temporaries.contains(operand.buffer))
          operand.buffer = temporaries.at(operand.buffer);
      }
    });
    for (const auto& [id, staged] : temporaries)
      program_.body.push_back({Copy{program_[id].type.bytes()}, {{id, 0, Access::out}, {staged, 0}}});
  }

  /// Inserts a dummy read before the commit. A device keeps running after a kernel fails, and the host learns
  /// of the failure only when it reads a value back.
  void await_failures(std::size_t commit) {
    const Tensor zero = Tensor::of_integers(DType::i64, {}, {0});
    const Instruction read{Read{Dim::symbol("#commit"), "the commit"},
                           {program_.declare({weight, zero.type(), 0, zero})}};
    program_.body.insert(program_.body.begin() + std::ptrdiff_t(commit), read);
  }

  Program& program_;
  std::int64_t count_;
};

}  // namespace

void allow_overwriting(Program& program, std::size_t count) {
  if (count > 0) Overwriting(program, count).run();
}

}  // namespace ingot::instr
