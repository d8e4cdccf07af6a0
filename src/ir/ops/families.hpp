// The families of operators. Each states its meaning in a form from which any back end, and the
// interpreter, can make a kernel.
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

/// Makes elements out of their index alone.
class Generator : public graph::Operator {
 public:
  virtual Val element(kernel::Builder& code, const Index& index) const = 0;
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// Computes each element from the operands' elements at the same index. A dim of 1, or a missing leading
/// one, broadcasts.
class Elementwise : public graph::Operator {
 public:
  virtual Val scalar(const std::vector<Val>& operands) const = 0;
  /// Whether storing a result is cheaper than computing it twice.
  virtual bool is_costly() const { return false; }
};

/// Computes each element from a few of its operands', whose places follow from its index.
class Lookup : public graph::Operator {
 public:
  using Read = FunctionRef<Val(std::size_t operand, const Index& index)>;
  virtual Val element(kernel::Builder& code, const Index& index, const Types& operands, Read read) const = 0;
};

/// An element of an operand, which exists where no condition is negative.
struct Source {
  std::size_t operand;
  Index index;
  std::vector<Dim> conditions;
};

/// What an index map may consult.
struct Site {
  const Types& operands;
  /// The element of an integer operand, as a position among `extent`. If it `wraps`, a negative one counts
  /// from the end.
  FunctionRef<Dim(std::size_t operand, const Index& index, const Dim& extent, bool wraps)> position;
};

/// Copies each element from an operand.
class Movement : public graph::Operator {
 public:
  /// The element at `index` is the first of these that exists. The last always does.
  virtual std::vector<Source> sources(const Index& index, const Site& site) const = 0;

  /// Makes views of constants and follows symbolic values, both from the index map.
  Term fold(graph::Builder& builder, const Terms& operands, const TensorType& result) const override;
  /// Right for any index map, but it adds one element at a time.
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

/// A movement that puts each element of its one operand in exactly one place, so a producer can store
/// through it.
class Rearrangement : public Movement {
 public:
  virtual Index destination(const Index& index, const Shape& operand) const = 0;
};

/// Where the element at `index` comes from, if always from the first operand and whatever the data.
std::optional<Index> sole_source(const Movement& movement, const Index& index, const Types& operands);

/// A movement's result as steps through its first operand's memory.
struct StridedView {
  std::vector<Dim> strides;
  Dim offset;
};
std::optional<StridedView> as_view(const Movement& movement, const Types& operands, const Shape& result,
                                   const std::vector<Dim>& operand_strides);
/// Where the result starts, in elements, if it is one dense run of a dense operand.
std::optional<Dim> as_dense_run(const Movement& movement, const Types& operands, const Shape& result);

struct Combiner {
  std::string_view reduction;  ///< the name of the operator that applies it along axes
  Val (*identity)(kernel::Builder& code, DType dtype);
  Val (*combine)(Val accumulated, Val next);
};

/// The product of one element of each operand. It takes part only where no condition is negative.
struct Summand {
  std::vector<Index> factors;
  std::vector<Dim> conditions;
};

/// Computes each element by combining summands over a domain.
class Reduction : public graph::Operator {
 public:
  virtual const Combiner& combiner() const = 0;
  virtual Shape domain(const Types& operands) const = 0;
  virtual Summand summand(const Index& index, const Index& point, const Types& operands) const = 0;
};

/// A sum of products of two operands. The last axis of the second runs along the last axis of the result.
class Contraction : public Reduction {
 public:
  /// Whether it sums integers of up to 16 bits, which may differ in dtype, in i32, or narrow floats in f32.
  bool widens = false;

  std::vector<Attribute> attributes() override { return {{"widens", &widens, !widens}}; }
  const Combiner& combiner() const override;
  /// The result's last axis falls into this many runs, and the first operand's index is the same within each.
  virtual std::int64_t column_groups() const { return 1; }

 protected:
  /// Checks the number of the operands and their dtypes.
  DType result_dtype(const Inference& operands) const;
  /// That of the same sum over operands which are cast first.
  Terms widening_gradient(const Terms& operands, Term adjoint) const;
};

/// The contraction that made `like`, with other operands.
Term contract(Term like, Term left, Term right, bool widens);

/// Means what its lowering means.
class Composite : public graph::Operator {
 public:
  virtual Terms lower(const Terms& operands) const = 0;
  /// That of the lowering.
  Terms gradient(const Terms& operands, Term result, Term adjoint) const override;
};

}  // namespace ingot::ops
