// The pass `predicate` is reverse if-conversion: it turns a `select` into a branch. Predication usually means
// the opposite, removing branches. Nodes that are needed only under a flag (transform/fuse/predicates.hpp)
// are collected in a group until a `select` reads one of them. If the group is costly enough, it then moves
// into an `if` at that point:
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
#include "ir/ops/operation_count.hpp"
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

/// Estimates a node's cost in multiply-adds. A costly function, such as `exp`, counts as `costly_steps` of
/// them.
double work_of(const Node& node) {
  using ops::costly_steps;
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

  /// Emits a `read_dim` of the number of true elements in `active`, and returns its symbol.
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

/// A live-out: a value that a group defines and that is used outside the group, with those uses.
struct LiveOut {
  Value* value;
  std::vector<graph::Use> uses;
};

std::vector<LiveOut> live_outs_of(const Group& group) {
  std::unordered_set<const Node*> members(group.nodes.begin(), group.nodes.end());
  for (const Node* node : group.nodes) {
    for (const Node* nested : nested_nodes(*node)) members.insert(nested);
  }
  std::vector<LiveOut> live_outs;
  for (const Node* node : group.nodes) {
    for (Value* result : node->results()) {
      LiveOut live_out{result, result->uses()};
      std::erase_if(live_out.uses, [&](const graph::Use& use) { return members.contains(use.node); });
      if (!live_out.uses.empty()) live_outs.push_back(std::move(live_out));
    }
  }
  return live_outs;
}

bool is_worth_branching(const Group& group, const std::vector<LiveOut>& live_outs) {
  double gain = 0;
  for (const Node* node : group.nodes) gain += work_of(*node);
  // A per-row flag must save four times as much, since rows are also copied on the way in, and only some are
  // skipped.
  const double overhead_factor = group.predicate.is_by_rows() ? 4 : 1;
  for (const LiveOut& live_out : live_outs)
    gain -= overhead_factor * crossing_cost * size(live_out.value->shape());
  return gain >= overhead_factor * branch_cost;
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
      found != predicated_.end() ? add_to_group(node, found->second.predicate) : close_groups_read_by(node);
    }
  }

 private:
  /// Adds a node to the open group of its predicate.
  void add_to_group(Node& node, const Predicate& predicate) {
    const auto reads = [&](const auto& nodes) {
      return std::ranges::any_of(node.operands(),
                                 [&](const Value* x) { return nodes.contains(x->producer()); });
    };
    const bool reads_arbitrary = reads(arbitrary_);
    // Leading movements stay outside, so rows are gathered after them: they may take a small part of a large
    // tensor.
    if (predicate.is_by_rows() && node.as<Movement>() != nullptr && !reads_arbitrary && !reads(open_nodes_))
      return;
    Group& group = open_.try_emplace({predicate.flag, predicate.polarity}, Group{predicate}).first->second;
    group.nodes.push_back(&node);
    group.reads_arbitrary = group.reads_arbitrary || reads_arbitrary;
    open_nodes_.insert(&node);
  }

  /// Closes each open group that `selection` reads, and moves the group into an `if` if that saves time. This
  /// may erase `selection`. Only a `select`, an `and` or an `or` can read an open group.
  void close_groups_read_by(Node& selection) {
    for (std::size_t arm = 0; arm < selection.operands().size(); ++arm) {
      const Node* producer = selection.operand(arm)->producer();
      if (!open_nodes_.contains(producer)) continue;
      const Predicate predicate = predicated_.at(producer).predicate;
      const Group group = std::move(open_.extract({predicate.flag, predicate.polarity}).mapped());
      for (const Node* node : group.nodes) open_nodes_.erase(node);
      const std::vector<LiveOut> live_outs = live_outs_of(group);
      if (!group.reads_arbitrary && !is_worth_branching(group, live_outs)) continue;

      // The `if` replaces a `select` that is the group's only reader, since the `select` would only copy the
      // group's result when all rows are active. Its operands are (condition, arm 1, arm 2), so `3 - arm` is
      // the other arm.
      const bool absorbs = selection.operands().size() == 3 && live_outs.size() == 1 &&
                           live_outs[0].uses.size() == 1 &&
                           live_outs[0].value->type() == selection.result()->type() &&
                           !open_nodes_.contains(selection.operand(3 - arm)->producer());
      const Node& branch =
          add_branch(group, live_outs, selection, absorbs ? std::optional(arm) : std::nullopt);
      if (absorbs) {
        selection.result()->replace_uses_with(branch.result());
        return block_.erase(selection);
      }
      arbitrary_.insert(&branch);
      for (std::size_t i = 0; i < live_outs.size(); ++i) {
        for (const auto& [reader, operand] : live_outs[i].uses)
          reader->set_operand(operand, branch.results()[i]);
      }
    }
  }

  /// Inserts an `if` before `selection` that returns the group's live-outs. If `absorbed_arm` is set, it is
  /// the index of the operand of `selection` that the group computes, and the `if` returns the result of
  /// `selection` instead.
  Node& add_branch(const Group& group, const std::vector<LiveOut>& live_outs, Node& selection,
                   std::optional<std::size_t> absorbed_arm) {
    graph::Builder builder(selection);
    const Term flag = builder.term(group.predicate.flag);
    const Term active = reshape(group.predicate.polarity ? flag : bit_not(flag), {flag.type().elements()});
    const Term are_all_active = reshape(reduce(minimizing, active, {0}), {});
    const Values values = mapped(live_outs, [](const LiveOut& live_out) { return live_out.value; });

    const auto all = [&](const Terms&) {
      for (Node* node : group.nodes) builder.block().adopt(builder.block().nodes().end(), *node);
      return builder.terms(values);
    };
    const auto some = [&](const Terms&) -> Terms {
      Terms results = on_active_rows(group, values, active);
      if (!absorbed_arm) return results;
      Terms operands = builder.terms(selection.operands());
      operands[*absorbed_arm] = results[0];
      return {builder.add(selection.op(), operands)};
    };
    const auto none = [&](const Terms&) {
      return mapped(builder.terms(values), [&](Term x) {
        return broadcast(
            absorbed_arm ? builder.term(selection.operand(3 - *absorbed_arm)) : scalar_like(x, 0), x.shape());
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
    // Each row gets its position among the active rows. An inactive row repeats the position of the last
    // active row before it, or gets -1 if there is none. `gather` wraps -1 to the row of zeros that is
    // appended below.
    const Term compact_positions = cumulate(summing, cast(active, DType::i64), 0) - 1;
    return mapped(results, [&](Value* result) {
      const std::int64_t axis = predicated_.at(result->producer()).axis.value();
      const Term x = rows_of(result, axis);
      Shape after(x.rank(), 0);
      after[axis] = 1;
      return gather(pad(x, Shape(x.rank(), 0), after, scalar_like(x, 0)), compact_positions, axis);
    });
  }

  Block& block_;
  RowCounts& counts_;
  std::unordered_map<const Node*, Predicated> predicated_;
  std::map<std::pair<const Value*, bool>, Group> open_;
  /// The nodes of the open groups.
  std::unordered_set<const Node*> open_nodes_;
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
