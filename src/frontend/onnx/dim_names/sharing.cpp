#include "frontend/onnx/dim_names/sharing.hpp"

#include <set>
#include <unordered_set>

#include "frontend/onnx/dim_names/broadcast_names.hpp"
#include "ir/graph/labels.hpp"
#include "ir/ops/broadcasting.hpp"

namespace ingot::onnx {
namespace {

/// Disjoint sets of dims (union-find). A set's representative is the member that was seen first.
class DimSets {
 public:
  explicit DimSets(const std::vector<Dim>& dims = {}) {
    for (const Dim& dim : dims) number_of(dim);
  }

  void unite(const Dim& left, const Dim& right) {
    const std::size_t one = root(number_of(left));
    const std::size_t other = root(number_of(right));
    parents_[std::max(one, other)] = std::min(one, other);
  }
  Dim representative(const Dim& dim) { return dims_[root(number_of(dim))]; }

  /// Returns the sets that have several members.
  std::vector<std::vector<Dim>> sets() const {
    std::vector<std::vector<Dim>> all(dims_.size());
    for (std::size_t number = 0; number < dims_.size(); ++number) all[root(number)].push_back(dims_[number]);
    std::erase_if(all, [](const std::vector<Dim>& set) { return set.size() < 2; });
    return all;
  }

 private:
  std::size_t number_of(const Dim& dim) {
    const auto [entry, is_new] = numbers_.try_emplace(dim, dims_.size());
    if (is_new) {
      dims_.push_back(dim);
      parents_.push_back(entry->second);
    }
    return entry->second;
  }
  std::size_t root(std::size_t number) const {
    while (parents_[number] != number) number = parents_[number];
    return number;
  }

  std::map<Dim, std::size_t, DimOrder> numbers_;
  std::vector<Dim> dims_;
  std::vector<std::size_t> parents_;
};

/// Visits the two dims of each axis that a block broadcasts, and each name of a broadcast with its formula.
void for_each_broadcast(const graph::Block& block, FunctionRef<void(const Dim&, const Dim&)> visit) {
  for (const graph::Node& node : block.nodes()) {
    if (const auto formula = named_broadcast(node)) visit(node.as<ops::ReadDim>()->symbol, *formula);
    if (node.as<ops::Broadcast>() == nullptr) continue;
    const Shape& from = node.operand(0)->shape();
    for (std::int64_t axis = -std::ssize(from); axis < 0; ++axis)
      visit(from.end()[axis], node.result()->shape().end()[axis]);
  }
}

/// Visits the dims of one label that correspond across a reshape, or across a gather whose indices depend
/// only on shapes. Exporters read an attention mask in those two ways.
void for_each_like_named_pair(const graph::Function& function,
                              FunctionRef<void(const Dim&, const Dim&)> visit) {
  const auto visit_if_alike = [&](const Dim& left, const Dim& right) {
    const std::vector<Dim> parts = ops::broadcast_parts(right);
    for (const Dim& own : ops::broadcast_parts(left)) {
      for (const Dim& other : parts) {
        if (own.is_symbol() && other.is_symbol() && graph::label_of(own) == graph::label_of(other))
          visit(own, other);
      }
    }
  };
  std::unordered_set<const graph::Node*> from_shapes;
  const auto is_from_shapes = [&](const graph::Value* value) {
    return from_shapes.contains(value->producer());
  };
  for (const graph::Node* node : all_nodes(*function.body)) {
    if (node->regions().empty() && std::ranges::all_of(node->operands(), is_from_shapes))
      from_shapes.insert(node);
    if (node->as<ops::Reshape>() != nullptr && !node->operand(0)->shape().empty() &&
        !node->result()->shape().empty())
      visit_if_alike(node->operand(0)->shape().front(), node->result()->shape().front());
    const bool looks_up = node->as<ops::Gather>() != nullptr || node->as<ops::GatherPoints>() != nullptr;
    if (!looks_up || !is_from_shapes(node->operand(1))) continue;
    for (const Dim& symbol : symbols_of(node->operand(0)->type().elements())) {
      for (const Dim& dim : node->operand(1)->shape()) visit_if_alike(symbol, dim);
    }
  }
}

/// Returns the dims whose broadcast is `dim`. A slice that is clamped to its axis stands for both its bounds.
Shape alternatives_in(const Dim& dim) {
  Shape all;
  for (const Dim& part : ops::broadcast_parts(dim)) {
    const Atom* atom = part.atom();
    const bool is_clamped = atom != nullptr && atom->kind == Atom::Kind::minimum;
    all =
        joined(std::move(all),
               is_clamped ? joined(alternatives_in(atom->left), alternatives_in(atom->right)) : Shape{part});
  }
  return all;
}

/// Returns the sets of dims, formulas included, that the operators expect to be equal.
std::vector<std::vector<Dim>> expected_equalities(const graph::Function& function, const DimSolver& solver) {
  DimSets equalities;
  const auto equate = [&](const Dim& left, const Dim& right) {
    if (left == right) return;
    Shape parts = joined(alternatives_in(solver.resolved(left)), alternatives_in(solver.resolved(right)));
    std::erase_if(parts, [](const Dim& dim) { return dim.is_constant(); });
    for (const Dim& dim : parts) equalities.unite(parts.front(), dim);
  };
  for_each_like_named_pair(function, equate);
  for_each_block(*function.body, [&](const graph::Block& block) {
    for_each_broadcast(block, equate);
    for (const auto& [kind, dim, message] : block.requirements()) {
      if (kind != graph::Requirement::Kind::zero) continue;
      Dim positive = std::max<std::int64_t>(dim.constant_term(), 0);
      for (const Monomial& term : dim.terms()) positive += term.coefficient > 0 ? Dim(0, {term}) : Dim(0);
      equate(positive, positive - dim);
    }
  });
  return equalities.sets();
}

/// Replaces each symbol by its `replacement`. The new ones are at least 2, so that a dim which is broadcast
/// with itself simplifies to that dim.
Dim with_symbols(const Dim& dim, FunctionRef<Dim(const Dim&)> replacement) {
  return substitute(dim, [&](const Atom& symbol) {
    return std::optional(Dim::symbol(replacement(Dim::symbol(symbol.name)).name(), Range{2, dim_range.high}));
  });
}

/// If two dims become the same once one symbol of each label takes another's place, this unites those
/// symbols. So `past#0 + n` and `past#1 + n` unite the two pasts, while `total` and `past + n` unite nothing,
/// even where all three have one name.
void unite_counterparts(const Dim& left, const Dim& right, DimSets& symbols) {
  const auto representative = [&](const Dim& symbol) { return symbols.representative(symbol); };
  const Dim one = with_symbols(left, representative);
  const Dim other = with_symbols(right, representative);
  std::map<std::string, Dim> counterparts;
  for (const Dim& own : symbols_of(one)) {
    for (const Dim& theirs : symbols_of(other)) {
      if (!mentions(other, own) && !mentions(one, theirs) && graph::label_of(own) == graph::label_of(theirs))
        counterparts.emplace(own.name(), theirs);
    }
  }
  const auto counterpart = [&](const Dim& symbol) {
    return counterparts.contains(symbol.name()) ? counterparts.at(symbol.name()) : symbol;
  };
  if (counterparts.empty() || with_symbols(one, counterpart) != other) return;
  for (const auto& [name, theirs] : counterparts)
    symbols.unite(Dim::symbol(name), Dim::symbol(theirs.name()));
}

/// Returns the sets of symbols that are expected to be equal in the calls that the model was made for.
std::vector<std::vector<Dim>> expected_sets(const graph::Function& trial, const DimSolver& solver) {
  DimSets symbols(trial.input_symbols());
  const auto unite_all = [&](const std::vector<Dim>& dims) {
    for (const Dim& dim : dims) symbols.unite(dims.front(), dim);
  };
  for (const auto& [name, solution] : solver.solutions)
    unite_all(joined({Dim::symbol(name)}, like_named_parts(solution)));
  for_each_broadcast(*trial.body, [&](const Dim& /*from*/, const Dim& to) {
    unite_all(like_named_parts(solver.resolved(to)));
  });

  // Symbols go first, so that formulas are compared in terms of their representatives.
  const std::vector<std::vector<Dim>> equalities = expected_equalities(trial, solver);
  for (const bool of_symbols : {true, false}) {
    for (std::vector<Dim> dims : equalities) {
      std::erase_if(dims, [&](const Dim& dim) { return dim.is_symbol() != of_symbols; });
      constexpr std::size_t most_compared = 16;
      for (std::size_t i = 0; i < dims.size(); ++i) {
        for (const Dim& earlier : part(dims, i - std::min(i, most_compared), i))
          unite_counterparts(earlier, dims[i], symbols);
      }
    }
  }
  return symbols.sets();
}

bool are_given_alike(const std::vector<Dim>& symbols, const GivenDims& given) {
  std::set<std::int64_t> values;
  for (const Dim& symbol : symbols) {
    if (given.contains(symbol.name())) values.insert(given.at(symbol.name()));
  }
  return values.size() < 2;
}

void rename_to_first(const std::vector<Dim>& symbols, Renaming& renaming) {
  for (const Dim& symbol : part(symbols, 1, symbols.size()))
    renaming.emplace(symbol.name(), symbols.front().name());
}

}  // namespace

DimSharing share_dims(const graph::Function& trial, const DimSolver& solver, const GivenDims& given) {
  DimSharing sharing;
  for (const std::vector<Dim>& symbols : expected_sets(trial, solver)) {
    const bool may_share = are_given_alike(symbols, given);
    if (may_share) rename_to_first(symbols, sharing.expected);
    std::map<Dim, std::vector<Dim>, DimOrder> by_solution;
    for (const Dim& symbol : symbols) by_solution[solver.resolved(symbol)].push_back(symbol);
    for (const Dim& symbol : symbols) {
      const std::vector<Dim>& equal = by_solution[symbol];
      if (equal.empty()) continue;
      rename_to_first(equal, sharing.required);
      if (!may_share) rename_to_first(equal, sharing.expected);
    }
  }
  return sharing;
}

DimSharing share_by_name(const graph::Function& trial, const GivenDims& given) {
  Renaming renaming;
  std::map<std::string, std::vector<Dim>> by_label;
  for (const Dim& symbol : trial.input_symbols()) by_label[graph::label_of(symbol)].push_back(symbol);
  for (const auto& [label, symbols] : by_label) {
    if (are_given_alike(symbols, given)) rename_to_first(symbols, renaming);
  }
  return {renaming, renaming};
}

}  // namespace ingot::onnx
