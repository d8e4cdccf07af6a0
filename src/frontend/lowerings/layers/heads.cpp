#include "frontend/lowerings/layers/heads.hpp"

#include "ir/ops/composites.hpp"
#include "ir/ops/contraction/matmul.hpp"

namespace ingot::lowerings::heads {
namespace {

/// Multiplies heads, where each head of `right` is broadcast over a group of the heads of `left`.
Term grouped_product(Term left, Term right) {
  const Dim& groups = of_rank(right, 4).dim(1);
  const Dim& count = of_rank(left, 4).dim(1);
  if (count == groups) return ops::matmul(left, right);
  left.builder().require_at_most(1, groups, "there are no heads");
  left.builder().require_equal(count % groups, 0, "the query's heads are not a multiple of the key's");
  const auto grouped = [&](Term x, const Dim& heads) {
    return ops::reshape(x, {x.dim(0), groups, heads, x.dim(2), x.dim(3)});
  };
  const Term product = ops::matmul(grouped(left, count / groups), grouped(right, 1));
  return ops::reshape(product, {product.dim(0), count, left.dim(2), right.dim(3)});
}

}  // namespace

Term split(Term x, const Dim& count) {
  x.builder().require_at_most(1, count, "there are no heads");
  x.builder().require_equal(of_rank(x, 3).dim(2) % count, 0, "the heads do not divide the hidden size");
  return ops::move_axis(ops::reshape(x, {x.dim(0), x.dim(1), count, x.dim(2) / count}), 2, 1);
}

Term merge(Term x) { return merge_from(ops::move_axis(x, 1, 2), 2); }

Term repeated(Term x, const Dim& count) {
  x.builder().require_equal(count % x.dim(-3), 0, "one number of heads is not a multiple of another");
  const Shape batch = part(x.shape(), 0, x.rank() - 3);
  const Shape copies = joined(batch, {x.dim(-3), count / x.dim(-3), x.dim(-2), x.dim(-1)});
  return ops::reshape(ops::broadcast(unsqueeze(x, -3), copies), joined(batch, {count, x.dim(-2), x.dim(-1)}));
}

Term appended(Term past, Term x) { return past ? ops::concat({past, x}, 2) : x; }

Term scores(Term query, Term key, double scale) {
  const Term products = grouped_product(ops::widened(query), swap_last_axes(ops::widened(key)));
  if (scale != 0) return products * scale;
  return products * (1 / ops::sqrt(ops::scalar_of(query.builder(), query.dim(3), products.dtype())));
}

Term capped(Term scores, double cap) { return cap > 0 ? ops::tanh(scores * (1 / cap)) * cap : scores; }

Term weighted(Term weights, Term value) {
  const Term wide = ops::widened(value);
  return grouped_product(ops::cast(weights, wide.dtype()), wide);
}

Term attend(Term scores, Term value) { return weighted(ops::softmax(scores, 3), value); }

Term lead(Term scores, Term offset) {
  const Term queries = positions_along(scores, 2) + offset;
  return positions_along(scores, 3) - queries;
}

Term per_sample(Term vector) { return along(ops::cast(vector, DType::i64), 0, 4); }

Term rotated(Term x, Term cosines, Term sines, bool is_interleaved) {
  const Dim pairs = of_rank(cosines, 3).dim(2);
  x.builder().require_at_most(2 * pairs, x.dim(3), "there are more angles than pairs in a head");
  const Term rotary = ops::widened(ops::slice(x, 3, 0, 2 * pairs));
  // Each element is paired with the other along `axis`.
  const std::int64_t axis = is_interleaved ? 4 : 3;
  const auto paired = [&](Shape outer, const Dim& extent) {
    outer.push_back(pairs);
    outer.insert(outer.begin() + axis, extent);
    return outer;
  };
  const auto for_each_head = [&](Term table) {
    return ops::reshape(ops::cast(of_rank(table, 3), rotary.dtype()),
                        paired({table.dim(0), 1, table.dim(1)}, 1));
  };
  const Term both = ops::reshape(rotary, paired(part(x.shape(), 0, 3), 2));
  const Term signs =
      along(ops::constant(x.builder(), Tensor::of_reals(rotary.dtype(), {2}, {-1, 1})), axis, 5);
  const Term straight = both * for_each_head(cosines);
  const Term crossed = ops::slice(both, axis, 1, 2, -1) * signs * for_each_head(sines);
  const Term result = ops::cast(ops::reshape(straight + crossed, rotary.shape()), x.dtype());
  return 2 * pairs == x.dim(3) ? result
                               : ops::concat({result, ops::slice(x, 3, 2 * pairs, x.dim(3) - 2 * pairs)}, 3);
}

}  // namespace ingot::lowerings::heads
