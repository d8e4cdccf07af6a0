#pragma once

#include "frontend/language/elaborator.hpp"

namespace ingot::language {

/// A built-in function's view of its call. It takes each argument by its name, or else the next without one.
class Arguments {
 public:
  Arguments(Elaborator& elaborator, std::string function, const Invocation& call);

  std::optional<Value> take_optional(std::string_view name);
  Value take(std::string_view name);
  /// All that have no name.
  Values take_rest();
  /// Sets those of an operator's attributes that are named. Axes may count from the end of `rank`.
  void take_attributes(graph::Operator& op, std::int64_t rank);
  /// Any that is left is an error.
  void finish() const;

  Term tensor(std::string_view name) { return elaborator.tensor(take(name)); }
  DType dtype(std::string_view name, std::optional<DType> otherwise = std::nullopt);
  bool truth(std::string_view name, bool otherwise);
  std::int64_t axis(std::int64_t rank, std::int64_t otherwise);
  std::int64_t constant(const Value& value) const;
  Integers constants(const Value& value) const;

  Elaborator& elaborator;
  Site& site;

 private:
  std::optional<Value> take_named(std::string_view name);
  double real(const Value& value) const;

  std::string function_;
  std::deque<Value> unnamed_;
  std::map<std::string, Value, std::less<>> named_;
  /// The names that it has asked for.
  std::vector<std::string> known_;
};

std::int64_t resolve_axis(std::int64_t axis, std::int64_t rank);

struct Builtin {
  std::function<Value(Arguments&)> apply;
  /// That which it has as a run-time value.
  std::size_t arity = 1;
};
using Builtins = std::map<std::string, Builtin, std::less<>>;

Value grad(Arguments& arguments);

/// Those of ir/ops/registry.hpp.
Builtins operators();
/// Tensor functions that are made of several operators.
Builtins conveniences();

}  // namespace ingot::language
