// The steps of multi-head attention, from which an importer assembles its format's variant. The `recognize`
// pass later turns them into one `attention` operator. Heads are [batch, heads, tokens, width].
#pragma once

#include "frontend/lowerings/basics.hpp"

namespace ingot::lowerings::heads {

/// `split` and `merge` convert heads from and to [batch, tokens, heads * width].
Term split(Term x, const Dim& count);
Term merge(Term x);
/// Repeats each head until there are `count`, as grouped-query attention shares keys and values. The heads
/// are the third axis from the end.
Term repeated(Term x, const Dim& count);
/// Appends the tokens of `x` to a key or value cache, which may be null.
Term appended(Term past, Term x);

/// Returns scaled dot products, in the arithmetic dtype. Adjacent heads of the query may share a head of the
/// key. A `scale` of 0 stands for `1 / sqrt(width)`.
Term scores(Term query, Term key, double scale);
/// Soft capping: `tanh(scores / cap) * cap`, unless `cap` is 0.
Term capped(Term scores, double cap);
/// Sums the values by weight, in the arithmetic dtype.
Term weighted(Term weights, Term value);
/// Sums the values, weighted by the softmax of the scores.
Term attend(Term scores, Term value);

/// Returns relative positions: each key's position minus each query's. The first query is at `offset`.
Term lead(Term scores, Term offset);
/// Shapes a vector with an integer for each sample as i64 that broadcast against the scores.
Term per_sample(Term vector);

/// Rotary position embedding (RoPE). The cosines and sines are [batch, tokens, pairs], and rotate that many
/// pairs from the start of each head: neighbours if `is_interleaved`, and otherwise one from each half.
Term rotated(Term x, Term cosines, Term sines, bool is_interleaved);

}  // namespace ingot::lowerings::heads
