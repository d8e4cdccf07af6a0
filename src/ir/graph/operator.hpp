// What Graph IR knows of an operator. The families in ops/ add what it means.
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
class Term;
class Builder;

/// A condition on dims that could not be proved, so it is checked at run time.
struct Requirement {
  enum class Kind : std::uint8_t { zero, nonnegative };

  Kind kind;
  Dim dim;
  std::string message;
};

/// The question put to a type rule. Its checks throw an `Error` that names the operator and its operands.
class Inference {
 public:
  Inference(std::string_view name, std::vector<TensorType> operands, std::vector<const Block*> regions = {})
      : name_(name), operands_(std::move(operands)), regions_(std::move(regions)) {}

  const std::vector<TensorType>& operands() const { return operands_; }
  const TensorType& operator[](std::size_t operand) const { return operands_[operand]; }
  const std::vector<const Block*>& regions() const { return regions_; }

  void expect(bool holds, std::string_view otherwise) const;
  void expect_operands(std::size_t count, std::size_t regions = 0) const;
  void expect_one_dtype() const;
  void expect_tensors() const;
  void expect_axis(std::int64_t axis, std::size_t rank) const;

  /// An error if it is false, and a requirement if it may be.
  void require_equal(const Dim& left, const Dim& right, std::string_view otherwise);
  void require_at_most(const Dim& left, const Dim& right, std::string_view otherwise);
  const std::vector<Requirement>& requirements() const { return requirements_; }

 private:
  std::string describe(std::string_view fault) const;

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
  /// Whether it has a default that text leaves unsaid.
  bool is_unsaid = false;
};

class Operator;
using Op = std::shared_ptr<const Operator>;

class Operator {
 public:
  virtual ~Operator() = default;

  virtual std::string_view name() const = 0;
  virtual std::unique_ptr<Operator> clone() const = 0;
  virtual std::vector<Attribute> attributes() { return {}; }

  /// The type rule.
  virtual std::vector<TensorType> infer(Inference& operands) const = 0;

  /// Something simpler that gives the one result, or no term. It must be cheap: it runs as nodes are built.
  virtual Term fold(Builder& builder, const std::vector<Term>& operands, const TensorType& result) const;

  /// What each operand receives of `adjoint`, the gradient of the one result: a term of its type, or no term
  /// for nothing. It throws for an operator that has no rule.
  virtual std::vector<Term> gradient(const std::vector<Term>& operands, Term result, Term adjoint) const;

  /// The symbols that get their values when this operator runs.
  virtual std::vector<Dim> defined_symbols() const { return {}; }
  /// The symbols that only its regions see.
  virtual std::vector<Dim> region_symbols() const { return {}; }
  /// Whether its regions use no value from outside.
  virtual bool is_isolated() const { return false; }
  /// Whether its regions run as part of it, and not later.
  virtual bool runs_regions() const { return true; }
  /// Whether anything but tensors may be its operands or results.
  virtual bool takes_objects() const { return false; }
  /// Whether it must keep its place among others of which this is true, and run even if its results are
  /// unused.
  virtual bool has_effects() const { return false; }

 protected:
  Operator() = default;
  Operator(const Operator&) = default;
  Operator& operator=(const Operator&) = default;
};

/// The base of an operator `Self` of `Family`, which names itself in `Self::mnemonic`.
template <class Self, class Family = Operator>
class Define : public Family {
 public:
  std::string_view name() const override { return Self::mnemonic; }
  std::unique_ptr<Operator> clone() const override {
    return std::make_unique<Self>(static_cast<const Self&>(*this));
  }
};

/// The attributes of an operator that must not change. Read through them only.
inline std::vector<Attribute> attributes_of(const Operator& op) {
  return const_cast<Operator&>(op).attributes();
}

/// Every dim in the attributes.
std::vector<Dim> dims_of(const Operator& op);
/// A copy with `image(dim)` for every dim in the attributes.
Op map_dims(const Operator& op, FunctionRef<Dim(const Dim&)> image);

bool operator==(const Operator& left, const Operator& right);
/// Equal operators have equal hashes. Little of a large tensor is read.
std::size_t hash(const Operator& op);

}  // namespace ingot::graph
