// Horizontal fusion (TVM's CombineParallelDense and CombineParallelConv2D): merges the contractions of one
// input with constant weights, such as the projections of query, key and value:
//
//   f(x·a + p), f(x·b + q)   →   slices of f(x·[a b] + [p q])
//
// The input is then read once, threads synchronize once, and narrow products fill a tile together. Branches
// are merged only if they have the same epilogue `f`, and no kernel is needed to copy their slices out.
#include <set>
#include <unordered_set>

#include "ir/ops/contraction/matmul.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/movement/append.hpp"
#include "ir/ops/movement/movement.hpp"
#include "transform/passes.hpp"
#include "transform/rewrite/weights.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using graph::Node;
using graph::Value;

constexpr std::size_t longest_epilogue = 24;
constexpr std::size_t most_kinds_of_branch = 16;

/// An operand within an epilogue: an earlier stage, or else a constant that varies along the columns alone.
struct StageOperand {
  std::optional<std::size_t> stage;
  Value* constant = nullptr;

  friend bool operator==(const StageOperand& left, const StageOperand& right) {
    return left.stage == right.stage && (left.stage || left.constant->dtype() == right.constant->dtype());
  }
};

/// One elementwise operation of an epilogue. Stages are equal if they differ only in their constants' values.
struct EpilogueStage {
  graph::Op op;
  std::vector<StageOperand> inputs;

  friend bool operator==(const EpilogueStage& left, const EpilogueStage& right) {
    return *left.op == *right.op && left.inputs == right.inputs;
  }
};

/// A product, its bias if it has one, and the elementwise work that follows. Stage 0 is the biased product.
struct Branch {
  Node* product;
  Value* bias = nullptr;
  std::vector<EpilogueStage> epilogue;
  Value* result = nullptr;
};

/// How a value would be read if it were a slice of the merged result, from the least to the most demanding.
/// Merging pays only for `from_memory`: an elementwise reader would lose its fusion, and a copy costs a
/// kernel.
enum class ReadKind : std::uint8_t { in_epilogue, from_memory, by_copy };

/// Returns the most demanding way in which any reader reads the value.
ReadKind reading_of(const Value* value, bool is_rearranged = false, int depth = 4) {
  const auto by = [&](const graph::Use& use) {
    const Node& reader = *use.node;
    if (reader.as<Elementwise>() != nullptr) return ReadKind::in_epilogue;
    if (reader.as<Rearrangement>() != nullptr)
      return depth > 0 ? reading_of(reader.result(), true, depth - 1) : ReadKind::by_copy;
    const bool indexes = reader.as<Slice>() != nullptr || reader.as<Pad>() != nullptr ||
                         reader.as<Append>() != nullptr || reader.as<Composite>() != nullptr ||
                         (reader.as<Reduction>() != nullptr && use.operand == 0 && !is_rearranged);
    return indexes ? ReadKind::from_memory : ReadKind::by_copy;
  };
  return value->uses().empty() ? ReadKind::by_copy : std::ranges::max(mapped(value->uses(), by));
}

/// Returns the node as the next stage, if it is elementwise on earlier `stages` and constant rows.
std::optional<EpilogueStage> as_stage(Node& node, const std::vector<Value*>& stages) {
  if (node.as<Elementwise>() == nullptr || node.result()->shape() != stages.front()->shape())
    return std::nullopt;
  graph::Builder builder(node);
  EpilogueStage stage{node.op()};
  for (Value* operand : node.operands()) {
    if (const auto found = std::ranges::find(stages, operand); found != stages.end()) {
      stage.inputs.push_back({found - stages.begin()});
    } else if (is_constant_row(builder.term(operand))) {
      stage.inputs.push_back({std::nullopt, operand});
    } else {
      return std::nullopt;
    }
  }
  return stage;
}

/// Whether a product's weights are one constant matrix, to which more columns can be appended.
bool has_plain_columns(Node& product) {
  graph::Builder builder(product);
  const Term y = builder.term(product.result());
  return has_constant_weights(y) && y.made_by<Contraction>()->column_groups() == 1 &&
         (y.made_by<MatMul>() == nullptr || y.operand(1).rank() == 2);
}

/// Collects the bias and the epilogue of a product. Returns nullopt if merging it would not pay.
std::optional<Branch> branch_of(Node& product) {
  graph::Builder builder(product);
  const Term y = builder.term(product.result());
  Branch branch{&product};
  std::vector<Value*> stages{y.value()};
  if (y.has_one_use()) {
    const auto [reader, product_operand] = y.value()->uses().front();
    if (as_stage(*reader, stages) && add.made(builder.term(reader->result()))) {
      branch.bias = reader->operand(1 - product_operand);
      stages = {reader->result()};
    }
  }
  std::unordered_set<const Node*> taken;
  for (std::size_t i = 0; i < stages.size() && stages.size() <= longest_epilogue; ++i) {
    for (const graph::Use& use : stages[i]->uses()) {
      const auto stage = taken.contains(use.node) ? std::nullopt : as_stage(*use.node, stages);
      if (!stage) continue;
      taken.insert(use.node);
      branch.epilogue.push_back(*stage);
      stages.push_back(use.node->result());
    }
  }
  branch.result = stages.back();
  const auto is_inner = [&](const Value* stage) {
    return stage == branch.result || std::ranges::all_of(stage->uses(), [&](const graph::Use& use) {
             return taken.contains(use.node);
           });
  };
  const bool pays = branch.bias != y.value() && std::ranges::all_of(stages, is_inner) &&
                    reading_of(branch.result) == ReadKind::from_memory;
  return pays ? std::optional(branch) : std::nullopt;
}

bool are_alike(const Branch& left, const Branch& right) {
  const auto column = [](const Branch& branch) {
    const TensorType& weights = branch.product->operand(1)->type();
    return TensorType{weights.dtype, part(weights.shape, 0, weights.rank() - 1)};
  };
  return *left.product->op() == *right.product->op() && column(left) == column(right) &&
         left.epilogue == right.epilogue;
}

/// Builds the merged product before `first`, the earliest of the products, and redirects the branches'
/// readers.
void merge(Node& first, const std::vector<Branch>& branches) {
  graph::Builder builder(first);
  builder.origins = {};
  for (const Branch& branch : branches) graph::merge(builder.origins, branch.product->origins);
  // A constant may be defined later in the block, so each is copied here.
  const auto copied = [&](Value* value) { return constant(builder, *constant_value(builder.term(value))); };
  const auto columns = [](const Branch& branch) { return branch.result->shape().back(); };
  const auto concat_columns = [&](FunctionRef<Term(const Branch&)> row_of) {
    const Terms rows = mapped(branches, row_of);
    const auto is_same_splat = [&](Term row) {
      return splat_value(row) && *constant_value(row) == *constant_value(rows.front());
    };
    if (std::ranges::all_of(rows, is_same_splat) && rows.front().type().elements() == 1) return rows.front();
    Terms parts;
    for (std::size_t i = 0; i < rows.size(); ++i)
      parts.push_back(broadcast(reshape(rows[i], {rows[i].type().elements()}), {columns(branches[i])}));
    return concat(parts, 0);
  };

  const Terms weights =
      mapped(branches, [&](const Branch& branch) { return copied(branch.product->operand(1)); });
  const Term product =
      builder.add(branches.front().product->op(),
                  {builder.term(first.operand(0)), concat(weights, weights.front().rank() - 1)});
  Terms stages{product + concat_columns([&](const Branch& branch) {
                 return branch.bias != nullptr ? copied(branch.bias) : scalar_like(product, 0);
               })};
  for (std::size_t number = 0; number < branches.front().epilogue.size(); ++number) {
    const EpilogueStage& stage = branches.front().epilogue[number];
    Terms operands;
    for (const StageOperand& input : stage.inputs) {
      operands.push_back(input.stage ? stages[*input.stage] : concat_columns([&](const Branch& branch) {
        return copied(branch.epilogue[number].inputs[operands.size()].constant);
      }));
    }
    stages.push_back(builder.add(stage.op, operands));
  }

  Dim start = 0;
  for (const Branch& branch : branches) {
    builder.origins = branch.result->producer()->origins;
    branch.result->replace_uses_with(
        slice(stages.back(), product.rank() - 1, start, columns(branch)).value());
    start += columns(branch);
  }
}

std::vector<std::vector<Branch>> group_by_epilogue(const std::vector<Node*>& products) {
  std::vector<std::vector<Branch>> kinds;
  for (Node* product : products) {
    const auto branch = branch_of(*product);
    if (!branch) continue;
    const auto kind =
        std::ranges::find_if(kinds, [&](const auto& others) { return are_alike(others.front(), *branch); });
    if (kind != kinds.end()) {
      kind->push_back(*branch);
    } else if (kinds.size() < most_kinds_of_branch) {
      kinds.push_back({*branch});
    }
  }
  return kinds;
}

/// Removes and returns the products that came from the same source nodes as `merged`, if they have its
/// columns.
std::vector<Branch> take_parts_of(const Node& merged, std::vector<Node*>& products) {
  std::vector<Branch> parts;
  Dim columns = 0;
  for (Node* product : products) {
    const Branch part{.product = product, .result = product->result()};
    if (std::ranges::find_first_of(product->origins, merged.origins) == product->origins.end() ||
        (!parts.empty() && !are_alike(parts.front(), part)))
      continue;
    parts.push_back(part);
    columns += part.result->shape().back();
  }
  if (parts.empty() || columns != merged.result()->shape().back()) return {};
  for (const Branch& part : parts) std::erase(products, part.product);
  return parts;
}

/// The products of the function that is to be imitated, indexed by their origins.
class ExampleProducts {
 public:
  explicit ExampleProducts(const graph::Function* example) {
    if (example != nullptr) nodes_ = graph::all_nodes(*example->body);
    for (std::size_t i = 0; i < nodes_.size(); ++i) {
      if (nodes_[i]->as<Contraction>() == nullptr) continue;
      for (const std::string& name : nodes_[i]->origins) positions_[name].push_back(i);
    }
  }

  /// Returns those that share an origin with any of `products`, in program order.
  std::vector<Node*> related_to(const std::vector<Node*>& products) const {
    std::set<std::size_t> related;
    for (const Node* product : products) {
      for (const std::string& name : product->origins) {
        if (const auto found = positions_.find(name); found != positions_.end())
          related.insert(found->second.begin(), found->second.end());
      }
    }
    return mapped(related, [&](std::size_t i) { return nodes_[i]; });
  }

 private:
  std::vector<Node*> nodes_;
  std::unordered_map<std::string, std::vector<std::size_t>> positions_;
};

void merge_in(graph::Block& block, const ExampleProducts& examples) {
  std::unordered_map<const Value*, std::size_t> numbers;
  std::vector<std::vector<Node*>> siblings;
  for (Node& node : block.nodes()) {
    if (node.as<Contraction>() == nullptr || !has_plain_columns(node)) continue;
    const auto [entry, is_new] = numbers.try_emplace(node.operand(0), siblings.size());
    if (is_new) siblings.emplace_back();
    siblings[entry->second].push_back(&node);
  }
  for (std::vector<Node*>& products : siblings) {
    if (products.size() < 2) continue;
    const auto like_examples = mapped(examples.related_to(products),
                                      [&](const Node* node) { return take_parts_of(*node, products); });
    for (const std::vector<Branch>& branches : joined(like_examples, group_by_epilogue(products))) {
      if (branches.size() > 1) merge(*branches.front().product, branches);
    }
  }
}

}  // namespace

void merge_products(const graph::Function* example, graph::Function& function) {
  const ExampleProducts examples(example);
  graph::for_each_block(*function.body, [&](graph::Block& block) { merge_in(block, examples); });
  eliminate_dead_code(function);
  fold_constants(function);
}

}  // namespace ingot::passes
