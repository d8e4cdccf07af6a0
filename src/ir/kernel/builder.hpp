// Builds a Kernel IR function so that a schedule reads like the loop nest that it produces.
//
// Loop counters and addresses are dims, so the builder can tell from an address whether lanes are
// contiguous. The builder computes each pure value once (value numbering), in the outermost scope where its
// operands are known (loop-invariant code motion). For example, this code copies n elements, 8 at a time:
//
//   code.vector_loop(n, 8, [&](const Dim& i) { code.store(y, i, code.load(x, i)); });
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "ir/kernel/val.hpp"
#include "support/shape.hpp"

namespace ingot::kernel {

/// A mutable scalar or vector, meant to live in a register.
class Variable {
 public:
  explicit Variable(Val cell) : cell_(cell) {}

  Val get() const;
  void set(Val value) const;

 private:
  Val cell_;
};

/// What a builder has emitted so far. A schedule builds a throwaway kernel, and reads this to judge a plan.
struct Trace {
  /// The offsets of the loads and stores, in order.
  std::vector<Dim> offsets;
  /// The dims whose signs are tested at run time.
  std::vector<Dim> conditions;
  /// The number of non-contiguous vector accesses and of per-lane index divisions.
  int scattered_accesses = 0;
  /// An estimate of the machine instructions that the accesses and those divisions take.
  std::int64_t access_cost = 0;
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
  const Trace& trace() const { return trace_; }

  // Values.
  /// Adds a parameter. If it is a pointer, its address must be a multiple of `alignment`.
  Val parameter(Type type, std::int64_t alignment = 1);
  Val integer(DType dtype, std::int64_t value);
  Val real(DType dtype, double value);
  /// Returns the bits of a constant or of a splat of one, and nullopt for any other value.
  std::optional<std::int64_t> constant_of(Val value) const;
  Variable variable(Val initial);
  /// Makes a variable of this type from a literal, or from a scalar that is broadcast to its lanes.
  Variable variable(Val initial, Type type) { return variable(initial.as(*this, type)); }
  /// Allocates an array on the stack.
  Val local(DType dtype, std::int64_t elements);
  Val as_pointer(Val address, DType dtype);
  /// Records that `value` was widened from these bits of a narrow dtype, so that narrowing it costs nothing.
  void cache_bits(Val value, DType narrow, Val bits) { bits_.try_emplace({value.id(), narrow}, bits); }
  std::optional<Val> bits_of(Val value, DType narrow) const;

  // Dims.
  /// Makes `value` the run-time value of `symbol`.
  void bind(const Dim& symbol, Val value);
  /// Returns a new symbol for an i64 value that is known to be in [low, high].
  Dim symbol_for(Val value, std::int64_t low, const Dim& high);
  /// Emits the arithmetic that computes `dim`, as an i64.
  Val value(const Dim& dim);
  /// Emits the test that no dim is negative, omitting the comparisons that can be proved.
  Val all_nonnegative(const std::vector<Dim>& dims);

  // Memory. Narrow floats load as f32, and are rounded when they are stored.
  Val address(Val pointer, const Dim& offset);
  Val load(Val pointer, const Dim& offset);
  void store(Val pointer, const Dim& offset, Val value);
  /// Stores each value at its offset. If the lanes of the values alternate in memory, as the channels of
  /// pixels do, they are interleaved in registers and stored as contiguous vectors.
  void store_together(Val pointer, const std::vector<Dim>& offsets, const std::vector<Val>& values);
  void prefetch(Val pointer, const Dim& offset, CacheLevel level = CacheLevel::second);
  /// Emits `memcpy` in line, between pointers to u8.
  void copy_bytes(Val to, Val from, const Dim& bytes);

  // Control. Counters go from 0 to `extent - 1`.
  void loop(const Dim& extent, LoopBody body);
  /// Emits a loop of independent iterations, unrolled by `unroll_factor`, with the instructions of the copies
  /// interleaved. A processor's out-of-order window is too small to overlap long dependency chains by itself.
  void interleaved_loop(const Dim& extent, std::int64_t unroll_factor, LoopBody body);
  /// Emits `steps` copies of `body`, with their instructions interleaved unless they contain control flow.
  void interleave(std::int64_t steps, FunctionRef<void(std::int64_t)> body);
  void nest(const Shape& extents, FunctionRef<void(const Index&)> body);
  /// Emits the kernel's outermost loop, whose iterations are the tasks that threads share.
  void parallel(const Shape& extents, FunctionRef<void(const Index&)> body);
  const Dim& tasks() const { return tasks_; }
  /// Emits a while loop.
  void repeat(FunctionRef<Val()> condition, Body body);
  void branch(Val condition, Body if_true, Body if_false);
  /// With a vector condition, masks the loads, stores and checks of `body`, and skips it if no lane is left.
  void when(Val condition, Body body);
  /// Returns from the kernel with this failure unless the condition holds.
  void check(Val condition, const std::string& failure) { fail_unless(condition, failure, Opcode::leave); }
  /// Like `check`, where it is safe to continue. A thread of a thread block reports the failure and
  /// continues.
  void expect(Val condition, const std::string& failure) {
    fail_unless(condition, failure, has_thread_blocks() ? Opcode::report : Opcode::leave);
  }
  /// Registers a failure message, and returns its status code.
  std::int32_t add_failure(std::string message);
  /// Emits a bounds check, which fails with `status` and reports the index and the extent. `on_failure` is
  /// `leave`, or `report` for a thread of a thread block.
  void check_index(Val is_inside, Val index, Val extent, std::int32_t status, Opcode on_failure);

  // Calls, which only a CPU has. Addresses are i64 values.
  /// Returns the address that an `Opcode::text` or an `Opcode::function` names.
  Val address_of(Opcode opcode, const std::string& name, std::int64_t immediate = 0);
  Val call(DType result, Val function, const std::vector<Val>& arguments);

  // Thread blocks, which only a GPU has.
  /// Assigns a block of `threads` threads to each task, and returns the index of this thread in the block.
  Dim thread_in_block(std::int64_t threads);
  bool has_thread_blocks() const { return function_.threads > 1; }
  Val shared(DType dtype, std::int64_t elements);
  void barrier() { emit(Opcode::barrier, {}, {}); }
  /// Starts an asynchronous copy to shared memory (cp.async), if `value` comes straight from one aligned,
  /// contiguous load. Returns whether the copy was emitted.
  bool async_copy(Val pointer, const Dim& offset, Val value);

  // Vectors.
  /// Runs `body` once, on `width` lanes of which the first `count` (at least one) are active.
  void lanes(int width, const Dim& count, LoopBody body);
  void lanes(int width, LoopBody body) { lanes(width, width, body); }
  /// Emits a vectorized loop: `width` iterations at a time, and then the remainder under a mask.
  void vector_loop(const Dim& extent, int width, LoopBody body);
  /// Returns `value` in the active lanes, and `otherwise` in the rest.
  Val in_active_lanes(Val value, Val otherwise);
  /// Broadcasts a value to the current vector width.
  Val across_lanes(Val value) { return value.as(*this, {value.dtype(), vector_.width}); }

  /// Whether the scope that computed `value` is still open.
  bool is_visible(Val value) const;
  const Instruction& instruction(Val value) const { return function_[value.id()]; }
  Val emit(Opcode opcode, Type type, const std::vector<Val>& operands, std::int64_t immediate = 0,
           std::string text = {}, std::vector<int> picks = {});

 private:
  struct Scope {
    int serial;
    Block block;
  };
  /// The scope that holds an instruction, identified by its depth and its serial number.
  struct ScopeId {
    std::size_t depth;
    int serial;
  };
  struct VectorState {
    int width = 1;
    std::optional<Dim> lane;
    std::optional<Val> mask;
    /// The number of active lanes, if they are known to be the first ones.
    std::optional<Dim> active;
  };
  struct Access {
    std::vector<Val> operands;  ///< pointer, stride and mask
    int lanes;
    std::int64_t bytes_at_once = 0;
  };
  using Key =
      std::tuple<Opcode, DType, int, bool, std::vector<Id>, std::int64_t, std::string, std::vector<int>>;

  Val create(Instruction instruction, std::size_t depth);
  std::size_t depth_of(Val value) const { return owning_scopes_[static_cast<std::size_t>(value.id())].depth; }
  Block scoped(Body body);
  void emit_counted_loop(Opcode opcode, const std::vector<Val>& bounds, const Dim& extent, LoopBody body);
  void emit_control(Opcode opcode, Val condition, std::vector<Block> blocks);
  void fail_unless(Val condition, const std::string& failure, Opcode on_failure);

  Val value(const Atom& atom);
  /// The dtype to compute a dim in.
  DType dtype_for(const Dim& dim) const;
  /// Returns the terms of `dim`, outermost scope first, so that the loop-invariant partial sums are hoisted.
  std::vector<Val> addends(const Dim& dim, DType dtype);
  /// Whether `dim` differs between lanes.
  bool varies(const Dim& dim);
  std::int64_t alignment_of(Val pointer) const;
  Access locate(Val pointer, const Dim& offset);
  std::optional<Val> load_runs(Val pointer, const Dim& offset);
  /// Returns the distance of each active lane's offset from the first lane's, or none unless all are
  /// constant.
  Integers lane_distances(const Dim& offset);
  std::optional<Val> load_shuffled(Val pointer, const Dim& offset);
  /// Returns the mask of the first `count` lanes of a vector.
  Val first_lanes(int width, const Dim& count);

  Processor processor_;
  Function function_;
  std::vector<ScopeId> owning_scopes_;
  std::vector<Scope> scopes_;
  std::map<Key, Id> pure_values_;
  std::map<std::string, Val> bindings_;
  std::map<Id, std::int64_t> alignments_;
  std::map<std::pair<Id, DType>, Val> bits_;
  VectorState vector_;
  Dim tasks_ = 1;
  int serials_ = 0;
  Trace trace_;
};

}  // namespace ingot::kernel
