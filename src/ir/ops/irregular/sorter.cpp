// Three stable sorts, none of which branches on a comparison, so no order of the keys is slow.
//
//   enumeration sort   for a few entries: each lane counts the entries that come before its own
//   LSD radix sort     for many: a counting sort by each byte, from the lowest, in O(n)
//   merge sort         for a GPU's thread block: each thread merges a pair of runs
//
// For example, the enumeration sort gives the keys {7, 2, 7, 5} the ranks {2, 0, 3, 1}.
#include "ir/ops/irregular/sorter.hpp"

#include <bit>
#include <limits>

namespace ingot::ops {
namespace {

constexpr int digit_bits = 8;
constexpr int digit_values = 1 << digit_bits;

/// Returns the number of entries above which the radix sort beats the quadratic enumeration sort.
std::int64_t most_to_enumerate(int width) { return std::clamp(16 * width, 32, 256); }

/// Two vectors hide the latency of an addition, if there are that many entries.
int lanes_to_enumerate(int width, const Dim& capacity) {
  if (width == 1) return 1;
  const std::int64_t useful = std::clamp<std::int64_t>(capacity.range().high, 1, 2 * std::int64_t{width});
  return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(useful)));
}

}  // namespace

DType key_dtype(DType dtype) { return size_of(dtype) == 8 ? DType::i64 : DType::i32; }

DType position_dtype(const Dim& length) {
  return std::in_range<std::int32_t>(length.range().high) ? DType::i32 : DType::i64;
}

Val last_key(kernel::Builder& code, DType keys) {
  return code.integer(keys, keys == DType::i64 ? std::numeric_limits<std::int64_t>::max()
                                               : std::numeric_limits<std::int32_t>::max());
}

Val sort_key(Val element, bool descending) {
  const DType dtype = key_dtype(element.dtype());
  const Val last = last_key(element.builder(), dtype);
  const Val sign_bit = ~last;
  Val key;
  if (is_float(element.dtype())) {
    // This converts from sign and magnitude to two's complement.
    const Val bits = bitcast(element, dtype);
    key = kernel::select(is_nan(element), last - 1, kernel::select(bits < 0, sign_bit - bits, bits));
  } else if (!is_signed_integer(element.dtype()) && size_of(element.dtype()) == size_of(dtype)) {
    key = bitcast(element, dtype) ^ sign_bit;
  } else {
    key = convert(element, dtype);
  }
  return descending ? ~key : key;
}

Sorter::Sorter(Workspace& space, DType keys, const Dim& capacity)
    : space_(space),
      code_(space.code()),
      capacity_(capacity),
      lanes_(lanes_to_enumerate(space.width(), capacity)),
      half_(round_up(capacity, lanes_)),
      keys_(space.scratch(keys, 2 * half_)),
      positions_(space.scratch(position_dtype(capacity), 2 * half_)),
      start_(code_.variable(code_.value(0))) {}

void Sorter::sort(const Dim& count, const Dim& wanted) {
  if (code_.has_thread_blocks()) return merge_sort(count, wanted);
  const Dim few = min(most_to_enumerate(space_.width()), capacity_);
  code_.branch(
      code_.all_nonnegative({few - count}), [&] { enumeration_sort(count, few); },
      [&] { radix_sort(count); });
}

void Sorter::move(const Dim& from, const Dim& to) {
  const Dim start = current();
  for (const Val array : {keys_, positions_})
    code_.store(array, half_ - start + to, code_.load(array, start + from));
}

void Sorter::enumeration_sort(const Dim& count, const Dim& most) {
  const DType dtype = keys_.dtype();
  const Val ranks = space_.scratch(dtype, round_up(most, lanes_));
  code_.loop(ceil_divide(count, lanes_), [&](const Dim& vector) {
    const Dim first = vector * lanes_;
    const Dim end = min(first + lanes_, count);
    code_.lanes(lanes_, [&](const Dim& lane) {
      const Val own = key(first + lane);
      const kernel::Variable rank = code_.variable(0, own.type());
      const auto count_if = [&](Val precedes) { rank.set(rank.get() + convert(precedes, dtype)); };
      // An equal key precedes only from an earlier slot, which needs a test only within this vector.
      code_.loop(first, [&](const Dim& slot) { count_if(key(slot) <= own); });
      code_.loop(end - first, [&](const Dim& step) {
        const Val other = key(first + step);
        const Val is_earlier = convert(code_.value(step), dtype) < convert(code_.value(lane), dtype);
        count_if((other < own) | ((other == own) & is_earlier));
      });
      code_.loop(count - end, [&](const Dim& step) { count_if(key(end + step) < own); });
      code_.store(ranks, first + lane, rank.get());
    });
  });
  code_.loop(count, [&](const Dim& slot) { move(slot, as_slot(code_.load(ranks, slot))); });
  swap_halves();
}

// The digits are those of a key's distance from the least key, so keys that lie close need few passes.
void Sorter::radix_sort(const Dim& count) {
  const auto [least, greatest] = key_range(count);
  const DType natural = integer_dtype(static_cast<int>(size_of(keys_.dtype())), false);
  const kernel::Variable unsorted_bits = code_.variable(bitcast(greatest - least, natural));
  const kernel::Variable shift = code_.variable(code_.integer(natural, 0));
  code_.repeat([&] { return unsorted_bits.get() != 0; },
               [&] {
                 counting_sort(count, [&](const Dim& slot) {
                   const Val digit =
                       (bitcast(key(slot) - least, natural) >> shift.get()) & (digit_values - 1);
                   return code_.symbol_for(convert(digit, DType::i64), 0, digit_values - 1);
                 });
                 unsorted_bits.set(unsorted_bits.get() >> digit_bits);
                 shift.set(shift.get() + digit_bits);
               });
}

std::pair<Val, Val> Sorter::key_range(const Dim& count) {
  const kernel::Type type{keys_.dtype(), space_.width()};
  const kernel::Variable least = code_.variable(key(0), type);
  const kernel::Variable greatest = code_.variable(key(0), type);
  code_.vector_loop(count, type.lanes, [&](const Dim& slot) {
    const Val next = code_.in_active_lanes(key(slot), least.get());
    least.set(min(least.get(), next));
    greatest.set(max(greatest.get(), next));
  });
  return {fold_lanes(least.get(), [](Val a, Val b) { return min(a, b); }),
          fold_lanes(greatest.get(), [](Val a, Val b) { return max(a, b); })};
}

void Sorter::counting_sort(const Dim& count, FunctionRef<Dim(const Dim& slot)> digit) {
  const Val counters = space_.scratch(positions_.dtype(), digit_values);
  const auto post_increment = [&](const Dim& counter) {
    const Val before = code_.load(counters, counter);
    code_.store(counters, counter, before + 1);
    return before;
  };
  space_.across({digit_values}, [&](const Index& counter) { code_.store(counters, counter[0], 0); });
  code_.loop(count, [&](const Dim& slot) { post_increment(digit(slot)); });
  // An exclusive prefix sum turns each digit's count into its first slot.
  const kernel::Variable total = code_.variable(code_.integer(counters.dtype(), 0));
  code_.loop(digit_values, [&](const Dim& counter) {
    const Val before = total.get();
    total.set(before + code_.load(counters, counter));
    code_.store(counters, counter, before);
  });
  code_.loop(count, [&](const Dim& slot) { move(slot, as_slot(post_increment(digit(slot)))); });
  swap_halves();
}

// The sort is bottom-up. A run keeps only as many entries as are wanted in the end.
void Sorter::merge_sort(const Dim& count, const Dim& wanted) {
  const kernel::Variable run_length = code_.variable(code_.value(1));
  const Val length = code_.value(count);
  code_.repeat([&] { return run_length.get() < length; },
               [&] {
                 const Val span = run_length.get();
                 space_.for_each(as_slot((length - 1) / (span * 2) + 1), [&](const Dim& pair) {
                   merge(code_.value(pair) * span * 2, span, length, code_.value(wanted));
                 });
                 swap_halves();
                 run_length.set(span * 2);
               });
}

void Sorter::merge(Val begin, Val span, Val count, Val wanted) {
  const Val kept = min(span, wanted);
  const Val lefts = min(count - begin, kept);
  const Val rights = min(max(count - begin - span, 0), kept);
  const kernel::Variable lefts_taken = code_.variable(code_.value(0));
  code_.loop(as_slot(min(lefts + rights, wanted)), [&](const Dim& step) {
    const Val left = lefts_taken.get();
    const Val right = code_.value(step) - left;
    // An exhausted run reads the pair's first entry instead, which is in bounds and is never selected.
    const Val left_slot = begin + kernel::select(left < lefts, left, 0);
    const Val right_slot = begin + kernel::select(right < rights, span + right, 0);
    const Val left_key = key(as_slot(left_slot));
    const Val takes_left = (left < lefts) & ((right == rights) | (left_key <= key(as_slot(right_slot))));
    move(as_slot(kernel::select(takes_left, left_slot, right_slot)), as_slot(begin) + step);
    lefts_taken.set(left + convert(takes_left, DType::i64));
  });
}

}  // namespace ingot::ops
