#include "frontend/onnx/dim_names/solver.hpp"

#include <utility>

#include "ir/graph/labels.hpp"
#include "ir/ops/broadcasting.hpp"

namespace ingot::onnx {

std::vector<Dim> like_named_parts(const Dim& dim) {
  const Shape parts = ops::broadcast_parts(dim);
  const bool have_one_label = std::ranges::all_of(parts, [&](const Dim& part) {
    return part.is_symbol() && graph::label_of(part) == graph::label_of(parts.front());
  });
  return have_one_label ? parts : Shape();
}

DimSolver::DimSolver(const std::vector<Dim>& symbols) {
  for (const Dim& symbol : symbols) positions_.emplace(symbol.name(), positions_.size());
}

void DimSolver::eliminate(const Dim& symbol, const Dim& value) {
  solutions.emplace(symbol.name(), value);
  std::set<std::string> changed = std::exchange(dependents_[symbol.name()], {});
  changed.insert(symbol.name());
  for (const std::string& name : changed) {
    solutions[name] = resolved(solutions[name]);
    for (const Dim& used : symbols_of(solutions[name])) dependents_[used.name()].insert(name);
  }
}

void DimSolver::learn(std::span<const graph::Requirement> requirements) {
  for (const graph::Requirement& requirement : requirements) {
    if (requirement.kind != graph::Requirement::Kind::zero || requirement.dim.terms().size() != 2) continue;
    const Dim difference = resolved(requirement.dim);
    std::vector<Dim> candidates = symbols_of(difference);
    std::erase_if(candidates, [&](const Dim& symbol) { return !positions_.contains(symbol.name()); });
    std::ranges::sort(candidates, std::greater(),
                      [&](const Dim& symbol) { return positions_.at(symbol.name()); });
    for (const Dim& symbol : candidates) {
      const auto slope = stride_along(difference, symbol);
      if (!slope || !slope->is_constant() || *slope == 0) continue;
      const Dim value = symbol - difference / *slope;
      const std::vector<Dim> parts = like_named_parts(value);
      if (parts.empty() || graph::label_of(parts.front()) != graph::label_of(symbol) ||
          (symbol - value) * *slope != difference)
        continue;
      eliminate(symbol, value);
      break;
    }
  }
}

Dim DimSolver::resolved(const Dim& dim) const {
  if (dim.is_constant() || solutions.empty()) return dim;
  Dim replaced = substitute(dim, [&](const Atom& symbol) {
    const auto found = solutions.find(symbol.name);
    return found != solutions.end() ? std::optional(found->second) : std::nullopt;
  });
  if (replaced == dim || dim.is_symbol()) return replaced;
  // Broadcasting the parts again gives a simpler formula than substituting into it does.
  const Shape parts = ops::broadcast_parts(dim);
  if (parts.size() == 1) return replaced;
  Shape result;
  for (const Dim& part : parts) result = ops::broadcast_shapes(result, {resolved(part)});
  return result.front();
}

Value DimSolver::resolved(Value value) const {
  const Term* tensor = std::get_if<Term>(&value.contents);
  if (tensor == nullptr || !*tensor) return value;
  const auto each = [&](const Shape& dims) {
    return mapped(dims, [&](const Dim& dim) { return resolved(dim); });
  };
  const auto* known = tensor->made_by<ops::Dims>();
  if (known != nullptr && each(known->values) != known->values) {
    value.contents = ops::dims(tensor->builder(), tensor->type(), each(known->values));
  } else if (const Shape shape = each(tensor->shape()); shape != tensor->shape()) {
    value.contents = ops::reshape(*tensor, shape);
  }
  return value;
}

}  // namespace ingot::onnx
