// Activity analysis for automatic differentiation: finds the values that need an adjoint.
#pragma once

#include <unordered_set>

#include "ir/ops/families.hpp"

namespace ingot::gradient {

using graph::Term;
using graph::Terms;
using ops::Types;
using Values = std::vector<graph::Value*>;

bool is_float_tensor(const ValueType& type);

/// Returns the *slots* of an object type, which are the types of the values that it holds or passes. They
/// come in groups: the fields of each constructor, a function's parameters and then its results, or a
/// reference's content.
std::vector<Types> slots_of(const ValueType& type);
inline constexpr std::size_t parameter_slots = 0;
inline constexpr std::size_t result_slots = 1;

/// Returns each object type that is reachable from `type`, itself included, once.
Types objects_in(const ValueType& type);
/// Returns a unique name for each slot of those objects that holds a float tensor.
std::vector<std::string> float_slots_in(const ValueType& type);

/// A float tensor is *active* if it depends on a variable (an input being differentiated) and the result
/// depends on it. Objects are distinguished only by type: a slot is active in all objects of a type, or in
/// none.
class Activity {
 public:
  /// If a variable is an object, all its float slots are active, since its gradient has those slots too.
  Activity(const graph::Block& body, const Values& variables, const graph::Value* result);

  bool is_active(const graph::Value* value) const { return values_.contains(value); }
  /// Returns whether any result of the node is active.
  bool is_active(const graph::Node& node) const;
  bool is_active(const ValueType& object, std::size_t group, std::size_t slot) const;
  /// Returns the active slots, named as by `float_slots_in`.
  const std::unordered_set<std::string>& active_slots() const { return slots_; }

 private:
  std::unordered_set<const graph::Value*> values_;
  std::unordered_set<std::string> slots_;
};

}  // namespace ingot::gradient
