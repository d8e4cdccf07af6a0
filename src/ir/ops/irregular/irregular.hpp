// The family of operators whose elements depend on each other, or on loops that the data decides.
#pragma once

#include "ir/kernel/builder.hpp"
#include "ir/ops/families.hpp"

namespace ingot::ops {

/// The memory that a loop program works on.
class Workspace {
 public:
  virtual ~Workspace() = default;

  virtual kernel::Builder& code() = 0;
  virtual const TensorType& operand(std::size_t number) const = 0;
  virtual const TensorType& result() const = 0;
  /// The lanes of a vector, a power of two.
  virtual int width() const = 0;

  /// An element of an operand.
  virtual Val at(std::size_t operand, const Index& index) = 0;
  /// The same, as a position among `extent`. If it `wraps`, a negative one counts from the end. One that is
  /// out of range fails the call.
  virtual Dim position(std::size_t operand, const Index& index, const Dim& extent, bool wraps) = 0;

  /// The elements of the result.
  virtual Val load(const Index& index) = 0;
  virtual void store(const Index& index, Val element) = 0;
  /// Whether the result lies in the first operand's memory, and so starts with its elements.
  virtual Val is_in_place() = 0;

  /// New memory that only this task uses.
  virtual Val scratch(DType dtype, const Dim& elements) = 0;

  /// A loop whose turns do not depend on each other. The threads of a team share them.
  virtual void for_each(const Dim& count, FunctionRef<void(const Dim&)> body) = 0;
  /// The same for each index of `shape`, in lanes that fill at most `vectors` vectors.
  void across(const Shape& shape, FunctionRef<void(const Index&)> body, int vectors = 1);
};

/// Means what its loop program stores in its one result. It is a kernel by itself.
class Irregular : public graph::Operator {
 public:
  /// May open one parallel loop. It is not asked for a result that is surely empty.
  virtual void program(Workspace& space) const = 0;
  /// Whether the program is still right if the result takes the memory of the first operand.
  virtual bool can_work_in_place() const { return false; }
  /// How many threads could share a task. Each would run all that is outside `for_each` and `across`, so a
  /// program that offers more than one must store only inside those.
  virtual Dim breadth(const Types& /*operands*/) const { return 1; }
};

}  // namespace ingot::ops
