// The interpreter's run-time values: tensors and reference-counted objects.
#pragma once

#include <unordered_map>
#include <variant>

#include "ir/graph/ir.hpp"

namespace ingot::interpreter {

struct Object;
using Datum = std::variant<Tensor, std::shared_ptr<Object>>;
using Data = std::vector<Datum>;
using SymbolValues = std::unordered_map<std::string, std::int64_t>;

/// A value of a data type, a closure or a mutable reference.
struct Object {
  explicit Object(std::size_t number, Data parts) : number(number), parts(std::move(parts)) {}
  Object(const Object&) = default;
  Object& operator=(const Object&) = delete;
  /// Frees a long list without recursion.
  ~Object();

  /// The index of the constructor, or of the closure's region.
  std::size_t number;
  /// The fields, the captured values, or the content of a reference.
  Data parts;
  /// A closure's defining node, and the values of the symbols that it captured.
  const graph::Node* closure = nullptr;
  SymbolValues symbols;
};

}  // namespace ingot::interpreter
