// Builds a Kernel IR function so that a schedule reads like the loop nest that it produces.
//
// Loop counters and addresses are dims, so the builder can tell from an address whether lanes are
// contiguous. It computes each pure value once, in the outermost scope where its operands are known.
#pragma once

#include <map>
#include <optional>
#include <tuple>

#include "kernel/val.hpp"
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

  Builder();
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  Function finish() &&;

  // Values.
  Val parameter(Type type);
  Val integer(DType dtype, std::int64_t value);
  Val real(DType dtype, double value);
  /// The bits of a constant or of a splat of one.
  std::optional<std::int64_t> constant_of(Val value) const;
  Variable variable(Val initial);
  Val local(DType dtype, std::int64_t elements);
  Val as_pointer(Val address, DType dtype);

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
  void check(Val condition, const std::string& failure);

  // Teams, which only a GPU has.
  /// Makes each task the work of this many threads, and gives the number of this one.
  Dim thread_in_team(std::int64_t threads);
  Val shared(DType dtype, std::int64_t elements) {
    return emit(Opcode::shared, pointer_to(dtype), {}, elements);
  }
  /// Every thread of the team must come to it.
  void barrier() { emit(Opcode::barrier, {}, {}); }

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
  using Key = std::tuple<Opcode, DType, int, bool, std::vector<Id>, std::int64_t, std::string>;

  Val create(Instruction instruction, std::size_t depth);
  std::size_t depth_of(Val value) const { return places_[static_cast<std::size_t>(value.id())].depth; }
  Block scoped(Body body);
  void counted(Opcode opcode, const std::vector<Val>& bounds, const Dim& extent, LoopBody body);
  void control(Opcode opcode, Val condition, std::vector<Block> blocks);

  Val value(const Atom& atom);
  /// The terms of a sum, those that can be computed further out first.
  std::vector<Val> addends(const Dim& dim);
  bool varies(const Dim& dim);
  /// The pointer, stride and mask of an access, and its lanes.
  std::pair<std::vector<Val>, int> locate(Val pointer, const Dim& offset);

  Function function_;
  std::vector<Place> places_;
  std::vector<Scope> scopes_;
  std::map<Key, Id> pure_values_;
  std::map<std::string, Val> bindings_;
  VectorState vector_;
  Dim tasks_ = 1;
  int serials_ = 0;
  int scattered_accesses_ = 0;
};

}  // namespace ingot::kernel
