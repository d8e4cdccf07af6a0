// The types of objects in a program that is differentiated with a tape. A tensor in an active slot is paired
// with a *cell*: a reference that accumulates its adjoint. The type of an object that holds cells, at any
// depth, is *lifted* to a type with room for them. For example, if its first field is active, the constructor
// `Cons(f32, List)` becomes `Cons(f32, List', Ref<f32>)`.
#pragma once

#include "ir/ops/control.hpp"
#include "transform/gradient/activity.hpp"

namespace ingot::gradient {

/// The content type of the cell of each value in a group, or nothing for a value without a cell. The cells
/// are passed after the group's values.
using Pairing = std::vector<std::optional<ValueType>>;

/// Returns a tensor of this type whose elements all equal `value`.
Term full(graph::Builder& builder, const TensorType& type, std::int64_t value);
/// Creates a cell for the adjoint of `value`, initialized to zero.
Term new_cell(Term value, const ValueType& content);
/// Reads a cell, and gives the result the shape of `value`.
Term read_cell(ops::FreshSymbols& symbols, Term cell, Term value);

/// Returns the type that a lifted reference holds in place of a tensor: a tuple of the tensor and its cell.
ValueType dual_type(const ValueType& content);

class Lifting {
 public:
  explicit Lifting(const Activity& activity) : activity_(activity) {}

  /// Returns a pairing with a cell for each active slot of the group.
  Pairing pairing(const ValueType& object, std::size_t group = 0) const;
  /// Returns a pairing with a cell for each active value.
  Pairing pairing(const Values& values) const;

  bool is_lifted(const ValueType& type) const;
  /// Returns the lifted type, which is `type` itself if it holds no cells.
  ValueType lifted(const ValueType& type) const;

  enum class Conversion : std::uint8_t { add_cells, keep_values, keep_adjoints };
  /// Rebuilds a value of `type` in the lifted type (`add_cells`), or rebuilds a lifted value in `type` from
  /// its values or its adjoints. Throws if a function or a reference would have to be converted.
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
