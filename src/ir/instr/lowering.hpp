// The state of lowering to Instr IR, which lowering.cpp and object_lowering.cpp share.
#pragma once

#include <map>
#include <set>
#include <unordered_set>

#include "ir/instr/passes.hpp"
#include "ir/ops/objects.hpp"

namespace ingot::instr {

class Lowering {
 public:
  Lowering(const graph::Function& function, KernelMaker make_kernel);

  Program finish() && { return std::move(program_); }

 private:
  using Node = graph::Node;
  using Value = graph::Value;
  using Operands = std::vector<Operand>;
  using Values = std::vector<Value*>;

  /// A loop result that gains one row in each iteration. It is allocated whole before the loop if its size is
  /// known then, and otherwise it grows.
  struct Stack {
    const Value* value;
    const Value* row;
  };

  /// The buffers and symbols that a closure captures from the enclosing function.
  struct Environment {
    Operands buffers;
    std::vector<Dim> symbols;
  };

  static Operand written(const Operand& operand) { return {operand.buffer, operand.offset, Access::out}; }
  static Operand bound(const Operand& operand) { return {operand.buffer, 0, Access::bind}; }
  static bool is_if_or_match(const Node& node) {
    return node.as<ops::If>() != nullptr || node.as<ops::Match>() != nullptr;
  }

  template <class Action>
  void emit(Action action, Operands operands = {}, std::vector<Block> blocks = {}) {
    block_->push_back({std::move(action), std::move(operands), std::move(blocks)});
  }
  /// Returns the instructions that `fill` emits, as a new block.
  Block nested(FunctionRef<void()> fill);

  // Buffers and views.
  /// Whether a shape depends only on the input dims and the workers, and so is known when a run starts.
  bool is_known_early(const TensorType& type) const;
  Operand declare_temporary(const TensorType& type);
  /// Emits an `Allocate` for a buffer, and returns the buffer as an `out` operand.
  Operand emit_allocate(const Operand& temporary);
  void copy(const Operand& destination, const Operand& source);
  Operands locations_of(const Values& values) const;
  void declare_joins(const Values& values);
  void assign(const Values& targets, const Values& values, const std::vector<Dim>& joins);
  std::vector<Dim> strides_of(const Value* value) const;
  void place_view(const Value* view, const Value* whole, const Dim& start);
  void place_parts(const graph::Block& block);

  // Buffers that grow, and tensors that are resized in place.
  Dim fresh_symbol(std::string_view stem);
  /// Allocates a heap buffer that `grow` can enlarge. Its type must have a dim that is defined at run time.
  Operand allocate_growing(const TensorType& type);
  void grow(BufferId buffer, const Dim& used, const Dim& needed);
  /// Places all the versions of a loop's carried value in one buffer, if the loop only resizes it.
  void place_resized(const Node& loop, std::size_t position);
  void lower_append(const Node& node);

  // Nodes.
  /// Lowers the nodes before `end`, or all of them. `after_checks` runs after the block's initial checks.
  void lower_block(
      const graph::Block& block, FunctionRef<void()> after_checks = [] {}, const Node* end = nullptr);
  void lower_node(const Node& node);
  void lower_view(const Node& node, const ops::Movement& movement);
  void lower_kernel(const Node& node, Operands operands);
  /// Lowers an `if` or a `match`.
  void lower_if_or_match(const Node& node, FunctionRef<void(const graph::Block&)> lower_region);
  Stack declare_stack(const Value* value, const Value* row, const ops::Loop& loop, bool never_breaks);
  /// Appends the current iteration's row to a stacked result.
  void push(const Stack& stack, const ops::Loop& loop, const std::string& description);
  void lower_loop(const Node& node, const ops::Loop& loop);

  // Objects.
  Operand exchange();
  void pack(const Operand& record, const Values& values);
  Operands declare_counted(const Values& values);
  void unpack(const Operand& record, const Values& values);
  Operand create(const ValueType& type, std::size_t constructor, const Operands& values,
                 std::vector<Dim> dims);
  Environment environment_of(const Node& closure) const;
  void bind_functions(const Values& values, std::size_t first, const Operand& environment);
  void lower_closure(const Node& node, const ops::Closure& closure);
  void lower_call(const Node& node, bool is_tail);
  void lower_and_return(const graph::Block& block);
  void lower_on_objects(const Node& node);

  KernelMaker make_kernel_;
  Program program_;
  Block* block_ = &program_.body;
  /// The buffer and byte offset of each value.
  std::unordered_map<const Value*, Operand> locations_;
  /// The strides of the values that may not be dense. Only kernels and other views read such values.
  std::unordered_map<const Value*, std::vector<Dim>> strides_;
  /// The buffers of `assemble` nodes that are not allocated yet, because no part has been written.
  std::set<BufferId> unallocated_assemblies_;
  /// The symbol that holds the capacity of each growing buffer.
  std::map<BufferId, Dim> capacities_;
  /// The versions of resized tensors that are joins or results of appending. Each shares the buffer of the
  /// version before it.
  std::unordered_set<const Value*> resized_;
  int fresh_symbols_ = 0;
  /// The function definitions, indexed by function number.
  Block functions_;
  std::unordered_map<const Value*, std::size_t> known_functions_;
  std::optional<Operand> exchange_;
};

}  // namespace ingot::instr
