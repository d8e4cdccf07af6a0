// Keeps dims simple during the trial translation of dim_names.hpp, in which every named dim of an input is a
// symbol of its own.
//
// An operator such as Concat requires two dims to be equal, and then types its result with one of them. Left
// alone, the batch dims of a decoder's caches would pile up in one ever longer broadcast. So where a
// requirement says that a symbol equals another dim of its label, the symbol is eliminated, as in
// unification.
#pragma once

#include <map>

#include "frontend/onnx/value.hpp"

namespace ingot::onnx {

/// The symbols that broadcast to `dim`, if they all have one label, and otherwise none.
std::vector<Dim> namesakes_in(const Dim& dim);

class DimSolver {
 public:
  /// By the names of the symbols. No solution mentions a solved symbol.
  using Solutions = std::map<std::string, Dim>;

  /// Of two symbols that are equal, the later in `symbols` is eliminated.
  explicit DimSolver(std::vector<Dim> symbols) : symbols_(std::move(symbols)) {}

  void learn(std::span<const graph::Requirement> requirements);

  Dim resolved(const Dim& dim) const;
  /// The same tensor, with no solved symbol in its type or its known elements.
  Value resolved(Value value) const;

  Solutions solutions;

 private:
  std::vector<Dim> symbols_;
};

}  // namespace ingot::onnx
