// The types of objects: values of a data type, functions and references. They live on the heap, and outlive
// the scopes of symbols, so the types that they mention are *closed*: each dim is a constant or `?`. A tensor
// that goes in carries its extents along, and each `?` becomes a fresh symbol where it comes out.
#pragma once

#include <map>

#include "support/shape.hpp"

namespace ingot {

struct Constructor {
  std::string name;
  std::vector<ValueType> fields;
};

/// Data types that may mention each other, by name. Such a mention has no family, so that nothing owns
/// itself.
using DataFamily = std::map<std::string, std::vector<Constructor>>;

struct ObjectType {
  enum class Kind : std::uint8_t { data, function, reference };

  Kind kind;
  /// Data types are equal if their names are.
  std::string name;
  std::shared_ptr<const DataFamily> family;
  std::vector<ValueType> parameters;
  /// Of a function. A reference has one, which is its content.
  std::vector<ValueType> results;
};

/// The `?`.
Dim unknown_dim();
/// The type with `?` for each dim that is not a constant.
ValueType closed(ValueType type);
/// Whether a value of type `given` is one of the closed type `wanted`.
bool conforms(const ValueType& given, const ValueType& wanted);

// These close the types that they are given.
ValueType function_type(const std::vector<ValueType>& parameters, const std::vector<ValueType>& results);
ValueType reference_type(const ValueType& content);
ValueType data_type(std::string name, std::shared_ptr<const DataFamily> family = nullptr);

/// Null unless it is an object of that kind.
const ObjectType* object_of(const ValueType& type, ObjectType::Kind kind);
/// Of a data type. Each data type among their fields has its family.
std::vector<Constructor> constructors_of(const ValueType& type);
/// Adds each data type that `type` mentions, however deeply.
void collect_data_types(const ValueType& type, DataFamily& found);

}  // namespace ingot
