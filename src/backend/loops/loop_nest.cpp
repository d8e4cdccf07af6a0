#include "backend/loops/loop_nest.hpp"

#include <bit>

namespace ingot::loops {

LoopNest::LoopNest(const Shape& shape, std::size_t inner_axes, int widest)
    : outer(part(shape, 0, shape.size() - inner_axes)),
      inner(part(shape, outer.size(), shape.size())),
      width(widest),
      segments{{0, product(inner)}} {
  const std::int64_t longest = std::clamp<std::int64_t>(product(inner).range().high, 1, widest);
  width = static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(longest)));
}

void LoopNest::cut(const std::vector<Dim>& positions) {
  const Dim stride = product(part(inner, 1, inner.size()));
  segments.clear();
  Dim begin = 0;
  for (const Dim& end : joined(positions, {inner.front()})) {
    segments.push_back({begin * stride, (end - begin) * stride});
    begin = end;
  }
}

void LoopNest::over_piece(kernel::Builder& code, const Index& start, const Dim& number, std::int64_t piece,
                          Visit visit) const {
  const Dim length = product(inner);
  const Dim count = length % piece == 0 ? piece : min(length - number * piece, piece);
  if (length.is_constant() || length % width == 0)
    return over_inner(code, start, {number * piece, count}, visit);

  // Plain symbols replace the formulas, so that the prover can find each position inside a symbolic length.
  const auto multiple = [&](const Dim& times, std::int64_t unit) {
    return code.symbol_for(code.value(times), 0, length.range().high / unit) * unit;
  };
  const Dim first = multiple(number, piece);
  const Dim vectors = code.symbol_for(code.value(count), 1, length - first) / width;
  over_inner(code, start, {first, vectors * width}, visit);
  code.when(code.value(count % width) != 0, [&] {
    const Dim last = multiple(length / width, width);
    code.lanes(width, min(length - last, width),
               [&](const Dim& lane) { visit(joined(start, unflatten(last + lane, inner))); });
  });
}

void LoopNest::in_parallel(kernel::Builder& code, std::int64_t grain, Visit visit) const {
  const Dim length = product(inner);
  const std::int64_t piece = round_up(grain, width).value();
  if (segments.size() == 1 && length.range().high > 2 * piece) {
    // A symbolic length may turn out short. A task then takes several rows, to repay the divisions that
    // locate it.
    const Dim rows = outer.empty() ? 1 : outer.back();
    const Dim run = rows == 1 ? 1 : max(piece / max(length, 1), 1);
    const Shape before_rows = part(outer, 0, outer.size() - (outer.empty() ? 0 : 1));
    const Shape tasks = joined(before_rows, {ceil_divide(rows, run), ceil_divide(length, piece)});
    return code.parallel(tasks, [&](const Index& task) {
      const Dim first = task.end()[-2] * run;
      code.loop(run == 1 ? 1 : min(rows - first, run), [&](const Dim& i) {
        Index start = part(task, 0, outer.size());
        if (run != 1) start.back() = code.symbol_for(code.value(first + i), 0, rows - 1);
        over_piece(code, start, task.back(), piece, visit);
      });
    });
  }
  // A symbolic axis is not made serial just because it is typically short: a model that typically reads one
  // token may also get a long prompt.
  const auto is_short = [&](const Dim& elements) {
    return std::max(estimate(elements), estimate(with_typical_size(elements, assumed_size))) <= 4 * grain;
  };
  std::size_t parallel_axes = outer.size();
  while (parallel_axes > 1 && is_short(product(part(outer, parallel_axes - 1, outer.size())) * length))
    --parallel_axes;
  code.parallel(part(outer, 0, parallel_axes), [&](const Index& task) {
    code.nest(part(outer, parallel_axes, outer.size()), [&](const Index& rest) {
      for (const Segment& segment : segments) over_inner(code, joined(task, rest), segment, visit);
    });
  });
}

}  // namespace ingot::loops
