// Graph IR: functions in A-normal form. Values are in SSA form and know their uses; a node may hold regions,
// which see the values before it.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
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
  /// Null for an argument.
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

/// Adds the names that `origins` lacks, up to a number that keeps long chains of rewrites cheap.
void merge(Origins& origins, const Origins& more);

using Regions = std::vector<std::unique_ptr<Block>>;

class Node {
 public:
  Node(Op op, const std::vector<Value*>& operands, const std::vector<TensorType>& results, Regions regions);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  const Op& op() const { return op_; }
  /// The operator, if it is a `Kind`.
  template <class Kind>
  const Kind* as() const {
    return dynamic_cast<const Kind*>(op_.get());
  }

  const std::vector<Value*>& operands() const { return operands_; }
  Value* operand(std::size_t index) const { return operands_[index]; }
  void set_operand(std::size_t index, Value* value);
  std::vector<TensorType> operand_types() const;

  std::vector<Value*> results() const;
  /// The only result.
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
  /// Where each operand lists this use, so that dropping a use takes constant time.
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

  /// Takes the types on trust; `Builder` infers them.
  Node& insert(std::list<Node>::iterator before, Op op, const std::vector<Value*>& operands,
               const std::vector<TensorType>& results, Regions regions = {});
  /// Takes a node from the block that has it.
  void adopt(std::list<Node>::iterator before, Node& node);
  void erase(Node& node);

  /// Each is checked whenever the block runs, as soon as its symbols have values.
  const std::vector<Requirement>& requirements() const { return requirements_; }
  void require(const Requirement& requirement);

  /// Erases all but the first so many nodes and requirements.
  void truncate(std::size_t nodes, std::size_t requirements);

 private:
  std::vector<std::unique_ptr<Value>> arguments_;
  std::list<Node> nodes_;
  std::vector<Requirement> requirements_;
};

struct InputAxis {
  std::size_t input;
  std::size_t axis;
  friend auto operator<=>(const InputAxis&, const InputAxis&) = default;
};

/// Every dim of an input is a constant or a symbol, and the inputs give those symbols their values.
struct Function {
  std::string name = "main";
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
  std::unique_ptr<Block> body = std::make_unique<Block>();
  /// Along these symbolic axes a caller may give extent 1. The input is then broadcast before the body runs.
  std::vector<InputAxis> stretchable;
  /// The initial value of each variable, by its name. A variable `v` is state that lasts between calls: the
  /// function reads it from the input `v` and gives its next value as the output `v.next`, so passes need
  /// not know of it. An initial value has the input's rank, or is a scalar that fills it.
  std::map<std::string, Tensor> variables{};

  Value* add_input(std::string input_name, TensorType type);
  /// The symbols of the inputs, in order of first appearance.
  std::vector<Dim> input_symbols() const;
};

/// The name of the output that holds a variable's next value.
inline std::string next_of(std::string_view variable) { return std::string(variable) + ".next"; }

struct Program {
  /// The first is the entry point.
  std::vector<Function> functions;

  Function& main() { return functions.front(); }
  const Function& main() const { return functions.front(); }
};

/// Regions may nest this deep. Traversals recurse on the nesting, and never on the length of a block.
inline constexpr int deepest_nesting = 64;

/// Whether running a node has effects, its own or those of its regions.
bool has_effects(const Node& node);

std::vector<ValueType> types_of(const std::vector<Value*>& values);

/// Visits `block` and then the blocks nested in it.
void for_each_block(Block& block, FunctionRef<void(Block&)> visit);

/// A block's requirements, by the node after which their symbols all have values. Null is the block's start.
std::unordered_map<const Node*, std::vector<Requirement>> place_requirements(const Block& block);

/// For messages: the operator, and the source nodes that it came from.
std::string describe(const Node& node);
std::string describe(const Origins& origins);

}  // namespace ingot::graph
