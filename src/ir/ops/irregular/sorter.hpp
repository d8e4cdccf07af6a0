// Stable sorting in scratch memory, for loop programs.
#pragma once

#include "ir/ops/irregular/irregular.hpp"

namespace ingot::ops {

/// Returns the dtype of the sort keys of elements of `dtype`: i32 or i64.
DType key_dtype(DType dtype);
/// Returns i32 if that can hold `length`, and otherwise i64.
DType position_dtype(const Dim& length);
/// Returns a key that no key exceeds, and that no float has.
Val last_key(kernel::Builder& code, DType keys);
/// Maps an element to a signed integer that is less if the element comes earlier. Both zeros have one key,
/// and so have all NaNs, which are greater than any number.
Val sort_key(Val element, bool descending);

/// An array of entries, each a key and a position, which can be sorted by key. The memory has two halves, and
/// each pass of a sort moves the entries from one to the other.
class Sorter {
 public:
  /// There are `capacity` slots, and no position is greater than that.
  Sorter(Workspace& space, DType keys, const Dim& capacity);

  Val key(const Dim& slot) { return code_.load(keys_, current() + slot); }
  /// A position is read as an i64.
  Val position(const Dim& slot) { return convert(code_.load(positions_, current() + slot), DType::i64); }
  void set_key(const Dim& slot, Val key) { code_.store(keys_, current() + slot, key); }
  void set_position(const Dim& slot, Val position) {
    code_.store(positions_, current() + slot, convert(position, positions_.dtype()));
  }

  /// Sorts the first `count` entries, of which only the first `wanted` may be read afterwards.
  void sort(const Dim& count, const Dim& wanted);

 private:
  Dim current() { return code_.symbol_for(start_.get(), 0, half_); }
  Dim as_slot(Val number) { return code_.symbol_for(convert(number, DType::i64), 0, capacity_); }
  /// Copies an entry to a slot of the other half.
  void move(const Dim& from, const Dim& to);
  void swap_halves() { start_.set(code_.value(half_) - start_.get()); }

  void enumeration_sort(const Dim& count, const Dim& most);
  void radix_sort(const Dim& count);
  /// Returns the least and the greatest key.
  std::pair<Val, Val> key_range(const Dim& count);
  void counting_sort(const Dim& count, FunctionRef<Dim(const Dim& slot)> digit);
  void merge_sort(const Dim& count, const Dim& wanted);
  void merge(Val begin, Val span, Val count, Val wanted);

  Workspace& space_;
  kernel::Builder& code_;
  Dim capacity_;
  /// The number of entries whose ranks are counted at once.
  int lanes_;
  /// The size of a half. It is padded to whole vectors.
  Dim half_;
  Val keys_;
  Val positions_;
  /// The offset of the half that holds the entries.
  kernel::Variable start_;
};

}  // namespace ingot::ops
