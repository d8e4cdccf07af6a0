// What the interpreter computes with.
#pragma once

#include <unordered_map>
#include <variant>

#include "ir/graph/ir.hpp"

namespace ingot::interpreter {

struct Object;
using Datum = std::variant<Tensor, std::shared_ptr<Object>>;
using Data = std::vector<Datum>;
using SymbolValues = std::unordered_map<std::string, std::int64_t>;

struct Object {
  explicit Object(std::size_t number, Data parts) : number(number), parts(std::move(parts)) {}
  Object(const Object&) = default;
  Object& operator=(const Object&) = delete;
  /// Frees a long list without recursion.
  ~Object();

  /// Of the constructor, or of the closure's region.
  std::size_t number;
  /// The fields, the captured values, or the content of a reference.
  Data parts;
  const graph::Node* closure = nullptr;
  SymbolValues symbols;
};

}  // namespace ingot::interpreter
