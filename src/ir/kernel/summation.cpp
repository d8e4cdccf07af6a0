#include "ir/kernel/summation.hpp"

namespace ingot::kernel {

DoubleDouble two_sum(Val left, Val right) {
  const auto [sum, error] = extended_sum(left, right);
  return {sum, select(is_nan(error), 0, error)};
}

Summation::Summation(Builder& code, std::vector<Variable> accumulators)
    : code_(code), accumulators_(std::move(accumulators)) {}

Summation::Summation(Builder& code, std::vector<Variable> accumulators, const Dim& terms, SumBlocks blocks)
    : Summation(code, std::move(accumulators)) {
  if (!blocks.apply_to(terms) || !is_float(accumulators_.front().get().dtype())) return;
  block_ = blocks.block;
  filled_ = code.variable(code.value(0));
  for (const Variable& accumulator : accumulators_)
    totals_.push_back(code.variable(0, accumulator.get().type()));
}

void Summation::reserve(const Dim& terms) const {
  if (!filled_) return;
  filled_->set(filled_->get() + code_.value(terms));
  code_.when(filled_->get() > block_, [&] {
    for (std::size_t i = 0; i < totals_.size(); ++i) {
      const auto [sum, error] = two_sum(totals_[i].get(), accumulators_[i].get());
      totals_[i].set(sum);
      accumulators_[i].set(error);
    }
    filled_->set(code_.value(terms));
  });
}

void Summation::loop(const Dim& extent, Builder::LoopBody body) const {
  if (!filled_ || surely_at_most(extent, block_)) {
    reserve(extent);
    return code_.loop(extent, body);
  }
  code_.loop(ceil_divide(extent, block_), [&](const Dim& block) {
    const Dim first = block * block_;
    const Dim count = extent % block_ == 0 ? block_ : min(extent - first, block_);
    reserve(count);
    code_.loop(count,
               [&](const Dim& step) { body(code_.symbol_for(code_.value(first + step), 0, extent - 1)); });
  });
}

void Summation::nest(const Shape& extents, FunctionRef<void(const Index&)> body) const {
  if (extents.empty()) return body({});
  code_.nest(part(extents, 0, extents.size() - 1), [&](const Index& outer) {
    loop(extents.back(), [&](const Dim& inner) { body(joined(outer, {inner})); });
  });
}

void Summation::vector_loop(const Dim& extent, int width, Builder::LoopBody body) const {
  const Dim whole = extent / width;
  loop(whole,
       [&](const Dim& step) { code_.lanes(width, [&](const Dim& lane) { body(step * width + lane); }); });
  if (const Dim rest = extent - whole * width; rest != 0) {
    code_.when(code_.all_nonnegative({rest - 1}), [&] {
      reserve(1);
      code_.lanes(width, rest, [&](const Dim& lane) { body(whole * width + lane); });
    });
  }
}

Val Summation::result(std::size_t number) const {
  const Val rest = accumulators_[number].get();
  return filled_ ? totals_[number].get() + rest : rest;
}

void Summation::finish() const {
  for (std::size_t i = 0; i < totals_.size(); ++i) accumulators_[i].set(result(i));
}

}  // namespace ingot::kernel
