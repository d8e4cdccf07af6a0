// What an expression is to the elaborator. Only tensors and objects exist at run time; the rest are gone by
// then, or turn into those where they flow into a place that has a `Type`.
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
using Layout = std::vector<ValueType>;

struct Value;
using Values = std::vector<Value>;
struct Callable;

/// Comes from a place to which nothing has flowed yet. In the last round that means that it never exists, as
/// the first item of a list that is always empty does not.
struct Unknown {};

/// Thrown out of a builder's callback that has no terms to give, and caught around that builder.
struct Abandoned {};

// Literals and dims, which take the dtype that they meet.
struct Integer {
  Dim value;
};
struct Real {
  double value;
};

struct TensorValue {
  graph::Value* ir;
  /// For a scalar that is computed from literals alone: its type, which may still be a `number`.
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

/// `[a, b, c]`: a shape or a list of axes where one is wanted, and otherwise a tensor.
struct Row {
  const Values* items;
};

/// The results of the region that an expression has ended.
struct Delivered {
  Terms terms;
};

struct Value {
  std::variant<Unknown, Integer, Real, TensorValue, Object, Tuple, Row, const Callable*, std::string, DType,
               Type, Delivered>
      form;

  template <class Form>
  const Form* as() const {
    return std::get_if<Form>(&form);
  }
  bool is_unknown() const { return as<Unknown>() != nullptr; }
  bool is_tensor() const {
    return as<Integer>() != nullptr || as<Real>() != nullptr || as<TensorValue>() != nullptr ||
           as<Row>() != nullptr;
  }
  /// Whether it is a scalar that has no dtype yet.
  bool is_number() const {
    const auto* tensor = as<TensorValue>();
    if (tensor == nullptr) return as<Integer>() != nullptr || as<Real>() != nullptr;
    return tensor->open != nullptr && solved(tensor->open)->kind == TypeNode::Kind::number;
  }
};

inline Value value_of(Term tensor) { return {TensorValue{tensor.value()}}; }

struct Scope {
  const Scope* outer = nullptr;
  /// Inside the right side of a formula.
  ops::Point* point = nullptr;
  std::unordered_map<const Binder*, Value> values;

  /// Null for a generic name that has met nothing.
  const Value* find(const Binder* binder) const {
    const auto found = values.find(binder);
    return found != values.end() ? &found->second : outer != nullptr ? outer->find(binder) : nullptr;
  }
};

/// An expression, as one chain of calls reaches it. Sites and their types outlast a round.
struct Site {
  Type type = nullptr;
  std::map<std::pair<const void*, std::size_t>, Site> children;

  Site& child(const void* key, std::size_t number = 0) { return children[{key, number}]; }
};

/// Where the value of an expression goes if it ends a region.
struct Destination {
  Type type;
  /// That of the type when the region's node was begun, which all its regions must agree on.
  Layout layout;
  /// Whether it is a function's result, so that a call which gives it is a tail call.
  bool is_result = false;
  /// What the functions that end here say of their results, the innermost first.
  std::vector<std::pair<const Annotation*, const Scope*>> claims;
};

struct Invocation {
  Values arguments;
  Site& site;
  /// If there is one, the result may be `Delivered`.
  const Destination* tail = nullptr;
  /// Only built-in functions take any.
  Labels labels;
};

/// A function that is known while compiling. It is elaborated anew for each call, which makes it generic.
struct Callable {
  std::string name;
  /// Of a built-in function, the arity that it has as a run-time value.
  std::size_t arity;
  std::function<Value(const Invocation&)> apply;
  bool is_builtin = false;
};

}  // namespace ingot::language
