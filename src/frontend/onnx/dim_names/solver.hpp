// Keeps dims simple in a translation in which dims of one name are separate symbols (sharing.hpp).
//
// An operator such as Concat requires two dims to be equal, and then types its result with one of them. Left
// alone, the batch dims of a decoder's caches would pile up in one ever longer broadcast. So where a
// requirement says that a symbol equals another dim of its label, the symbol is eliminated, as in
// unification.
#pragma once

#include <map>
#include <set>

#include "frontend/onnx/value.hpp"

namespace ingot::onnx {

/// Returns the symbols whose broadcast is `dim` if they all have one label, and otherwise none.
std::vector<Dim> like_named_parts(const Dim& dim);

class DimSolver {
 public:
  /// The value of each eliminated symbol, by its name. No solution mentions a solved symbol.
  using Solutions = std::map<std::string, Dim>;

  /// If two symbols must be equal, the one that comes later in `symbols` is eliminated.
  explicit DimSolver(const std::vector<Dim>& symbols);

  /// Eliminates a symbol for each requirement that equates it with dims of its own label.
  void learn(std::span<const graph::Requirement> requirements);

  /// Substitutes the solutions into a dim.
  Dim resolved(const Dim& dim) const;
  /// Returns the same tensor, with no solved symbol in its type or its known elements.
  Value resolved(Value value) const;

  Solutions solutions;

 private:
  void eliminate(const Dim& symbol, const Dim& value);

  /// The position of each symbol that may be eliminated, by its name.
  std::map<std::string, std::size_t> positions_;
  /// The names of the solved symbols whose solutions mention each symbol.
  std::map<std::string, std::set<std::string>> dependents_;
};

}  // namespace ingot::onnx
