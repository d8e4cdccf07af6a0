// The family of irregular operators, such as sorts, scans and scatters, whose elements depend on each other
// or need data-dependent loops. Each is defined by a small loop program in Kernel IR, the same for all
// targets.
#pragma once

#include "ir/kernel/builder.hpp"
#include "ir/ops/families.hpp"

namespace ingot::ops {

/// A loop program's access to its operands, result and scratch memory. The back end implements it.
class Workspace {
 public:
  virtual ~Workspace() = default;

  virtual kernel::Builder& code() = 0;
  virtual const TensorType& operand(std::size_t number) const = 0;
  virtual const TensorType& result() const = 0;
  /// The number of lanes in a vector, a power of two.
  virtual int width() const = 0;

  /// Loads an element of an operand.
  virtual Val at(std::size_t operand, const Index& index) = 0;
  /// Loads an element of an operand as a position in [0, extent). If `wraps` is set, a negative value counts
  /// from the end. A position that is out of range is a run-time error.
  virtual Dim position(std::size_t operand, const Index& index, const Dim& extent, bool wraps) = 0;

  /// These load and store the elements of the result.
  virtual Val load(const Index& index) = 0;
  virtual void store(const Index& index, Val element) = 0;
  /// Whether the result reuses the first operand's memory, and so starts with its elements.
  virtual Val is_in_place() = 0;

  /// Allocates memory that only this task uses.
  virtual Val scratch(DType dtype, const Dim& elements) = 0;

  /// Emits a loop with independent iterations. On a GPU, the threads of a block share them.
  virtual void for_each(const Dim& count, FunctionRef<void(const Dim&)> body) = 0;
  /// Emits a loop with independent iterations over the indices of `shape`. Without thread blocks, it is
  /// vectorized, at most `vectors` vectors at a time.
  void across(const Shape& shape, FunctionRef<void(const Index&)> body, int vectors = 1);
};

/// An operator that is defined by the loop program that stores its one result. It has no fused epilogue.
class Irregular : public graph::Operator {
 public:
  /// Emits the loop program, which may open one parallel loop. It is not called for a provably empty result.
  virtual void program(Workspace& space) const = 0;
  /// Whether the program is still right if the result takes the memory of the first operand.
  virtual bool can_work_in_place() const { return false; }
  /// Whether what computes an operand may be fused into the program, and so run each time it is read.
  virtual bool fuses_operand(std::size_t /*operand*/) const { return false; }
  /// Estimates the program's arithmetic operations.
  virtual Dim work(const Types& operands, const TensorType& result) const;
  /// The number of threads that could share a task. Each thread runs all the code outside `for_each` and
  /// `across`, so a program that returns more than 1 must store only inside those loops.
  virtual Dim max_threads_per_task(const Types& /*operands*/) const { return 1; }
};

}  // namespace ingot::ops
