// Attention over a paged cache: FlashAttention's online softmax, with long caches split among threads as in
// Flash-Decoding. The query heads of one group, for a run of tokens, are the rows of a register tile, so they
// share each read of a key or a value.
//
//   in parallel, for each group, block of tokens and split
//     for each run of the block (token_run.hpp)
//       for each of the split's segments that the run sees
//         for each tile of the run's rows
//           compute the tile's attention to the segment (segment_tile.hpp)
//           for each row: fold that into the split's partial result
//
// For example, with 9 heads in 3 groups, a token at position 2,047 is 24 tasks of 3 rows and 256 keys each.
#include "backend/cpu/paged/paged_schedule.hpp"

#include "backend/cpu/paged/segment_tile.hpp"

namespace ingot::cpu {
namespace {

using ops::AttendPages;

/// The fewest tokens in a task. They reuse each segment while it is in the processor's cache.
constexpr std::int64_t fewest_block_tokens = 24;

/// Returns the widest tile of this height that fits in the registers.
PagedTileShape widest_tile(const Target& target, int height, bool is_one_token) {
  constexpr std::int64_t most_vectors = 4;
  std::int64_t vectors = most_vectors;
  while (vectors > 1 && tallest_tile(target, vectors, TileStep(target, DType::f32)) < height) vectors /= 2;
  return {height, vectors * target.lanes(DType::f32), is_one_token};
}

class PagedAttentionSchedule {
 public:
  PagedAttentionSchedule(const loops::Group& group, const Target& target)
      : elements_(group),
        code_(elements_.code()),
        target_(target),
        operands_(elements_),
        heads_(operands_.heads_per_group),
        splits_(operands_.op.splits),
        tallest_(tallest_tile(target, 2, TileStep(target, DType::f32))),
        block_tokens_(round_up(fewest_block_tokens, tallest_).value()),
        scratch_(operands_, block_tokens_ * heads_, tallest_) {}

  loops::Kernel build() && {
    const Dim& tokens = operands_.extent(AttendPages::query, 0);
    code_.parallel({operands_.groups, ceil_divide(tokens, block_tokens_), splits_}, [&](const Index& index) {
      const Dim first = index[1] * block_tokens_;
      for_each_run(operands_, {first, min(tokens - first, block_tokens_)}, block_tokens_,
                   [&](const TokenRun& run) { attend({.run = run, .group = index[0], .split = index[2]}); });
    });
    return std::move(elements_).finish();
  }

 private:
  /// The part of a task that is one run's.
  struct Share {
    const TokenRun& run;
    Dim group;
    Dim split;
  };

  Dim named(const Dim& dim) { return as_symbol(code_, dim, dim_range.high); }

  void attend(const Share& share) {
    const PagedTileShape several = widest_tile(target_, tallest_, false);
    // One token's heads are divided evenly among the fewest tiles.
    const PagedTileShape one = widest_tile(target_, ceil_divide(heads_, ceil_divide(heads_, tallest_)), true);
    const Dim segments = named(share.run.keys().count_segments(share.split, splits_));
    code_.when(code_.value(segments) > 0, [&] {
      copy_queries(share);
      code_.branch(
          code_.value(share.run.tokens().count) == 1, [&] { attend_in_tiles(share, segments, one); },
          [&] { attend_in_tiles(share, segments, several); });
    });
  }

  /// Computes the run's rows into scratch memory. Rows of zeros fill the last tile.
  void copy_queries(const Share& share) {
    const LoopRange& tokens = share.run.tokens();
    const std::int64_t depth = operands_.page.depth;
    const int lanes = target_.lanes(DType::f32);
    code_.nest({tokens.count, heads_}, [&](const Index& row) {
      ops::for_each_vector(code_, depth, lanes, [&](const Dim& step) {
        const Index index{tokens.first + row[0], share.group * heads_ + row[1], step};
        code_.store(scratch_.queries, (row[0] * heads_ + row[1]) * depth + step,
                    operands_.at(AttendPages::query, index));
      });
    });
    const Dim padding = named(min(block_tokens_ * heads_ - share.run.rows(), tallest_ - 1));
    code_.vector_loop(padding * depth, lanes,
                      [&](const Dim& i) { code_.store(scratch_.queries, share.run.rows() * depth + i, 0); });
  }

  void attend_in_tiles(const Share& share, const Dim& segments, const PagedTileShape& shape) {
    const TokenRun& run = share.run;
    const Dim first_segment = named(run.keys().first_segment(share.split, splits_));
    code_.loop(segments, [&](const Dim& i) {
      const CacheSegment segment{share.group, named(first_segment + i * splits_)};
      const CacheSegment next = segment_after(share, segment.number);
      code_.loop(ceil_divide(shape.is_one_token ? heads_ : run.rows(), shape.height), [&](const Dim& tile) {
        const Dim first = tile * shape.height;
        const LoopRange rows{first, as_symbol(code_, min(run.rows() - first, shape.height), shape.height)};
        attend_segment(
            run, {shape, rows, segment, next}, scratch_, target_,
            [&](const Dim& row, Val partial) { fold_into_result(share, row, segment.number, partial); });
      });
    });
  }

  /// Returns the segment that this thread is likely to read next: the task's own, or else the next task's.
  CacheSegment segment_after(const Share& share, const Dim& segment) {
    const ops::KeyRange& keys = share.run.keys();
    const auto exists = [&](const Dim& number) {
      return code_.value(number) <= code_.value(keys.last_segment());
    };
    const Dim own = segment + splits_;
    const Dim of_next_split = keys.first_segment(share.split + 1, splits_);
    const Val has_next_split = (code_.value(share.split + 1) < code_.value(splits_)) & exists(of_next_split);
    const Dim last_group = operands_.groups - 1;
    const Val group = select(exists(own) | has_next_split, code_.value(share.group),
                             code_.value(min(share.group + 1, last_group)));
    const Val number = select(
        exists(own), code_.value(own),
        select(has_next_split, code_.value(of_next_split), code_.value(keys.first_segment(0, splits_))));
    return {code_.symbol_for(group, 0, last_group), code_.symbol_for(number, 0, dim_range.high)};
  }

  /// Combines a row's attention to a segment, `added`, with what the split's earlier segments gave.
  void fold_into_result(const Share& share, const Dim& row, const Dim& segment, Val added) {
    const ops::PartialLayout& partial = operands_.partial;
    const Index index{share.split, share.run.tokens().first + row / heads_,
                      share.group * heads_ + row % heads_, 0};
    const Val result =
        code_.address(elements_.result_pointer(), offset_of(index, elements_.group().result_strides()));
    const auto store = [&](Val largest, FunctionRef<Val(const Dim&)> element) {
      const auto store_element = [&](const Dim& column) { code_.store(result, column, element(column)); };
      code_.vector_loop(operands_.page.padded_width(), target_.lanes(DType::f32), store_element);
      store_element(partial.total());
      code_.store(result, partial.largest(), largest);
    };
    const Val own = code_.load(added, partial.largest());
    const Val is_first =
        code_.value(segment - splits_) < code_.value(share.run.seen_by(row).begin / ops::segment_tokens);
    code_.branch(
        is_first, [&] { store(own, [&](const Dim& column) { return code_.load(added, column); }); },
        [&] {
          const Val earlier = code_.load(result, partial.largest());
          const Val largest = ops::larger_score(earlier, own);
          store(largest, [&](const Dim& column) {
            return multiply_add(code_.load(result, column), ops::softmax_weight(earlier, largest),
                                code_.load(added, column) * ops::softmax_weight(own, largest));
          });
        });
  }

  loops::Elements elements_;
  kernel::Builder& code_;
  const Target& target_;
  PagedOperands operands_;
  /// The query heads of one group.
  std::int64_t heads_;
  Dim splits_;
  /// The height of a tile of two vectors. A wider tile is shorter, so fewer rows would share the conversion
  /// of each key and value to f32.
  int tallest_;
  std::int64_t block_tokens_;
  PagedScratch scratch_;
};

}  // namespace

std::optional<loops::Kernel> schedule_paged_attention(const loops::Group& group, const Target& target) {
  const graph::Node* node = group.result()->producer();
  if (node == nullptr || node->as<AttendPages>() == nullptr ||
      node->operand(AttendPages::cache)->producer() != nullptr)
    return std::nullopt;
  return PagedAttentionSchedule(group, target).build();
}

}  // namespace ingot::cpu
