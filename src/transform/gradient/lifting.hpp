// The types of objects in a differentiated program. A tensor in an active slot goes with a *cell*: a
// reference in which its adjoint adds up. An object that holds cells, however deeply, is *lifted* to another
// type.
#pragma once

#include "ir/ops/control.hpp"
#include "transform/gradient/activity.hpp"

namespace ingot::gradient {

/// For each of a group of values, the content type of its cell, if it has one. The cells follow the group.
using Pairing = std::vector<std::optional<ValueType>>;

Term zeros(graph::Builder& builder, const TensorType& type);
Term ones(graph::Builder& builder, const TensorType& type);
/// A cell for the adjoint of `value`, which starts at zero.
Term new_cell(Term value, const ValueType& content);
/// What a cell holds, in the shape of its value.
Term read_cell(ops::FreshSymbols& symbols, Term cell, Term value);

/// What a lifted reference holds in place of a tensor: a tuple of that and its cell.
ValueType dual_type(const ValueType& content);

class Lifting {
 public:
  explicit Lifting(const Activity& activity) : activity_(activity) {}

  Pairing pairing(const ValueType& object, std::size_t group = 0) const;
  /// Gives a cell to each that is active.
  Pairing pairing(const Values& values) const;

  bool is_lifted(const ValueType& type) const;
  /// The type itself, unless it is lifted.
  ValueType lifted(const ValueType& type) const;

  enum class Conversion : std::uint8_t { add_cells, keep_values, keep_adjoints };
  /// Builds a value of `type` again as one of the lifted type, or the other way round. Only data can be.
  Term convert(ops::FreshSymbols& symbols, Term value, const ValueType& type, Conversion conversion) const;

 private:
  const std::string& activity_in(const ValueType& type) const;
  std::string lifted_name(const ValueType& data) const;
  ValueType translate(const ValueType& type, FunctionRef<ValueType(const ValueType&)> lift_data) const;
  Types translate(const ValueType& object, std::size_t group,
                  FunctionRef<ValueType(const ValueType&)> lift_data) const;
  ValueType lift_family(const ValueType& data) const;

  const Activity& activity_;
  mutable std::unordered_map<std::string, std::string> activity_by_type_;
};

}  // namespace ingot::gradient
