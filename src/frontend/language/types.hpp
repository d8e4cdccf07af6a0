// Type inference by unification, on a union-find structure. A type describes all the values that flow into
// one place, such as a branch's result, a list's item or a recursive function's parameter. Unification only
// makes a type's structure more definite and its dims more general: f32[2] and f32[3] join to f32[?].
#pragma once

#include "frontend/language/syntax/syntax.hpp"
#include "support/object_type.hpp"

namespace ingot::language {

/// One dim of a tensor type: a constant, an expression of the input dims of `main`, or `?`.
struct Extent {
  Dim dim;
  /// Whether an annotation fixes the dim. An unfixed dim becomes `?` when it is unified with a different one.
  bool is_fixed = false;
};

inline Shape shape_of(const std::vector<Extent>& extents) {
  return mapped(extents, [](const Extent& extent) { return extent.dim; });
}

struct TypeNode;
using Type = TypeNode*;

struct TypeNode {
  /// A `number` is a scalar that only literals have flowed into, so it may still take any dtype.
  enum class Kind : std::uint8_t { variable, number, tensor, tuple, function, reference, data };

  Kind kind = Kind::variable;
  /// A tensor's dtype, or the dtype that a `number` gets when nothing constrains it: i64 or f32.
  DType dtype = DType::i64;
  std::vector<Extent> extents;
  /// The component types, in the order of `Annotation::parts`.
  std::vector<Type> parts;
  Labels labels;
  const TypeDeclaration* data = nullptr;

  /// The union-find parent: the type that this one has been unified with, or null.
  Type link = nullptr;
  /// The round of elaboration that made it.
  int round = 0;
};

/// Returns the representative of the type's class (union-find's "find", with path compression).
Type solved(Type type);

/// What unifying two provably different dims does: `join` yields `?`, and `agree` fails.
enum class Dims : bool { join, agree };

class Solver {
 public:
  explicit Solver(Budget& budget) : budget_(budget) {}

  Type make(TypeNode node = {});

  /// Unifies two types, or throws an error that prints both.
  void unify(Type wanted, Type given, Dims dims = Dims::join);
  /// Returns a type with the same values, which can be unified without changing the dims of the original.
  Type loosened(Type type);

  /// Prints a type in the language's syntax.
  std::string spell(Type type);
  /// Returns whether the type contains no variable and no `number`.
  bool is_definite(Type type);

  void start_round();
  /// Requests another round: a persistent type has changed, so what this round built may be wrong.
  void note_progress() { has_progressed_ = true; }
  bool has_progressed() const { return has_progressed_; }

 private:
  bool merge(Type left, Type right, Dims dims);
  bool merge_extents(TypeNode& kept, const TypeNode& other, Dims dims);
  bool occurs(Type variable, Type type);
  /// Records that `type` is being changed. That counts as progress only if an earlier round made the type.
  void touch(Type type) { has_progressed_ |= type->round != round_; }

  Budget& budget_;
  std::deque<TypeNode> nodes_;
  int round_ = 0;
  bool has_progressed_ = false;
};

}  // namespace ingot::language
