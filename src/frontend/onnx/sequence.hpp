// ONNX's sequences of tensors, in terms of Graph IR's tensors.
#pragma once

#include "frontend/lowerings/control.hpp"

namespace ingot::onnx {

using namespace lowerings;

/// A sequence is a list of terms, at no run-time cost, as long as its length and the positions that change
/// are constants. Otherwise it is packed into three tensors. For example, [[1, 2]] and [3] are packed as the
/// elements [1, 2, 3], the shapes [[1, 2], [1, -1]] and the offsets [0, 2, 3].
///
/// Appending is a `concat` of each, and erasing at either end a `slice`, which a loop does in place.
class Sequence {
 public:
  struct Packed {
    /// A vector of all the tensors' elements, in order.
    Term elements;
    /// An i64 matrix with a tensor's dims in each row, and then -1 up to the row's end.
    Term shapes;
    /// Where each tensor starts in `elements`, and then where the last one ends. They are relative to the
    /// first offset, so that erasing the first tensor changes no other.
    Term offsets;
  };

  Sequence(DType dtype, Terms items);
  /// `rank` is the rank that a tensor is expected to have when it is taken out, which a run checks. Offsets
  /// that are null are computed from the shapes.
  Sequence(Packed packed, std::optional<std::int64_t> rank);

  std::optional<std::int64_t> rank() const { return rank_; }
  Dim length() const;
  /// Returns the list of terms, or null if the sequence is packed.
  const Terms* items() const { return std::get_if<Terms>(&contents_); }
  /// Returns the packed form, whose shapes have at least `width` columns.
  Packed packed(graph::Builder& builder, std::int64_t width = 0) const;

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
