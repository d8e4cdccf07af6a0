// Graph IR: functions in A-normal form. Values are in SSA form and have use lists. As in MLIR, a node may
// hold regions (nested blocks), which can use the values defined before the node.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/graph/operator.hpp"

namespace ingot::graph {

class Node;

struct Use {
  Node* node;
  std::size_t operand;
};

/// A node's result, or a block's argument.
class Value {
 public:
  Value(TensorType type, Node* producer) : type_(std::move(type)), producer_(producer) {}
  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  const TensorType& type() const { return type_; }
  DType dtype() const { return type_.dtype; }
  const Shape& shape() const { return type_.shape; }
  /// Returns the defining node, or null for a block's argument.
  Node* producer() const { return producer_; }
  const std::vector<Use>& uses() const { return uses_; }

  void replace_uses_with(Value* other);

 private:
  friend class Node;

  TensorType type_;
  Node* producer_;
  std::vector<Use> uses_;
};

/// The names of the source model's nodes that a node came from.
using Origins = std::vector<std::string>;

/// Appends the names of `more` that are not in `origins`, up to a limit that keeps long chains of rewrites
/// cheap.
void merge(Origins& origins, const Origins& more);

using Regions = std::vector<std::unique_ptr<Block>>;

/// One application of an operator to operands.
class Node {
 public:
  Node(Op op, const std::vector<Value*>& operands, const std::vector<TensorType>& results, Regions regions);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  const Op& op() const { return op_; }
  /// Returns the operator if it is a `Kind`, and null otherwise.
  template <class Kind>
  const Kind* as() const {
    return dynamic_cast<const Kind*>(op_.get());
  }

  const std::vector<Value*>& operands() const { return operands_; }
  Value* operand(std::size_t index) const { return operands_[index]; }
  void set_operand(std::size_t index, Value* value);
  std::vector<TensorType> operand_types() const;

  std::vector<Value*> results() const;
  /// Returns the result of a node that has exactly one.
  Value* result() const;
  bool is_used() const;

  const Regions& regions() const { return regions_; }
  Block& block() const { return *block_; }
  std::list<Node>::iterator position() const { return position_; }

  Origins origins;

 private:
  friend class Block;

  void link(std::size_t index);
  void unlink(std::size_t index);

  Op op_;
  std::vector<Value*> operands_;
  /// The position of this use in each operand's use list, so that removing a use takes constant time.
  std::vector<std::size_t> use_slots_;
  std::vector<std::unique_ptr<Value>> results_;
  Regions regions_;
  Block* block_ = nullptr;
  std::list<Node>::iterator position_;
};

/// The last node of every block. Its operands are the block's results.
struct Yield final : Define<Yield> {
  static constexpr auto mnemonic = "yield";
  std::vector<TensorType> infer(Inference& /*operands*/) const override { return {}; }
  bool takes_objects() const override { return true; }
};

/// A list of nodes that ends in a `Yield`. A block is the body of a function or a region of a node.
class Block {
 public:
  Block() = default;
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block();

  Value* add_argument(TensorType type);
  std::vector<Value*> arguments() const;

  std::list<Node>& nodes() { return nodes_; }
  const std::list<Node>& nodes() const { return nodes_; }
  const std::vector<Value*>& results() const { return nodes_.back().operands(); }

  /// Inserts a node without checking its result types. `Builder` infers them.
  Node& insert(std::list<Node>::iterator before, Op op, const std::vector<Value*>& operands,
               const std::vector<TensorType>& results, Regions regions = {});
  /// Moves a node here from the block that owns it.
  void adopt(std::list<Node>::iterator before, Node& node);
  void erase(Node& node);

  /// The conditions on dims that are checked whenever the block runs, each as soon as its symbols have
  /// values.
  const std::vector<Requirement>& requirements() const { return requirements_; }
  void require(const Requirement& requirement);

  /// Keeps only the first `nodes` nodes and the first `requirements` requirements.
  void truncate(std::size_t nodes, std::size_t requirements);

 private:
  std::vector<std::unique_ptr<Value>> arguments_;
  std::list<Node> nodes_;
  std::vector<Requirement> requirements_;
  /// The dims of those requirements, for each of their kinds.
  std::map<Requirement::Kind, std::set<Dim, DimOrder>> required_dims_;
};

/// A function with named inputs and outputs. Every dim of an input is a constant or a symbol, and the inputs'
/// shapes bind those symbols.
struct Function {
  std::string name = "main";
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  /// The initial value of each variable, by its name. A variable `v` is state that lasts between calls: the
  /// function reads it from the input `v` and returns its next value as the output `v.next`, so passes need
  /// no special case. An initial value has the input's rank, or is a scalar that is broadcast.
  std::map<std::string, Tensor> variables{};
  /// An index of `input_names`, with which `add_input` finds a repeated name in constant time.
  std::unordered_set<std::string> input_name_index{};

  Value* add_input(std::string input_name, TensorType type);
  /// The symbols of the inputs, in order of first appearance.
  std::vector<Dim> input_symbols() const;
  /// The symbols of the inputs, and then those that nodes define.
  std::vector<Dim> all_symbols() const;
};

/// The name of the output that holds a variable's next value.
inline std::string next_of(std::string_view variable) { return std::string(variable) + ".next"; }

/// An output `y` whose rank varies between runs is padded with leading axes of extent 1, and the i64 scalar
/// `y#rank` holds its true rank. Callers get `y` at that rank, and do not see `y#rank`.
inline constexpr std::string_view rank_suffix = "#rank";

/// Returns the position of the output whose rank the output at `position` holds, if it holds one.
std::optional<std::size_t> ranked_by(const Function& function, std::size_t position);

/// The name of an entry point's *general version*. That function has the same inputs and outputs, but gives
/// separate symbols to axes that share one in the entry point. It serves the calls in which those axes
/// differ.
inline constexpr std::string_view general_name = "main.general";

struct Program {
  /// The first function is the entry point.
  std::vector<Function> functions;

  Function& main() { return functions.front(); }
  const Function& main() const { return functions.front(); }
  /// Returns the entry point's general version, or null if it has none.
  const Function* general() const;
};

/// Returns the program that `transform` makes of the entry point and of its general version.
Program map_versions(const Program& program, FunctionRef<Function(const Function&)> transform);

/// The maximum nesting depth of regions. Traversals recurse on the nesting, and never on the length of a
/// block.
inline constexpr int deepest_nesting = 64;

/// Whether running a node has effects, its own or those of its regions.
bool has_effects(const Node& node);

std::vector<ValueType> types_of(const std::vector<Value*>& values);

/// Appends the symbols of a node's operand shapes and then of its attributes, unless they are listed already.
/// The node's regions are not searched.
void collect_symbols(const Node& node, std::vector<Dim>& symbols);

/// Visits `block` and then the blocks nested in it.
void for_each_block(Block& block, FunctionRef<void(Block&)> visit);
/// Returns the nodes of those blocks, in that order.
std::vector<Node*> all_nodes(Block& block);
/// Returns the nodes in a node's regions, at any depth.
std::vector<Node*> nested_nodes(const Node& node);

/// Groups a block's requirements by the node after which all their symbols have values. The null key stands
/// for the start of the block.
std::unordered_map<const Node*, std::vector<Requirement>> place_requirements(const Block& block);

/// Describes a node for error messages: its operator, and the source nodes that it came from.
std::string describe(const Node& node);
std::string describe(const Origins& origins);

}  // namespace ingot::graph
