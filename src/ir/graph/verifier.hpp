// The verifier, which checks the structural invariants and the types of a Graph IR function.
#pragma once

#include <optional>

#include "ir/graph/ir.hpp"

namespace ingot::graph {

/// Throws an `InternalError` unless operands dominate their uses, use lists are exact, each block ends in its
/// one `Yield`, types are those of the type rules, and each symbol is defined once and before it is used.
void verify(const Function& function);

/// A violated invariant and its location. At most one pointer is set; neither is if the error is in the
/// signature.
struct Violation {
  std::string message;
  const Node* node = nullptr;
  const Requirement* requirement = nullptr;
};

/// Returns the first violation that `verify` would report, without throwing.
std::optional<Violation> find_violation(const Function& function);

/// Returns the reason why input `name` cannot be a variable with this initial value, or nullopt if it can.
std::optional<std::string> find_variable_violation(const Function& function, const std::string& name,
                                                   const Tensor& initial);

}  // namespace ingot::graph
