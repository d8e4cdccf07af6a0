#include "backend/cpu/blocks/staged_rows.hpp"

#include "ir/ops/blocks/activation_blocks.hpp"

namespace ingot::cpu {

using kernel::Val;

StagedRows::StagedRows(loops::Elements& elements, const BlockPlan& plan, const graph::Value* source,
                       const Dim& capacity)
    : elements_(elements),
      code_(elements.code()),
      plan_(plan),
      source_(source),
      zero_(plan.flips_sign() ? 0 : plan.zero) {
  const std::int64_t depth = plan.slice_depth();
  const auto words = [&](bool is_needed, std::int64_t elements_per_word) {
    return plan.on_integers() && is_needed ? depth / elements_per_word : 0;
  };
  plane_ = plan.on_integers() ? depth / ops::values_per_word : depth;
  scales_ = plane_ * plan.planes();
  seeds_ = scales_ + words(true, ops::activation_block);
  sums_ = seeds_ + words(zero_ != 0, plan.span);
  // An odd number of vectors spreads a tile's rows over the sets of the cache.
  const Dim vectors = ceil_divide(sums_ + words(plan.format.offset.has_value(), plan.span), plan.lanes);
  stride_ = (vectors.value() | 1) * plan.lanes;
  memory_ = elements.scratch(DType::i32, capacity * plan.slices() * stride_);
  capacity_ = code_.symbol_for(code_.value(capacity), 0, dim_range.high);
}

void StagedRows::fill(const Dim& slice, const Dim& start, std::int64_t elements,
                      FunctionRef<Val(const Dim&)> word, std::int32_t padding) const {
  const std::int64_t length = plan_.slice_depth() / elements;
  const std::int64_t total = ceil_divide(plan_.depth, elements).value();
  const bool is_padded = total != length * plan_.slices();
  const Dim count = is_padded ? clamp(total - slice * length, 0, length) : length;
  code_.vector_loop(count, plan_.lanes, [&](const Dim& i) {
    code_.store(memory_, start + i, bitcast(word(slice * length + i), DType::i32));
  });
  if (total * elements < plan_.blocks * plan_.format.elements)
    code_.vector_loop(length - count, plan_.lanes,
                      [&](const Dim& i) { code_.store(memory_, start + count + i, padding); });
}

void StagedRows::stage(const Dim& row, const Index& index) const {
  code_.loop(plan_.slices(), [&](const Dim& slice) {
    if (plan_.on_integers()) return stage_integers(slice, row, index);
    fill(slice, start_of(slice, row), 1,
         [&](const Dim& i) { return elements_.at(source_, joined(index, {i})); });
  });
}

void StagedRows::stage_integers(const Dim& slice, const Dim& row, const Index& index) const {
  const ops::EncodedRow encoded(plan_.depth);
  const Dim start = start_of(slice, row);
  const auto word = [&](const Dim& i) { return elements_.at(source_, joined(index, {i})); };
  const auto scale = [&](const Dim& block) { return bitcast(word(block + encoded.scales), DType::f32); };
  const auto sum = [&](const Dim& span) {
    if (plan_.span == ops::EncodedRow::sum_length) return word(span + encoded.sums);
    const Val first = word(span * 2 + encoded.sums);
    return first + word(span * 2 + encoded.sums + 1);
  };

  for (int plane = 0; plane < plan_.planes(); ++plane) {
    fill(slice, start + (plane * plane_), ops::values_per_word, [&](const Dim& i) {
      if (plan_.planes() == 1) return word(i);
      return bitcast(word(i), DType::i16) << (plane == 0 ? 8 : 0) >> 8;
    });
  }
  fill(slice, start + scales_, ops::activation_block, scale);
  if (zero_ != 0)
    fill(
        slice, start + seeds_, plan_.span,
        [&](const Dim& span) { return integer_seed - (sum(span) * zero_); }, integer_seed);
  if (plan_.format.offset)
    fill(slice, start + sums_, plan_.span, [&](const Dim& span) { return convert(sum(span), DType::f32); });
}

Val StagedRows::load(const Place& place, const Dim& word, DType dtype) const {
  const Val bits = code_.load(memory_, start_of(place.slice, place.row) + word);
  return bitcast(bits, dtype).as(code_, {dtype, plan_.lanes});
}

Val StagedRows::operand(const Place& place, int number) const {
  const int words = plan_.operands() / plan_.planes();
  const int word = number / plan_.planes();
  const Dim first = place.span * words + (number % plan_.planes() * plane_);
  const DType dtype = plan_.on_integers() ? DType::i32 : DType::f32;
  if (!plan_.multiplies_by_lane || words < plan_.lanes) return load(place, first + word, dtype);
  // LLVM merges the loads of one vector's lanes, and the instruction takes its factor from the lane.
  const int lane = word % plan_.lanes;
  const Val vector =
      load_vector(code_, plan_, memory_, start_of(place.slice, place.row) + first + (word - lane));
  return take_lanes(bitcast(vector, dtype), lane).as(code_, {dtype, plan_.lanes});
}

Val StagedRows::seed(const Place& place) const {
  if (zero_ == 0) return Val(integer_seed).as(code_, {DType::i32, plan_.lanes});
  return load(place, place.span + seeds_, DType::i32);
}

Val StagedRows::scale(const Place& place) const {
  return load(place, place.span / (ops::activation_block / plan_.span) + scales_, DType::f32);
}

Val StagedRows::sum(const Place& place) const { return load(place, place.span + sums_, DType::f32); }

}  // namespace ingot::cpu
