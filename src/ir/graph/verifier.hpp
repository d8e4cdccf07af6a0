#pragma once

#include <optional>

#include "ir/graph/ir.hpp"

namespace ingot::graph {

/// Throws an `InternalError` unless operands dominate their uses, use lists are exact, each block ends in its
/// one `Yield`, types are those of the type rules, and each symbol is defined once and before it is used.
void verify(const Function& function);

/// What `verify` objects to. At most one pointer is set; neither is if the signature is at fault.
struct Fault {
  std::string message;
  const Node* node = nullptr;
  const Requirement* requirement = nullptr;
};

std::optional<Fault> find_fault(const Function& function);

/// Says why an input cannot be a variable with this initial value, if it cannot.
std::optional<std::string> find_variable_fault(const Function& function, const std::string& name,
                                               const Tensor& initial);

}  // namespace ingot::graph
