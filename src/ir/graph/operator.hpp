// The interface of an operator: its attributes, type rule, folding and gradient. The families in ir/ops add
// its semantics.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "support/shape.hpp"
#include "support/tensor.hpp"

namespace ingot::graph {

class Block;
class Operator;
class Term;
class Builder;

/// A condition on dims that could not be proved, so it is checked at run time.
struct Requirement {
  enum class Kind : std::uint8_t { zero, nonnegative };

  Kind kind;
  Dim dim;
  std::string message;
};

/// The context of a type rule: the operand types and the regions of one node. Its checks throw an `Error`
/// that names the operator and the operand types.
class Inference {
 public:
  /// Throws if an operand is an object and `op` takes only tensors.
  Inference(const Operator& op, std::vector<TensorType> operands,
            const std::vector<std::unique_ptr<Block>>& regions);

  const std::vector<TensorType>& operands() const { return operands_; }
  const TensorType& operator[](std::size_t operand) const { return operands_[operand]; }
  const std::vector<const Block*>& regions() const { return regions_; }

  void expect(bool holds, std::string_view otherwise) const;
  void expect_operands(std::size_t count, std::size_t regions = 0) const;
  void expect_one_dtype() const;
  void expect_axis(std::int64_t axis, std::size_t rank) const;

  /// Require a condition on dims. If it is provably false these throw, and if it is undecided they record a
  /// `Requirement`.
  void require_equal(const Dim& left, const Dim& right, std::string_view otherwise);
  void require_at_most(const Dim& left, const Dim& right, std::string_view otherwise);
  void require_same_shape(const Shape& left, const Shape& right, std::string_view otherwise);
  const std::vector<Requirement>& requirements() const { return requirements_; }

 private:
  std::string describe(std::string_view problem) const;

  std::string_view name_;
  std::vector<TensorType> operands_;
  std::vector<const Block*> regions_;
  std::vector<Requirement> requirements_;
};

/// One typed field of an operator, for code that treats all operators alike.
struct Attribute {
  std::string_view name;
  std::variant<bool*, std::int64_t*, double*, DType*, std::string*, Dim*, Integers*, Shape*, Tensor*,
               ValueType*, std::vector<ValueType>*>
      field;
  /// Whether the field holds a default value that the printer omits.
  bool is_implicit_default = false;
};

using Op = std::shared_ptr<const Operator>;

class Operator {
 public:
  virtual ~Operator() = default;

  virtual std::string_view name() const = 0;
  virtual std::unique_ptr<Operator> clone() const = 0;
  virtual std::vector<Attribute> attributes() { return {}; }

  /// The type rule: checks the operands, and returns the result types.
  virtual std::vector<TensorType> infer(Inference& operands) const = 0;

  /// Returns a simpler term equal to the single result, or a null term. Folding must be cheap, because it
  /// runs as nodes are built.
  virtual Term fold(Builder& builder, const std::vector<Term>& operands, const TensorType& result) const;

  /// The vector-Jacobian product. Given `adjoint`, the gradient of the single result, returns the gradient of
  /// each operand: a term of the operand's type, or a null term for zero. Throws if the operator has no rule.
  virtual std::vector<Term> gradient(const std::vector<Term>& operands, Term result, Term adjoint) const;

  /// The symbols that get their values when this operator runs.
  virtual std::vector<Dim> defined_symbols() const { return {}; }
  /// The symbols that are visible only inside this operator's regions.
  virtual std::vector<Dim> region_symbols() const { return {}; }
  /// Whether the regions use no outer value, as with MLIR's IsolatedFromAbove.
  virtual bool is_isolated() const { return false; }
  /// Whether the regions run when the node does. A closure's regions run later.
  virtual bool runs_regions() const { return true; }
  /// Whether operands or results may be objects, and not only tensors.
  virtual bool takes_objects() const { return false; }
  /// Whether the operator has side effects. Such nodes keep their relative order, and run even if their
  /// results are unused.
  virtual bool has_effects() const { return false; }

 protected:
  Operator() = default;
  Operator(const Operator&) = default;
  Operator& operator=(const Operator&) = default;
};

/// The CRTP base of an operator `Self` in `Family`. The operator's name is its member `mnemonic`, which is
/// static unless the class stands for several operators.
template <class Self, class Family = Operator>
class Define : public Family {
 public:
  std::string_view name() const override { return static_cast<const Self&>(*this).mnemonic; }
  std::unique_ptr<Operator> clone() const override {
    return std::make_unique<Self>(static_cast<const Self&>(*this));
  }
};

/// Returns the attributes of a const operator. The caller must not write through their pointers.
inline std::vector<Attribute> attributes_of(const Operator& op) {
  return const_cast<Operator&>(op).attributes();
}

/// Returns every dim in the attributes.
std::vector<Dim> dims_of(const Operator& op);
/// Returns a copy of `op` in which each dim of the attributes is replaced by `transform(dim)`.
Op map_dims(const Operator& op, FunctionRef<Dim(const Dim&)> transform);

bool operator==(const Operator& left, const Operator& right);
/// Equal operators have equal hashes. Only a few elements of a tensor attribute are sampled.
std::size_t hash(const Operator& op);

}  // namespace ingot::graph
