// Turns a stateless decoder into one step of generation over a paged key-value cache, as in PagedAttention.
#pragma once

#include "ir/graph/ir.hpp"

namespace ingot::passes {

/// How keys and values are stored. `i8` has an f32 scale for each token and group.
enum class CacheFormat : std::uint8_t { f32, f16, i8 };

struct PagedCache {
  std::int64_t page_tokens;
  /// One page of each cache tensor. The tensor itself has a further first axis, of pages.
  std::vector<TensorType> pages;
};

/// Rewrites each `causal_attention` of
///
///     decoder(tokens: i32[n], positions: i32[n], wanted: i32[m], weights...)
///
/// to a write of the new keys and values into a cache, and an attention that reads the cache. The `n` tokens
/// may then belong to several sequences, and continue them. The function gains these inputs:
///
///     sequences: i32[n]                  each token's row of the page table
///     page_table: i32[rows, most pages]  each sequence's pages in order; unseen ones are not read
///     cache.0, cache.1, ...              one for each entry of `PagedCache::pages`
///
/// It also gains one output for each cache tensor, in the same order. If the caller gives an output the
/// memory of its input, only the new tokens are written. Whatever lies in a page past its sequence's end,
/// even a NaN, reaches no result.
///
/// Throws, naming the node, if anything but `causal_attention` mixes tokens, depends on their number or
/// order, or is random, since the result would then depend on how sequences are batched and cut into steps.
PagedCache page_attention(graph::Function& decoder, CacheFormat format);

}  // namespace ingot::passes
