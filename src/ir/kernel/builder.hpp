// Builds a Kernel IR function so that a schedule reads like the loop nest that it produces.
//
// Loop counters and addresses are dims, so the builder can tell from an address whether lanes are
// contiguous. It computes each pure value once, in the outermost scope where its operands are known.
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "ir/kernel/val.hpp"
#include "support/shape.hpp"

namespace ingot::kernel {

/// A register.
class Variable {
 public:
  explicit Variable(Val cell) : cell_(cell) {}

  Val get() const;
  void set(Val value) const;

 private:
  Val cell_;
};

class Builder {
 public:
  using Body = FunctionRef<void()>;
  using LoopBody = FunctionRef<void(const Dim&)>;

  explicit Builder(Processor processor = Processor::cpu);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Function finish() &&;

  Processor processor() const { return processor_; }

  // Values.
  /// A pointer's address is a multiple of `alignment`.
  Val parameter(Type type, std::int64_t alignment = 1);
  Val integer(DType dtype, std::int64_t value);
  Val real(DType dtype, double value);
  /// The bits of a constant or of a splat of one.
  std::optional<std::int64_t> constant_of(Val value) const;
  Variable variable(Val initial);
  Val local(DType dtype, std::int64_t elements);
  Val as_pointer(Val address, DType dtype);
  /// Notes that `value` was widened from these bits of a narrow dtype, so that narrowing it costs nothing.
  void remember_bits(Val value, DType narrow, Val bits) { bits_.try_emplace({value.id(), narrow}, bits); }
  std::optional<Val> bits_of(Val value, DType narrow) const;

  // Dims.
  void bind(const Dim& symbol, Val value);
  /// A symbol for an i64 that is known to be in [low, high].
  Dim symbol_for(Val value, std::int64_t low, const Dim& high);
  Val value(const Dim& dim);
  /// Whether no dim is negative.
  Val all_nonnegative(const std::vector<Dim>& dims);

  // Memory. Narrow floats load as f32, and are rounded when they are stored.
  Val address(Val pointer, const Dim& offset);
  Val load(Val pointer, const Dim& offset);
  void store(Val pointer, const Dim& offset, Val value);
  void prefetch(Val pointer, const Dim& offset);
  /// How often so far lanes were not side by side: in a load, a store or the division of an index.
  int scattered_accesses() const { return scattered_accesses_; }

  // Control. Counters go from 0 to `extent - 1`.
  void loop(const Dim& extent, LoopBody body);
  /// A loop whose steps do not depend on each other, and are taken `together` at a time with their
  /// instructions in turn. A processor looks too few instructions ahead to overlap long chains of arithmetic
  /// by itself.
  void interleaved_loop(const Dim& extent, std::int64_t together, LoopBody body);
  /// The same, with no loop.
  void interleave(std::int64_t steps, FunctionRef<void(std::int64_t)> body);
  void nest(const Shape& extents, FunctionRef<void(const Index&)> body);
  void parallel(const Shape& extents, FunctionRef<void(const Index&)> body);
  const Dim& tasks() const { return tasks_; }
  void repeat(FunctionRef<Val()> condition, Body body);
  void branch(Val condition, Body if_true, Body if_false);
  /// With a vector condition, masks the loads, stores and checks of `body`, and skips it if no lane is left.
  void when(Val condition, Body body);
  /// Ends the kernel with this failure unless the condition holds.
  void check(Val condition, const std::string& failure) { fail_unless(condition, failure, Opcode::leave); }
  /// The same, where it would be safe to go on. The threads of a team do.
  void expect(Val condition, const std::string& failure) {
    fail_unless(condition, failure, has_thread_blocks() ? Opcode::report : Opcode::leave);
  }
  /// Gives the status of a new failure.
  std::int32_t add_failure(std::string message);
  /// Fails with `status` unless the index is inside, and reports it and the extent. `how` is `leave`, or
  /// `report` for a thread of a team.
  void check_index(Val is_inside, Val index, Val extent, std::int32_t status, Opcode how);

  // Teams, which only a GPU has.
  /// Makes each task the work of this many threads, and gives the number of this one.
  Dim thread_in_block(std::int64_t threads);
  bool has_thread_blocks() const { return function_.threads > 1; }
  Val shared(DType dtype, std::int64_t elements);
  void barrier() { emit(Opcode::barrier, {}, {}); }
  /// Starts to copy a value to shared memory, if all its lanes come straight from one load. Says whether it
  /// did.
  bool copy_later(Val pointer, const Dim& offset, Val value);

  // Vectors.
  /// Runs `body` once, on `width` lanes of which the first `count` (at least one) are active.
  void lanes(int width, const Dim& count, LoopBody body);
  void lanes(int width, LoopBody body) { lanes(width, width, body); }
  /// A loop that takes `width` values of its counter at a time, and the rest under a mask.
  void vector_loop(const Dim& extent, int width, LoopBody body);
  /// `value` in the active lanes, and `otherwise` in the rest.
  Val in_active_lanes(Val value, Val otherwise);
  /// A scalar or vector as a vector of the current width.
  Val across_lanes(Val value) { return value.as(*this, {value.dtype(), vector_.width}); }

  /// Whether the scope that computed `value` is still open.
  bool is_visible(Val value) const;
  const Instruction& instruction(Val value) const { return function_[value.id()]; }
  Val emit(Opcode opcode, Type type, const std::vector<Val>& operands, std::int64_t immediate = 0,
           std::string text = {});

 private:
  struct Scope {
    int serial;
    Block block;
  };
  /// Where an instruction is: the depth of its scope, and which scope of that depth.
  struct Place {
    std::size_t depth;
    int serial;
  };
  struct VectorState {
    int width = 1;
    std::optional<Dim> lane;
    std::optional<Val> mask;
  };
  struct Access {
    std::vector<Val> operands;  ///< pointer, stride and mask
    int lanes;
    std::int64_t bytes_at_once = 0;
  };
  using Key = std::tuple<Opcode, DType, int, bool, std::vector<Id>, std::int64_t, std::string>;

  Val create(Instruction instruction, std::size_t depth);
  std::size_t depth_of(Val value) const { return places_[static_cast<std::size_t>(value.id())].depth; }
  Block scoped(Body body);
  void counted(Opcode opcode, const std::vector<Val>& bounds, const Dim& extent, LoopBody body);
  void control(Opcode opcode, Val condition, std::vector<Block> blocks);
  void fail_unless(Val condition, const std::string& failure, Opcode how);

  Val value(const Atom& atom);
  /// The dtype to compute a dim in.
  DType dtype_for(const Dim& dim) const;
  /// The terms of a sum, those that can be computed further out first.
  std::vector<Val> addends(const Dim& dim, DType dtype);
  bool varies(const Dim& dim);
  std::int64_t alignment_of(Val pointer) const;
  Access locate(Val pointer, const Dim& offset);
  std::optional<Val> load_runs(Val pointer, const Dim& offset);

  Processor processor_;
  Function function_;
  std::vector<Place> places_;
  std::vector<Scope> scopes_;
  std::map<Key, Id> pure_values_;
  std::map<std::string, Val> bindings_;
  std::map<Id, std::int64_t> alignments_;
  std::map<std::pair<Id, DType>, Val> bits_;
  VectorState vector_;
  Dim tasks_ = 1;
  int serials_ = 0;
  int scattered_accesses_ = 0;
};

}  // namespace ingot::kernel
