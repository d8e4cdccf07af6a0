// The parts of which every kind of attention is made. Heads are [batch, heads, tokens, width].
#pragma once

#include "frontend/onnx/node.hpp"

namespace ingot::onnx::heads {

/// From and to [batch, tokens, heads * width].
Term split(Term x, const Dim& count);
Term merge(Term x);

/// The past, if there is one, and then `x`.
Term appended(Term past, Term x);

/// Scaled dot products, in the arithmetic dtype. Adjacent heads of the query may share a head of the key.
/// A `scale` of 0 stands for one over the root of the width.
Term scores(Term query, Term key, double scale);
/// Bounds scores smoothly, unless `cap` is 0.
Term capped(Term scores, double cap);
/// Sums the values by weight, in the arithmetic dtype.
Term weighted(Term weights, Term value);
/// `weighted` by the softmax of the scores.
Term attend(Term scores, Term value);

/// How far each key lies ahead of each query, where `offset` keys come before the first query.
Term lead(Term scores, Term offset);
/// A vector with an integer for each sample, as i64 that broadcast against scores.
Term per_sample(Term vector);

/// Rotary position embedding. The cosines and sines are [batch, tokens, pairs], and turn that many pairs from
/// the start of each head: neighbours if `is_interleaved`, and otherwise one from each half.
Term rotated(Term x, Term cosines, Term sines, bool is_interleaved);
/// The same for the first input of a RotaryEmbedding node, whose heads may be merged.
Term rotated_input(Node& node, Term cosines, Term sines);

}  // namespace ingot::onnx::heads
