// The types of objects: values of algebraic data types, closures and mutable references. Objects live on the
// heap and outlive the scopes of symbols, so the tensor types inside them are *closed*: each dim is a
// constant or `?`. A tensor stored in an object carries its extents, and each `?` becomes a fresh symbol
// where the tensor is read back.
#pragma once

#include <map>

#include "support/shape.hpp"

namespace ingot {

struct Constructor {
  std::string name;
  std::vector<ValueType> fields;
};

/// A group of mutually recursive data types, by name. A field that refers to a member of the group has a null
/// `family`, which avoids an ownership cycle.
using DataFamily = std::map<std::string, std::vector<Constructor>>;

struct ObjectType {
  enum class Kind : std::uint8_t { data, function, reference };

  Kind kind;
  /// Data types are equal if their names are.
  std::string name;
  std::shared_ptr<const DataFamily> family;
  std::vector<ValueType> parameters;
  /// A function's result types, or the single type that a reference holds.
  std::vector<ValueType> results;
};

/// Returns the dim `?`, whose value is known only at run time.
Dim unknown_dim();
/// Returns `type` with `?` for each dim that is not a constant.
ValueType closed(ValueType type);
/// Whether a value of type `given` is also a value of the closed type `wanted`.
bool conforms(const ValueType& given, const ValueType& wanted);

// These constructors apply `closed` to their argument types.
ValueType function_type(const std::vector<ValueType>& parameters, const std::vector<ValueType>& results);
ValueType reference_type(const ValueType& content);
ValueType data_type(std::string name, std::shared_ptr<const DataFamily> family = nullptr);

/// Returns the object type if `type` is an object of that kind, and null otherwise.
const ObjectType* object_of(const ValueType& type, ObjectType::Kind kind);
/// Returns the constructors of a data type, with `family` filled in for the data types in their fields.
std::vector<Constructor> constructors_of(const ValueType& type);
/// Adds to `found` each data type that `type` mentions, transitively.
void collect_data_types(const ValueType& type, DataFamily& found);

}  // namespace ingot
