// The interface for writing the language's built-in functions: argument parsing, and the tables of functions.
#pragma once

#include "frontend/language/elaborator.hpp"
#include "ir/ops/elementwise.hpp"

namespace ingot::language {

/// The arguments of a call of a built-in function. Each `take` consumes the argument of that name, or else
/// the next positional one.
class Arguments {
 public:
  Arguments(Elaborator& elaborator, std::string function, const Invocation& call);

  std::optional<Value> take_optional(std::string_view name);
  Value take(std::string_view name);
  /// Takes all remaining positional arguments.
  Values take_rest();
  /// Sets each attribute of the operator that the call names. Negative axes count back from `rank`.
  void take_attributes(graph::Operator& op, std::int64_t rank);
  /// Throws if any argument has not been taken.
  void finish() const;

  Term tensor(std::string_view name) { return elaborator.tensor(take(name)); }
  DType dtype(std::string_view name, std::optional<DType> otherwise = std::nullopt);
  std::string text(std::string_view name);
  bool truth(std::string_view name, bool otherwise);
  std::int64_t axis(std::int64_t rank, std::int64_t otherwise);
  std::int64_t constant(const Value& value) const;
  Integers constants(const Value& value) const;

  Elaborator& elaborator;
  CallSite& site;

 private:
  std::optional<Value> take_named(std::string_view name);
  double real(const Value& value) const;

  std::string function_;
  std::deque<Value> unnamed_;
  std::map<std::string, Value, std::less<>> named_;
  /// The names that the function has asked for, which an error message lists.
  std::vector<std::string> known_;
};

struct Builtin {
  std::function<Value(Arguments&)> apply;
  /// The number of parameters that the function has when it is used as a run-time value.
  std::size_t arity = 1;
};
using Builtins = std::map<std::string, Builtin, std::less<>>;

Value grad(Arguments& arguments);

/// Returns the built-in functions for the operators of ir/ops/registry.hpp.
Builtins operators();
/// Returns the NumPy-style functions that are composed of several operators.
Builtins conveniences();
/// Returns the functions that act only while compiling.
Builtins staging();

/// Applies `+` or `==` to operands of which at least one `is_text`.
Value apply_to_text(Elaborator& elaborator, const ops::Function& function, const Values& operands);

}  // namespace ingot::language
