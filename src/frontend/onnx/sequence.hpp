#pragma once

#include "ir/ops/control.hpp"

namespace ingot::onnx {

using graph::Term;
using graph::Terms;

/// An ONNX sequence of tensors. It is a list of terms while its length and its changes are known as the model
/// is built, and costs nothing then. Otherwise it is packed into two tensors.
class Sequence {
 public:
  struct Packed {
    /// A vector of all the tensors' elements, in order.
    Term elements;
    /// An i64 matrix with a tensor's dims in each row, and then -1 up to the row's end.
    Term shapes;
  };

  Sequence(DType dtype, Terms items);
  /// `rank` is what to expect of a tensor that is taken out. A run checks it.
  Sequence(Packed packed, std::optional<std::int64_t> rank);

  DType dtype() const { return dtype_; }
  std::optional<std::int64_t> rank() const { return rank_; }
  Dim length() const;
  /// Null once it is packed.
  const Terms* items() const { return std::get_if<Terms>(&contents_); }
  Packed packed(graph::Builder& builder) const;

  // A position is never negative, and must be in range.
  Term at(graph::Builder& builder, ops::FreshSymbols& symbols, const Dim& position) const;
  Sequence inserted(ops::FreshSymbols& symbols, const Dim& position, Term item) const;
  Sequence erased(graph::Builder& builder, ops::FreshSymbols& symbols, const Dim& position) const;

 private:
  DType dtype_;
  std::optional<std::int64_t> rank_;
  std::variant<Terms, Packed> contents_;
};

}  // namespace ingot::onnx
