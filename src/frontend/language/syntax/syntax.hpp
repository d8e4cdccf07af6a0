// The language's abstract syntax tree. The parser builds it, and the resolver fills in the fields marked so.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <unordered_set>
#include <variant>

#include "frontend/language/syntax/source.hpp"
#include "support/dtype.hpp"

namespace ingot::language {

struct Expression;
struct Function;
struct Module;
struct TypeDeclaration;
struct Variant;

/// The name of each item of a tuple or a call, or "" for an unnamed item.
using Labels = std::vector<std::string>;

/// The declaration of a name. Its address distinguishes it from other declarations of that name.
struct Binder {
  std::string name;
  Location place;
  /// Whether the name is a generic parameter, which is bound by the first type that it is matched against.
  bool is_generic = false;
};

/// A type, as it is written.
struct Annotation {
  enum class Kind : std::uint8_t { anything, named, tensor, tuple, function, reference };

  Kind kind = Kind::anything;
  Location place;
  /// The name of a declared type, of a generic parameter, or of a tensor's dtype.
  std::string name;
  /// A tensor's dims. Null is `?`.
  std::vector<Expression*> dims;
  /// A type's arguments, a tuple's items, a function's parameters and then its result, or a reference's
  /// content.
  std::vector<Annotation> parts;
  Labels labels;

  // Set by the resolver: what the name refers to, unless it is a dtype.
  const TypeDeclaration* declaration = nullptr;
  const Binder* binder = nullptr;
};

struct Pattern {
  enum class Kind : std::uint8_t { wildcard, name, tuple, constructor, boolean, integer };

  Kind kind = Kind::wildcard;
  /// The name that is bound, or the constructor's name. Every kind of pattern keeps its location here.
  Binder binder;
  std::int64_t number = 0;
  std::vector<Pattern> parts;

  /// Set by the resolver: the constructor of a constructor pattern.
  const Variant* variant = nullptr;
};

/// A node of a `match`'s decision tree. Values are kept in numbered slots: the subject in slot 0, and the
/// parts of each destructured value in the next free slots.
struct Decision {
  /// The pattern to test `slot` against, or null at a leaf.
  const Pattern* test = nullptr;
  std::size_t slot = 0;
  /// The subtrees: one for a tuple, one for each constructor, or one for equal and one for unequal.
  std::vector<Decision> outcomes;

  /// The arm that a leaf selects.
  std::size_t arm = 0;
  /// The slot of each of that arm's `names`.
  std::vector<std::size_t> named_slots;
};

struct Parameter {
  Pattern pattern;
  Annotation annotation;
  /// Set by the resolver: whether every recursive call passes the parameter on unchanged.
  bool is_fixed = false;
};

struct Function {
  /// The function's name, which is empty for a lambda.
  Binder binder;
  std::vector<Binder> generics;
  std::vector<Parameter> parameters;
  Annotation result;
  Expression* body = nullptr;

  /// Set by the resolver: the mutually recursive functions, this one included. Null if it is not recursive.
  std::shared_ptr<const std::vector<const Function*>> group;
};

/// A constructor of a data type.
struct Variant {
  std::string name;
  Location place;
  std::vector<Annotation> fields;
  /// Set by the resolver.
  const TypeDeclaration* owner = nullptr;
};

struct TypeDeclaration {
  std::string name;
  Location place;
  std::vector<Binder> generics;
  std::vector<Variant> variants;
  /// The aliased type, if the declaration is `type A = B;`.
  std::optional<Annotation> alias;
};

/// A `let` statement. An expression statement is a `Let` with a wildcard pattern.
struct Let {
  Pattern pattern;
  Annotation annotation;
  Expression* value = nullptr;
};

/// Functions that are defined together, and so may call each other.
struct Definitions {
  std::vector<Function*> functions;
};

using Statement = std::variant<Let, Definitions>;

namespace syntax {

struct Literal {
  std::variant<std::int64_t, double, bool, std::string> value;
};

struct Name {
  std::string text;
  /// Whether the name comes from an operator such as `+`, so that the program's names cannot shadow it.
  bool is_builtin = false;
  // Set by the resolver: what the name refers to, unless it is built in.
  const Binder* binder = nullptr;
  const Variant* variant = nullptr;
};

struct Tuple {
  std::vector<Expression*> items;
  Labels labels;
};

/// `[a, b, c]`.
struct Row {
  std::vector<Expression*> items;
};

/// `..row`, among the items of a row or the dims of a type.
struct Spread {
  Expression* row;
};

struct Field {
  Expression* tuple;
  std::string label;
};

struct Call {
  Expression* function;
  std::vector<Expression*> arguments;
  Labels labels;
};

/// Either one position, held in `start`, or a range `start:stop:step`, any part of which may be null.
struct Subscript {
  bool is_range = false;
  Expression* start = nullptr;
  Expression* stop = nullptr;
  Expression* step = nullptr;
};

struct Indexing {
  Expression* subject;
  std::vector<Subscript> subscripts;
  /// Set by the resolver: whether a subscript uses an index of a formula.
  bool is_element = false;
};

/// A formula `c[i, j] += ... where k in 0:n`, except for the name `c`, which the enclosing `Let` binds.
struct Formula {
  struct Range {
    Binder index;
    Expression* first;
    Expression* end;
  };

  std::vector<Binder> left;
  /// The assignment operator, such as `+=`.
  std::string mark;
  Expression* right;
  std::vector<Range> ranges;
  /// The names that a subscript uses as numbers, like `i` and `k` in `x[2 * i + k]`. These are never built-in
  /// functions, so a new built-in cannot capture an index.
  std::unordered_set<std::string> subscript_terms;
  /// Set by the resolver: the indices on the left, then those with ranges, then the new names in subscripts.
  std::vector<const Binder*> indices;
};

struct Lambda {
  Function* function;
};

struct If {
  Expression* condition;
  Expression* if_true;
  Expression* if_false;
  /// Whether the branch is chosen while compiling, and the other is not elaborated.
  bool is_static = false;
};

struct Arm {
  Pattern pattern;
  Expression* body;

  // The resolver sets the remaining fields.
  /// The number of leaves of the decision tree that select this arm.
  std::size_t leaves = 0;
  /// The names that the pattern binds.
  std::vector<const Binder*> names;
  /// Whether the leaves call one shared closure, since copying the body would multiply the copies nested in
  /// it.
  bool is_shared = false;
};

struct Match {
  Expression* subject;
  std::vector<Arm> arms;
  /// Set by the resolver.
  Decision decision;
};

struct Block {
  std::vector<Statement> statements;
  Expression* result = nullptr;
};

}  // namespace syntax

struct Expression {
  Location place;
  std::variant<syntax::Literal, syntax::Name, syntax::Tuple, syntax::Row, syntax::Spread, syntax::Field,
               syntax::Call, syntax::Indexing, syntax::Formula, syntax::Lambda, syntax::If, syntax::Match,
               syntax::Block>
      form;

  template <class Form>
  const Form* as() const {
    return std::get_if<Form>(&form);
  }
};

struct Import {
  std::string name;
  Location place;
  /// Set when the file is loaded.
  const Module* module = nullptr;
};

/// The top-level items of one source file. It owns all nodes in flat containers, so destruction does not
/// recurse.
struct Module {
  std::optional<std::string> weights_file;
  std::vector<Import> imports;
  std::vector<TypeDeclaration> types;
  Definitions definitions;
  std::vector<Let> lets;
  Location end;

  std::deque<Expression> expressions;
  std::deque<Function> functions;
  /// Set by the resolver: the names that are declared implicitly by their first use.
  std::deque<Binder> implied;
};

}  // namespace ingot::language
