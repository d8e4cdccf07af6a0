// Predication, or reverse if-conversion: turns a `select` into a branch. Nodes that are needed only under a
// flag (transform/fuse/predicates.hpp) are collected until a `select` reads one of them. If they are costly
// enough, they then move into an `if` at that point:
//
//   select(flag, matmul(x, w), y)   →   if flag { matmul(x, w) } else { y }
//
// Under a per-row flag, the nodes run unchanged if every row is active. Otherwise a copy of them runs on only
// the active rows, gathered into a smaller batch (stream compaction). Skipped results get arbitrary values,
// which no `select` chooses.
#include <map>
#include <unordered_set>

#include "ir/ops/control.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/generators.hpp"
#include "ir/ops/irregular/accumulation.hpp"
#include "ir/ops/irregular/selection.hpp"
#include "ir/ops/movement/gather.hpp"
#include "ir/ops/movement/movement.hpp"
#include "ir/ops/reductions.hpp"
#include "transform/fuse/predicates.hpp"
#include "transform/passes.hpp"

namespace ingot::passes {
namespace {

using namespace ops;
using graph::Block;
using graph::Node;
using graph::Value;
using Values = std::vector<Value*>;

/// The cost of a branch, and of each element that crosses its boundary, in multiply-adds.
constexpr double branch_cost = 4096;
constexpr double crossing_cost = 8;

double size(const Shape& shape) { return static_cast<double>(estimate(product(shape))); }

double work_of(const Node& node) {
  constexpr double costly_steps = 16;
  if (!node.regions().empty()) return std::numeric_limits<double>::infinity();
  if (node.as<Movement>() != nullptr) return 0;
  const double elements = size(node.result()->shape());
  if (const auto* reduction = node.as<Reduction>())
    return elements * size(reduction->domain(node.operand_types()));
  const auto* elementwise = node.as<Elementwise>();
  if (elementwise != nullptr) return elements * (elementwise->is_costly() ? costly_steps : 1);
  return (elements + size(node.operand(0)->shape())) * costly_steps;
}

/// Returns a copy of an operator for another number of rows. Only a movement's `shape` attribute holds that
/// number.
graph::Op with_rows(const graph::Operator& op, std::int64_t axis, const Dim& rows) {
  std::unique_ptr<graph::Operator> copy = op.clone();
  for (const auto& [name, field, is_implicit_default] : copy->attributes()) {
    if (name == "shape") (*std::get<Shape*>(field))[axis] = rows;
  }
  return copy;
}

/// Makes a fresh symbol for each count of active rows.
class RowCounts {
 public:
  explicit RowCounts(const graph::Function& function) : taken_(function.all_symbols()) {}

  Dim read(Term active) {
    Dim count;
    do {
      count = Dim::symbol(fmt::format("active{}", next_++), 0, active.dim(0));
    } while (contains(taken_, count));
    active.builder().insert(std::make_shared<ReadDim>(count),
                            {reshape(reduce(summing, cast(active, DType::i64), {0}), {})});
    return count;
  }

 private:
  std::vector<Dim> taken_;
  int next_ = 0;
};

/// Nodes under one predicate, in order.
struct Group {
  Predicate predicate;
  std::vector<Node*> nodes{};
  /// Whether the group reads the arbitrary results of skipped work. If so, it must be skipped too, since it
  /// might fail on them.
  bool reads_arbitrary = false;
};

/// A result of a group, with its uses outside the group.
struct Exit {
  Value* value;
  std::vector<graph::Use> uses;
};

std::vector<Exit> exits_of(const Group& group) {
  std::unordered_set<const Node*> members(group.nodes.begin(), group.nodes.end());
  for (const Node* node : group.nodes) {
    for (const Node* nested : nested_nodes(*node)) members.insert(nested);
  }
  std::vector<Exit> exits;
  for (const Node* node : group.nodes) {
    for (Value* result : node->results()) {
      Exit exit{result, result->uses()};
      std::erase_if(exit.uses, [&](const graph::Use& use) { return members.contains(use.node); });
      if (!exit.uses.empty()) exits.push_back(std::move(exit));
    }
  }
  return exits;
}

bool pays(const Group& group, const std::vector<Exit>& exits) {
  double gain = 0;
  for (const Node* node : group.nodes) gain += work_of(*node);
  // Rows are copied on the way in, too, and only some of them are skipped.
  const double crossings = group.predicate.is_by_rows() ? 4 : 1;
  for (const Exit& exit : exits) gain -= crossings * crossing_cost * size(exit.value->shape());
  return gain >= crossings * branch_cost;
}

class Predicator {
 public:
  Predicator(Block& block, RowCounts& counts)
      : block_(block), counts_(counts), predicated_(find_predicated(block)) {}

  void run() {
    if (predicated_.empty()) return;
    for (auto next = block_.nodes().begin(); next != block_.nodes().end();) {
      Node& node = *next++;
      const auto found = predicated_.find(&node);
      found != predicated_.end() ? join(node, found->second.predicate) : choose(node);
    }
  }

 private:
  /// Adds a node to the open group of its predicate.
  void join(Node& node, const Predicate& predicate) {
    const auto reads = [&](const auto& nodes) {
      return std::ranges::any_of(node.operands(),
                                 [&](const Value* x) { return nodes.contains(x->producer()); });
    };
    const bool reads_arbitrary = reads(arbitrary_);
    // Leading movements stay outside, so rows are gathered after them: they may take a small part of a large
    // tensor.
    if (predicate.is_by_rows() && node.as<Movement>() != nullptr && !reads_arbitrary && !reads(waiting_))
      return;
    Group& group = open_.try_emplace({predicate.flag, predicate.side}, Group{predicate}).first->second;
    group.nodes.push_back(&node);
    group.reads_arbitrary = group.reads_arbitrary || reads_arbitrary;
    waiting_.insert(&node);
  }

  /// Closes the open groups that a node reads, and branches around each if that pays. Only a `select`, an
  /// `and` or an `or` can read an open group.
  void choose(Node& choice) {
    for (std::size_t side = 0; side < choice.operands().size(); ++side) {
      const Node* producer = choice.operand(side)->producer();
      if (!waiting_.contains(producer)) continue;
      const Predicate predicate = predicated_.at(producer).predicate;
      const Group group = std::move(open_.extract({predicate.flag, predicate.side}).mapped());
      for (const Node* node : group.nodes) waiting_.erase(node);
      const std::vector<Exit> exits = exits_of(group);
      if (!group.reads_arbitrary && !pays(group, exits)) continue;

      // A `select` that is the only reader has nothing to do in the branch that runs all the nodes.
      const bool absorbs = choice.operands().size() == 3 && exits.size() == 1 && exits[0].uses.size() == 1 &&
                           exits[0].value->type() == choice.result()->type() &&
                           !waiting_.contains(choice.operand(3 - side)->producer());
      const Node& branch = add_branch(group, exits, choice, absorbs ? std::optional(side) : std::nullopt);
      if (absorbs) {
        choice.result()->replace_uses_with(branch.result());
        return block_.erase(choice);
      }
      arbitrary_.insert(&branch);
      for (std::size_t i = 0; i < exits.size(); ++i) {
        for (const auto& [reader, operand] : exits[i].uses) reader->set_operand(operand, branch.results()[i]);
      }
    }
  }

  /// Inserts an `if` before `choice` that returns the group's exits. If `side` names the operand of `choice`
  /// that the group computes, the `if` returns the result of `choice` instead.
  Node& add_branch(const Group& group, const std::vector<Exit>& exits, Node& choice,
                   std::optional<std::size_t> side) {
    graph::Builder builder(choice);
    const Term flag = builder.term(group.predicate.flag);
    const Term active = reshape(group.predicate.side ? flag : bit_not(flag), {flag.type().elements()});
    const Term are_all_active = reshape(reduce(minimizing, active, {0}), {});
    const Values values = mapped(exits, [](const Exit& exit) { return exit.value; });

    const auto all = [&](const Terms&) {
      for (Node* node : group.nodes) builder.block().adopt(builder.block().nodes().end(), *node);
      return builder.terms(values);
    };
    const auto some = [&](const Terms&) -> Terms {
      Terms results = on_active_rows(group, values, active);
      if (!side) return results;
      Terms operands = builder.terms(choice.operands());
      operands[*side] = results[0];
      return {builder.add(choice.op(), operands)};
    };
    const auto none = [&](const Terms&) {
      return mapped(builder.terms(values), [&](Term x) {
        return broadcast(side ? builder.term(choice.operand(3 - *side)) : scalar_like(x, 0), x.shape());
      });
    };
    graph::Regions regions;
    regions.push_back(builder.region({}, all));
    regions.push_back(group.predicate.is_by_rows() ? builder.region({}, some) : builder.region({}, none));
    return builder.insert(std::make_shared<If>(), {are_all_active}, std::move(regions));
  }

  /// Builds a copy of a group that runs on the active rows, and expands its results to all rows again.
  Terms on_active_rows(const Group& group, const Values& results, Term active) {
    graph::Builder& builder = active.builder();
    const Dim count = counts_.read(active);
    const Term rows = find_true(active, count);
    std::map<std::pair<const Value*, RowAxis>, Term> compact;
    const auto rows_of = [&](Value* value, RowAxis axis) {
      Term& known = compact[{value, axis}];
      if (!known) known = axis ? gather(builder.term(value), rows, *axis) : builder.term(value);
      return known;
    };
    for (const Node* node : group.nodes) {
      const Predicated& facts = predicated_.at(node);
      builder.origins = node->origins;
      Terms operands;
      for (Value* operand : node->operands())
        operands.push_back(rows_of(operand, facts.operand_axes[operands.size()]));
      compact[{node->result(), facts.axis}] =
          builder.add(with_rows(*node->op(), facts.axis.value(), count), operands);
    }
    // An inactive row takes the last active row before it, or else the padding.
    const Term places = cumulate(summing, cast(active, DType::i64), 0) - 1;
    return mapped(results, [&](Value* result) {
      const std::int64_t axis = predicated_.at(result->producer()).axis.value();
      const Term x = rows_of(result, axis);
      Shape after(x.rank(), 0);
      after[axis] = 1;
      return gather(pad(x, Shape(x.rank(), 0), after, scalar_like(x, 0)), places, axis);
    });
  }

  Block& block_;
  RowCounts& counts_;
  std::unordered_map<const Node*, Predicated> predicated_;
  std::map<std::pair<const Value*, bool>, Group> open_;
  /// The nodes of the open groups.
  std::unordered_set<const Node*> waiting_;
  /// The branches whose results are arbitrary where work was skipped.
  std::unordered_set<const Node*> arbitrary_;
};

/// Predicates a block and then its regions, so nested selects become nested branches.
void predicate(Block& block, RowCounts& counts, int depth) {
  constexpr int deepest = 8;  // each level may double the code
  Predicator(block, counts).run();
  if (depth == deepest) return;
  for (const Node& node : block.nodes()) {
    for (const auto& region : node.regions()) predicate(*region, counts, depth + 1);
  }
}

}  // namespace

void predicate(graph::Function& function) {
  RowCounts counts(function);
  predicate(*function.body, counts, 0);
  eliminate_dead_code(function);  // An absorbed `select` may leave its condition unused.
}

}  // namespace ingot::passes
