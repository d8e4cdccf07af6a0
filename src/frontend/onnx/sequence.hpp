// ONNX's sequences of tensors, in terms of Graph IR's tensors.
#pragma once

#include "frontend/lowerings/control.hpp"

namespace ingot::onnx {

using namespace lowerings;

/// A sequence is a list of terms, at no run-time cost, as long as its length and the positions that change
/// are constants. Otherwise it is packed into two tensors. For example, [[1, 2]] and [3] are packed as the
/// elements [1, 2, 3] and the shapes [[1, 2], [1, -1]].
class Sequence {
 public:
  struct Packed {
    /// A vector of all the tensors' elements, in order.
    Term elements;
    /// An i64 matrix with a tensor's dims in each row, and then -1 up to the row's end.
    Term shapes;
  };

  Sequence(DType dtype, Terms items);
  /// `rank` is the rank that a tensor is expected to have when it is taken out, which a run checks.
  Sequence(Packed packed, std::optional<std::int64_t> rank);

  std::optional<std::int64_t> rank() const { return rank_; }
  Dim length() const;
  /// Returns the list of terms, or null if the sequence is packed.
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
