// The base classes of Graph IR's operators. Each family states an operator's semantics in one form, such as a
// scalar expression or an index map, from which any back end, and the interpreter, can generate a kernel. An
// `adjoint` is the gradient with respect to an operator's result.
#pragma once

#include "ir/graph/builder.hpp"
#include "ir/kernel/val.hpp"

namespace ingot::ops {

using graph::Attribute;
using graph::Define;
using graph::Inference;
using graph::Term;
using graph::Terms;
using kernel::Val;
using Types = std::vector<TensorType>;

/// An operator without operands, which computes each element from its index.
class Generator : public graph::Operator {
 public:
  virtual Val element(kernel::Builder& code, const Index& index) const = 0;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// An operator that computes each element from the operands' elements at the same index. A dim of 1, or a
/// missing leading dim, broadcasts.
class Elementwise : public graph::Operator {
 public:
  virtual Val scalar(const std::vector<Val>& operands) const = 0;
  /// Whether storing a result is cheaper than computing it twice.
  virtual bool is_costly() const { return false; }
};

/// An operator that computes each element from a few operand elements, whose indices follow from its own.
class Lookup : public graph::Operator {
 public:
  using Read = FunctionRef<Val(std::size_t operand, const Index& index)>;
  virtual Val element(kernel::Builder& code, const Index& index, const Types& operands, Read read) const = 0;
};

/// An operand's element that an index map may read. It applies only where every condition is at least 0.
struct SourceElement {
  std::size_t operand;
  Index index;
  std::vector<Dim> conditions;
};

/// What an index map can query: the operands' types, and the values of index operands.
struct IndexMapContext {
  const Types& operands;
  /// Reads an element of an integer operand as a position in [0, extent). If `wraps` is set, a negative value
  /// counts from the end.
  FunctionRef<Dim(std::size_t operand, const Index& index, const Dim& extent, bool wraps)> position;
};

/// A data movement: an operator that copies each element from an operand, as its index map says.
class Movement : public graph::Operator {
 public:
  /// The index map. The result's element at `index` is the first source whose conditions hold. The last
  /// source always applies. For example, padding a vector of `n` elements by 2 in front maps [i] to operand 0
  /// at [i - 2] if i - 2 >= 0, and otherwise to operand 1, the fill.
  virtual std::vector<SourceElement> sources(const Index& index, const IndexMapContext& context) const = 0;

  /// Uses the index map to fold a constant to a strided view, and to propagate symbolic values.
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  /// The default gradient, a scatter-add. It is correct for any index map, but adds one element at a time.
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// A movement that puts each element of its one operand in exactly one place, so a producer can store
/// through it.
class Rearrangement : public Movement {
 public:
  virtual Index destination(const Index& index, const Shape& operand) const = 0;
};

/// Returns the operand index that `index` maps to, if the source is always the first operand and does not
/// depend on data.
std::optional<Index> sole_source(const Movement& movement, const Index& index, const Types& operands);

/// A movement's result as strides and an offset in its first operand's memory.
struct StridedView {
  std::vector<Dim> strides;
  Dim offset;
};
std::optional<StridedView> as_view(const Movement& movement, const Types& operands, const Shape& result,
                                   const std::vector<Dim>& operand_strides);
/// Returns the result's offset in elements, if the result is a contiguous range of a dense operand.
std::optional<Dim> as_dense_run(const Movement& movement, const Types& operands, const Shape& result);

/// The binary operation of a reduction, with its identity element.
struct Combiner {
  std::string_view reduction;  ///< the name of the operator that applies it along axes
  Val (*identity)(kernel::Builder& code, DType dtype);
  Val (*combine)(Val accumulated, Val next);
};

/// One term of a reduction: the product of one element of each operand, at the indices `factors`. The term is
/// included only where every condition is at least 0.
struct Summand {
  std::vector<Index> factors;
  std::vector<Dim> conditions;
};

/// An operator that computes each element by combining one summand for each point of a domain.
class Reduction : public graph::Operator {
 public:
  virtual const Combiner& combiner() const = 0;
  virtual Shape domain(const Types& operands) const = 0;
  virtual Summand summand(const Index& index, const Index& point, const Types& operands) const = 0;
};

/// A sum of products of two operands. The last axis of the second runs along the last axis of the result.
class Contraction : public Reduction {
 public:
  /// Whether the sum is wider than the operands: i32 for integers of up to 16 bits, which may differ in
  /// dtype, or f32 for a narrow float. The other operand is then the same narrow float, or f32.
  bool widens = false;

  std::vector<Attribute> attributes() override { return {{"widens", &widens, !widens}}; }
  const Combiner& combiner() const override;
  /// The number of equal groups along the result's last axis. Within a group, all columns read the same
  /// elements of the first operand.
  virtual std::int64_t column_groups() const { return 1; }

 protected:
  /// Checks the number and dtypes of the operands, and returns the result's dtype.
  DType result_dtype(const Inference& operands) const;
  /// The gradient if `widens` is set: that of the same contraction on operands that are cast up first.
  Terms widening_gradient(const Terms& operands, Term adjoint) const;
};

/// Applies the contraction that produced `like` to other operands.
Term contract(Term like, Term left, Term right, bool widens);

/// An operator that is defined by its lowering to simpler operators.
class Composite : public graph::Operator {
 public:
  virtual Terms lower(const Terms& operands) const = 0;
  /// Differentiates the lowering.
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

}  // namespace ingot::ops
