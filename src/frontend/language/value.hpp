// The elaborator's compile-time values. Only tensors and objects exist at run time. The other forms either
// vanish, or become tensors and objects where they flow into a place that has a `Type`.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "frontend/language/types.hpp"
#include "ir/graph/builder.hpp"
#include "ir/ops/formula/formula.hpp"

namespace ingot::language {

using graph::Term;
using graph::Terms;
/// The IR types of the terms that represent one value.
using Layout = std::vector<ValueType>;

struct Value;
using Values = std::vector<Value>;
struct Callable;

/// A value from a place that nothing has flowed into yet. In the last round, this means that the value never
/// exists, like the first item of a list that is always empty.
struct Unknown {};

/// Thrown from a builder's callback that cannot return terms, and caught around the call of that builder.
struct Abandoned {};

// Literals and dims, which take their dtype from their context.
struct Integer {
  Dim value;
};
struct Real {
  double value;
};

struct TensorValue {
  graph::Value* ir;
  /// The type of a scalar that is computed only from literals, which may still be a `number`. Otherwise null.
  Type open = nullptr;
};

/// A value of a data type, a reference, or a function that is known only at run time.
struct Object {
  graph::Value* ir;
  Type type;
};

struct Tuple {
  const Values* items;
  Labels labels;
};

/// `[a, b, c]`, which is a shape or a list of axes where one is expected, and otherwise a tensor.
struct RowValue {
  const Values* items;
};

/// A string. Its bytes belong to the syntax tree, the elaborator or the host, so a copy costs nothing.
using Text = std::string_view;

/// The value of an expression in tail position, already converted to the results of its region.
struct Delivered {
  Terms terms;
};

struct Value {
  std::variant<Unknown, Integer, Real, TensorValue, Object, Tuple, RowValue, const Callable*, Text, DType,
               Type, Delivered>
      form;

  template <class Form>
  const Form* as() const {
    return std::get_if<Form>(&form);
  }
  bool is_unknown() const { return as<Unknown>() != nullptr; }
  bool is_tensor() const {
    return as<Integer>() != nullptr || as<Real>() != nullptr || as<TensorValue>() != nullptr ||
           as<RowValue>() != nullptr;
  }
  /// Returns whether the value is a scalar that has no dtype yet.
  bool is_number() const {
    const auto* tensor = as<TensorValue>();
    if (tensor == nullptr) return as<Integer>() != nullptr || as<Real>() != nullptr;
    return tensor->open != nullptr && solved(tensor->open)->kind == TypeNode::Kind::number;
  }
};

inline Value value_of(Term tensor) { return {TensorValue{tensor.value()}}; }

/// Returns whether a value is a string, or a row of strings.
bool is_text(const Value& value);

/// Returns whether the term may have the type `wanted`, as far as can be proved while compiling.
bool may_be(Term term, const ValueType& wanted);

/// A lexical environment, which maps names to values.
struct ValueScope {
  const ValueScope* outer = nullptr;
  /// The current point of the index space inside the right side of a formula. Otherwise null.
  ops::Point* point = nullptr;
  std::unordered_map<const Binder*, Value> values;

  /// Returns the name's value, or null for a generic name that is not bound yet.
  const Value* find(const Binder* binder) const {
    const auto found = values.find(binder);
    return found != values.end() ? &found->second : outer != nullptr ? outer->find(binder) : nullptr;
  }
};

/// An expression in one calling context (chain of calls). Sites form a tree and persist across rounds, so
/// that each round finds the same type variable for the same expression.
struct CallSite {
  Type type = nullptr;
  std::map<std::pair<const void*, std::size_t>, CallSite> children;

  /// Returns the child site, which is created on first use. `key` and `number` serve only to identify it.
  CallSite& child(const void* key, std::size_t number = 0) { return children[{key, number}]; }
};

/// The destination of an expression in tail position, whose value becomes the results of a region.
struct Destination {
  Type type;
  /// The type's layout when the region's node was begun. All regions of that node must agree on it.
  Layout layout;
  /// Whether the destination is a function's result, so that a call that produces it is a tail call.
  bool is_result = false;
  /// The result annotations of the functions that end here, the innermost first.
  std::vector<std::pair<const Annotation*, const ValueScope*>> annotations;
};

struct Invocation {
  Values arguments;
  CallSite& site;
  /// The destination of a call in tail position. If it is set, the result may be `Delivered`.
  const Destination* tail = nullptr;
  /// The names of the arguments. Only built-in functions take named arguments.
  Labels labels;
};

/// A function that is known at compile time. It is elaborated again for each call, which makes it generic.
struct Callable {
  std::string name;
  /// The number of parameters. For a built-in function, this applies only when it is used as a run-time
  /// value.
  std::size_t arity;
  std::function<Value(const Invocation&)> apply;
  bool is_builtin = false;
};

}  // namespace ingot::language
