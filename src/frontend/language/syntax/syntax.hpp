// The syntax tree. The parser builds it, and the resolver fills in the fields that are marked as its own.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <variant>

#include "frontend/language/syntax/source.hpp"
#include "support/dtype.hpp"

namespace ingot::language {

struct Expression;
struct Function;
struct TypeDeclaration;
struct Variant;

/// For each item of a tuple or a call, its name or else nothing.
using Labels = std::vector<std::string>;

/// The introduction of a name. Its address tells it from others of that name.
struct Binder {
  std::string name;
  Place place;
  /// Whether it gets its value from the first type that it is held against.
  bool is_generic = false;
};

/// A type, as it is written.
struct Annotation {
  enum class Kind : std::uint8_t { anything, named, tensor, tuple, function, reference };

  Kind kind = Kind::anything;
  Place place;
  /// Of a declared type or a generic one; of a tensor's dtype.
  std::string name;
  /// A tensor's dims. Null is `?`.
  std::vector<Expression*> dims;
  /// A type's arguments, a tuple's items, a function's parameters and then its result, or a content.
  std::vector<Annotation> parts;
  Labels labels;

  // The resolver's: what the name means, unless it is a dtype.
  const TypeDeclaration* declaration = nullptr;
  const Binder* binder = nullptr;
};

struct Pattern {
  enum class Kind : std::uint8_t { wildcard, name, tuple, constructor, boolean, integer };

  Kind kind = Kind::wildcard;
  /// Also holds a constructor's name, and any pattern's place.
  Binder binder;
  std::int64_t number = 0;
  std::vector<Pattern> parts;

  /// The resolver's.
  const Variant* variant = nullptr;
};

/// How a `match` finds its arm. Values lie in numbered slots: the subject in the first, and the parts of what
/// is taken apart in the next free ones.
struct Decision {
  /// Whose kind of test is made on `slot`. Null where the arm is known.
  const Pattern* test = nullptr;
  std::size_t slot = 0;
  /// One for a tuple, one for each constructor, or one for equal and one for unequal.
  std::vector<Decision> outcomes;

  std::size_t arm = 0;
  /// For each of the arm's names.
  std::vector<std::size_t> named_slots;
};

struct Parameter {
  Pattern pattern;
  Annotation annotation;
  /// The resolver's: whether every recursive call passes it on as it is.
  bool is_fixed = false;
};

struct Function {
  /// Without a name for `fn(x) { ... }`.
  Binder binder;
  std::vector<Binder> generics;
  std::vector<Parameter> parameters;
  Annotation result;
  Expression* body = nullptr;

  /// The resolver's: those that it calls and that call it, itself included. Null if it is not recursive.
  std::shared_ptr<const std::vector<const Function*>> group;
};

/// A constructor of a data type.
struct Variant {
  std::string name;
  Place place;
  std::vector<Annotation> fields;
  /// The resolver's.
  const TypeDeclaration* owner = nullptr;
};

struct TypeDeclaration {
  std::string name;
  Place place;
  std::vector<Binder> generics;
  std::vector<Variant> variants;
  /// If it is just another name for this.
  std::optional<Annotation> alias;
};

/// Also an expression that is evaluated for its effects, with a wildcard for a pattern.
struct Let {
  Pattern pattern;
  Annotation annotation;
  Expression* value = nullptr;
};

/// Functions that see each other.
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
  /// What an infix operator calls cannot be hidden by a name of the program's.
  bool is_builtin = false;
  // The resolver's: what it means, unless it is built in.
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

/// A position, which is `start`, or else `start:stop:step`, where any may be null.
struct Subscript {
  bool is_range = false;
  Expression* start = nullptr;
  Expression* stop = nullptr;
  Expression* step = nullptr;
};

struct Indexing {
  Expression* subject;
  std::vector<Subscript> subscripts;
  /// The resolver's: whether a subscript has an index of a formula.
  bool is_element = false;
};

/// The right side of `c[i, j] += ... where k in 0:n`, and all of its left side but the name.
struct Formula {
  struct Range {
    Binder index;
    Expression* first;
    Expression* end;
  };

  std::vector<Binder> left;
  /// `+=` and the like.
  std::string mark;
  Expression* right;
  std::vector<Range> ranges;
  /// The resolver's: those on the left, those with ranges, and then the new names in subscripts.
  std::vector<const Binder*> indices;
};

struct Lambda {
  Function* function;
};

struct If {
  Expression* condition;
  Expression* if_true;
  Expression* if_false;
};

struct Arm {
  Pattern pattern;
  Expression* body;

  // The resolver's.
  /// How many ways through the decision end here.
  std::size_t leaves = 0;
  /// Those that its pattern binds.
  std::vector<const Binder*> names;
  /// Whether its leaves call one closure, since a copy in each would multiply the copies inside it.
  bool is_shared = false;
};

struct Match {
  Expression* subject;
  std::vector<Arm> arms;
  /// The resolver's.
  Decision decision;
};

struct Block {
  std::vector<Statement> statements;
  Expression* result = nullptr;
};

}  // namespace syntax

struct Expression {
  Place place;
  std::variant<syntax::Literal, syntax::Name, syntax::Tuple, syntax::Row, syntax::Spread, syntax::Field,
               syntax::Call, syntax::Indexing, syntax::Formula, syntax::Lambda, syntax::If, syntax::Match,
               syntax::Block>
      form;

  template <class Form>
  const Form* as() const {
    return std::get_if<Form>(&form);
  }
};

/// The items of one text. It owns their parts side by side, so that nothing recurses to free them.
struct Module {
  std::optional<std::string> weights_file;
  std::vector<TypeDeclaration> types;
  Definitions definitions;
  std::vector<Let> lets;
  Place end;

  std::deque<Expression> expressions;
  std::deque<Function> functions;
  /// The resolver's: names that their first use introduces.
  std::deque<Binder> implied;
};

}  // namespace ingot::language
