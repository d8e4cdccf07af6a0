// The types that inference solves for. A type stands for all the values that flow into one place, such as a
// branch's result, a list's item or a recursive function's parameter, and it only ever grows more definite
// in its structure and more lenient in its dims.
#pragma once

#include "frontend/language/syntax/syntax.hpp"
#include "support/object_type.hpp"

namespace ingot::language {

/// A constant, a formula of the dims of `main`, or `?`.
struct Extent {
  Dim dim;
  /// Whether an annotation says so. Any other becomes `?` when it meets a different one.
  bool is_fixed = false;
};

struct TypeNode;
using Type = TypeNode*;

struct TypeNode {
  /// A `number` is a scalar to which only literals have flowed, so it may yet take any dtype.
  enum class Kind : std::uint8_t { variable, number, tensor, tuple, function, reference, data };

  Kind kind = Kind::variable;
  /// Of a number, the one that it takes if it meets none: i64 or f32.
  DType dtype = DType::i64;
  std::vector<Extent> extents;
  /// As in `Annotation`.
  std::vector<Type> parts;
  Labels labels;
  const TypeDeclaration* data = nullptr;

  /// The type that this has turned out to be.
  Type link = nullptr;
  /// The round of elaboration that made it.
  int round = 0;
};

/// What a type is by now.
Type solved(Type type);

/// Whether two dims that surely differ have `?` in common, or nothing.
enum class Dims : bool { join, agree };

class Solver {
 public:
  explicit Solver(Budget& budget) : budget_(budget) {}

  Type make(TypeNode node = {});

  /// Makes them one type, or throws an error that spells both.
  void unify(Type wanted, Type given, Dims dims = Dims::join);
  /// A type with the same values, which can be unified without changing the dims of this one's tensors.
  Type loosened(Type type);

  std::string spell(Type type);
  /// Whether it has neither variables nor numbers.
  bool is_definite(Type type);

  void start_round();
  /// What was built in this round may be wrong, since a type that outlasts the round has changed.
  void note_progress() { has_progressed_ = true; }
  bool has_progressed() const { return has_progressed_; }

 private:
  bool merge(Type left, Type right, Dims dims);
  bool merge_extents(TypeNode& kept, const TypeNode& other, Dims dims);
  bool occurs(Type variable, Type type);
  void touch(Type type) { has_progressed_ |= type->round != round_; }

  Budget& budget_;
  std::deque<TypeNode> nodes_;
  int round_ = 0;
  bool has_progressed_ = false;
};

}  // namespace ingot::language
