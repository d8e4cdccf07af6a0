#include "random_parts.hpp"

#include "ir/ops/contraction/attention.hpp"
#include "ir/ops/elementwise.hpp"
#include "ir/ops/movement/movement.hpp"

namespace ingot::testing {

using namespace ops;

Integers shuffled_axes(Trial& trial, std::int64_t rank) {
  Integers axes = count_from(0, rank);
  for (std::int64_t i = 1; i < rank; ++i) std::swap(axes[i], axes[trial.between(0, i)]);
  return axes;
}

Shape random_shape(Trial& trial, std::int64_t rank, std::int64_t most) {
  return mapped(count_from(0, rank), [&](std::int64_t) { return trial.maybe_symbolic(trial.awkward(most)); });
}

Term with_epilogue(Trial& trial, Term y) {
  if (trial.coin() && y.dim(-1).is_constant()) y = y + trial.weight({y.dim(-1).value()}, y.dtype());
  const bool can_be_input =
      std::ranges::all_of(y.shape(), [](const Dim& dim) { return dim.is_constant() || dim.is_symbol(); });
  if (trial.coin() && can_be_input)
    y = y + transpose(trial.input(y.shape(), y.dtype()), count_from(0, y.rank()));
  if (trial.coin()) y = is_float(y.dtype()) && trial.coin() ? sigmoid(y) * y : relu(y);
  if (trial.between(0, 3) == 0) y = transpose(y, shuffled_axes(trial, y.rank())) * 3;
  return y;
}

Slide random_slide(Trial& trial) {
  Slide slide;
  const std::int64_t axes = trial.one_of<std::int64_t>({1, 2, 2, 2, 3});
  for (std::int64_t axis = 0; axis < axes; ++axis) {
    const std::int64_t size = trial.one_of<std::int64_t>({1, 1, 2, 3, 3, 5});
    const std::int64_t dilation = trial.one_of<std::int64_t>({1, 1, 1, 2});
    slide.size.push_back(size);
    slide.window.strides.push_back(trial.one_of<std::int64_t>({1, 1, 2, 3}));
    slide.window.dilations.push_back(dilation);
    slide.window.before.emplace_back(trial.between(0, size - 1));
    slide.window.after.emplace_back(trial.between(0, size - 1));
    slide.extents.push_back(
        trial.maybe_symbolic(((size - 1) * dilation) + trial.awkward(axes == 3 ? 4 : 64 / axes / axes)));
  }
  return slide;
}

Term image(Trial& trial, const Slide& slide, const Dim& channels, DType dtype) {
  return trial.input(joined(joined({trial.maybe_symbolic(trial.between(1, 2))}, slide.extents), {channels}),
                     dtype);
}

Term random_attention(Trial& trial, const Shape& sizes, DType dtype) {
  const Dim groups = trial.maybe_symbolic(trial.between(1, 2));
  const Dim heads = trial.between(1, 3);
  const auto [queries, keys, depth, width] = std::tie(sizes[0], sizes[1], sizes[2], sizes[3]);
  const auto projection = [&](const Dim& own_heads, const Dim& rows, const Dim& columns) {
    if (trial.coin()) return trial.input({groups, own_heads, rows, columns}, dtype);
    return move_axis(trial.input({rows, groups, own_heads, columns}, dtype), 0, 2);
  };
  const auto mask = [&] { return trial.input({trial.coin() ? queries : 1, trial.coin() ? keys : 1}, dtype); };

  Attention how;
  how.scale = 0.7;
  how.softcap = trial.coin() ? 0 : 1.5;
  how.fill = trial.coin() ? -9 : -std::numeric_limits<double>::infinity();
  how.causal = trial.coin();
  how.zeroes_empty_rows = trial.coin();
  how.zeroes_nan_rows = how.zeroes_empty_rows && trial.coin();
  const Dim shared = trial.coin() ? 1 : heads;
  const Terms operands{projection(heads, queries, depth), projection(shared, keys, depth),
                       projection(shared, keys, width),
                       trial.coin() ? less(mask(), scalar_of(trial.builder(), 0, dtype)) : Term(),
                       trial.coin() ? mask() : Term()};
  return attention(how, operands[0], operands[1], operands[2], operands[3], operands[4]);
}

}  // namespace ingot::testing
