// One step of FlashAttention, as two matrix products with a softmax between them:
//
//   scores = Q Kᵀ, a panel of keys at a time, while the values are prefetched
//   for each row: weights = exp(scores - max(scores)), over the keys that the row sees
//   sums = weights V, while the next segment's keys are prefetched
//
// The result is *batch-invariant*. A vector's lanes are keys in the first product and columns in the second,
// so each sum adds its terms in ascending order, whatever the shape of the tile. A key that a row does not
// see is left out of its sums, where a weight of 0 would let a NaN in. For example, rows at the positions 5
// to 7 add the values 0 to 5 together, and the values 6 and 7 under a mask.
#include "backend/cpu/paged/segment_tile.hpp"

#include <functional>
#include <limits>

namespace ingot::cpu {
namespace {

using ops::KeyRange;
using ops::page_tokens;
using ops::segment_tokens;

/// The padding keeps the rows of a tile's scores in different sets of the processor's cache.
constexpr std::int64_t score_stride = segment_tokens + (cache_line_bytes / sizeof(float));

class SegmentAttention {
 public:
  SegmentAttention(const TokenRun& run, const SegmentTile& tile, const PagedScratch& scratch,
                   const Target& target)
      : code_(run.operands().elements.code()),
        run_(run),
        tile_(tile),
        scratch_(scratch),
        target_(target),
        step_(target, DType::f32),
        page_(run.operands().page),
        partial_(run.operands().partial),
        keys_{seen_by(0).begin, seen_by(tile.rows.count - 1).end} {}

  void emit(PartialSink sink) const {
    code_.when(code_.value(keys_.count()) > 0, [&] {
      compute_scores();
      for_each_row([&](const Dim& row, const KeyRange& keys) { compute_weights(row, keys); });
      const std::int64_t width = tile_.shape.width;
      const std::int64_t rest = page_.padded_width() % width;
      code_.loop(page_.padded_width() / width, [&](const Dim& panel) { sum_values(panel * width, width); });
      if (rest != 0) sum_values(page_.padded_width() - rest, rest);
      for_each_row([&](const Dim& row, const KeyRange&) { sink(tile_.rows.first + row, partial_of(row)); });
    });
  }

 private:
  /// A tile's sums for `width` columns of the values, from `first` on.
  struct ColumnSums {
    const RegisterTile& sums;
    Dim first;
    std::int64_t width;
  };

  // Here a row counts from the start of the tile, and a key from the start of the segment.
  KeyRange seen_by(const Dim& row) const { return run_.seen_by(tile_.rows.first + row, tile_.segment); }
  Val partial_of(const Dim& row) const { return code_.address(scratch_.partials, row * partial_.elements()); }
  Val weight(int row, const Dim& key) const { return code_.load(scratch_.scores, row * score_stride + key); }
  Val value(Val page, const Dim& slot, const Dim& column) const {
    return convert(code_.load(page, page_.value(slot, column)), DType::f32);
  }

  /// Emits a loop over the rows that see keys of the segment.
  void for_each_row(FunctionRef<void(const Dim&, const KeyRange&)> body) const {
    code_.loop(tile_.rows.count, [&](const Dim& row) {
      const KeyRange keys = seen_by(row);
      code_.when(code_.value(keys.count()) > 0, [&] { body(row, keys); });
    });
  }

  /// Emits a loop over the numbers of the aligned pieces of `length` that hold some of `keys`.
  void for_each_piece(const KeyRange& keys, std::int64_t length, kernel::Builder::LoopBody body) const {
    const Dim first = keys.begin / length;
    code_.loop(ceil_divide(keys.end, length) - first,
               [&](const Dim& i) { body(as_symbol(code_, first + i, (segment_tokens / length) - 1)); });
  }

  /// Emits the prefetches of a loop that advances by `pace` elements of the cache in each step. They are
  /// unrolled, so their number is limited.
  void prefetch(Val start, const Dim& step, std::int64_t pace) const {
    constexpr std::int64_t most_lines = 16;
    const std::int64_t line = cache_line_bytes / size_of(page_.dtype);
    const std::int64_t lines = std::min(ceil_divide(pace * step_.per_load(target_), line), most_lines);
    for (const std::int64_t i : count_from(0, lines)) code_.prefetch(start, step * pace + i * line);
  }

  /// Stores the rows' dot products with each panel that holds keys which they see, and those keys' scales.
  void compute_scores() const {
    const std::int64_t width = tile_.shape.width;
    const std::int64_t pace = ceil_divide(width * page_.padded_width(), page_.depth);
    for_each_piece(keys_, width, [&](const Dim& panel) {
      const Dim first = panel * width;
      const Dim slot = first % page_tokens;
      const Val page = run_.page_of(tile_.segment, first / page_tokens);
      const Val panel_keys = code_.address(page, page_.key(slot, 0));
      const RegisterTile products(code_, target_, step_, tile_.shape.height, width);
      products.add(
          page_.depth,
          [&](int row, const Dim& step) {
            return code_.load(scratch_.queries, (tile_.rows.first + row) * page_.depth + step);
          },
          [&](const Dim& step, const Dim& key) {
            return convert(code_.load(panel_keys, page_.key(key, step)), DType::f32);
          },
          [&](const Dim& step) { prefetch(code_.address(page, page_.value(slot, 0)), step, pace); });
      products.store(code_.address(scratch_.scores, first), score_stride);
      if (!page_.has_scales()) return;
      const auto copy_scales = [&](Val copy, const Dim& offset) {
        const Val scales = code_.as_pointer(code_.address(page, offset), DType::f32);
        code_.vector_loop(width, target_.lanes(DType::f32),
                          [&](const Dim& i) { code_.store(copy, first + i, code_.load(scales, i)); });
      };
      copy_scales(scratch_.key_scales, page_.key_scale(slot));
      copy_scales(scratch_.value_scales, page_.value_scale(slot));
    });
  }

  /// Turns a row's dot products into the values' weights, in place, and stores its largest score and total
  /// weight.
  void compute_weights(const Dim& row, const KeyRange& keys) const {
    const int lanes = 2 * target_.lanes(DType::f32);
    const Val scores = code_.address(scratch_.scores, row * score_stride);
    const Dim count = as_symbol(code_, keys.count(), segment_tokens);
    const auto for_each_key = [&](kernel::Builder::LoopBody body) {
      code_.vector_loop(count, lanes, [&](const Dim& key) { body(keys.begin + key); });
    };
    const auto scaled = [&](Val x, Val scales, const Dim& key) {
      return page_.has_scales() ? x * code_.load(scales, key) : x;
    };

    const kernel::Variable maxima =
        code_.variable(-std::numeric_limits<double>::infinity(), {DType::f32, lanes});
    for_each_key([&](const Dim& key) {
      const Val score =
          run_.operands().op.settings.score(scaled(code_.load(scores, key), scratch_.key_scales, key));
      code_.store(scores, key, score);
      maxima.set(code_.in_active_lanes(ops::larger_score(maxima.get(), score), maxima.get()));
    });
    const Val largest = fold_lanes(maxima.get(), &ops::larger_score);
    const kernel::Variable totals = code_.variable(0, {DType::f32, lanes});
    for_each_key([&](const Dim& key) {
      const Val weight = ops::softmax_weight(code_.load(scores, key), largest);
      code_.store(scores, key, scaled(weight, scratch_.value_scales, key));
      totals.set(totals.get() + code_.in_active_lanes(weight, 0));
    });
    code_.store(partial_of(row), partial_.largest(), largest);
    code_.store(partial_of(row), partial_.total(), fold_lanes(totals.get(), std::plus()));
  }

  /// Stores the weighted sums of `width` columns of the values, from `first` on.
  void sum_values(const Dim& first, std::int64_t width) const {
    const RegisterTile sums(code_, target_, step_, tile_.shape.height, width);
    const ColumnSums columns{sums, first, width};
    if (tile_.shape.is_one_token) {
      add_shared_values(columns, keys_);
    } else {
      const Dim begin = clamp(seen_by(tile_.rows.count - 1).begin, keys_.begin, keys_.end);
      const KeyRange shared{as_symbol(code_, begin, segment_tokens),
                            as_symbol(code_, max(seen_by(0).end, begin), segment_tokens)};
      add_masked_values(columns, {keys_.begin, shared.begin});
      add_shared_values(columns, shared);
      add_masked_values(columns, {shared.end, keys_.end});
    }
    sums.store(code_.address(scratch_.partials, first), partial_.elements());
  }

  /// Adds the weighted values of keys that every row sees.
  void add_shared_values(const ColumnSums& columns, const KeyRange& keys) const {
    const std::int64_t pace = ceil_divide(columns.width * page_.depth, page_.padded_width());
    for_each_piece(keys, page_tokens, [&](const Dim& number) {
      const Dim start = number * page_tokens;
      const Dim slot = as_symbol(code_, max(keys.begin - start, 0), page_tokens);
      const Val page = run_.page_of(tile_.segment, number);
      const Val ahead = code_.address(run_.page_of(tile_.next, number),
                                      columns.first * page_tokens * page_.depth / page_.padded_width());
      columns.sums.add(
          as_symbol(code_, min(keys.end - start, page_tokens) - slot, page_tokens),
          [&](int row, const Dim& step) { return weight(row, start + slot + step); },
          [&](const Dim& step, const Dim& column) {
            return value(page, slot + step, columns.first + column);
          },
          [&](const Dim& step) { prefetch(ahead, step, pace); });
    });
  }

  /// Adds the weighted value of each key to the sums of only the rows that see it.
  void add_masked_values(const ColumnSums& columns, const KeyRange& keys) const {
    code_.loop(keys.count(), [&](const Dim& i) {
      const Dim key = as_symbol(code_, keys.begin + i, segment_tokens - 1);
      const Dim position = tile_.segment.number * segment_tokens + key;
      const Val page = run_.page_of(tile_.segment, key / page_tokens);
      columns.sums.for_each([&](int row, const Dim& column, const kernel::Variable& sum) {
        const KeyRange seen = run_.seen_by(tile_.rows.first + row);
        const Val added =
            multiply_add(weight(row, key), value(page, key % page_tokens, columns.first + column), sum.get());
        sum.set(select(code_.all_nonnegative({position - seen.begin, seen.end - 1 - position}), added,
                       sum.get()));
      });
    });
  }

  kernel::Builder& code_;
  const TokenRun& run_;
  const SegmentTile& tile_;
  const PagedScratch& scratch_;
  const Target& target_;
  TileStep step_;
  ops::PageLayout page_;
  ops::PartialLayout partial_;
  /// The keys that any of the rows sees.
  KeyRange keys_;
};

}  // namespace

PagedScratch::PagedScratch(const PagedOperands& operands, std::int64_t rows, int height)
    : queries(operands.elements.scratch(DType::f32, Dim(rows) * operands.page.depth)),
      scores(operands.elements.scratch(DType::f32, height * score_stride)),
      partials(operands.elements.scratch(DType::f32, Dim(height) * operands.partial.elements())),
      key_scales(operands.elements.scratch(DType::f32, segment_tokens)),
      value_scales(operands.elements.scratch(DType::f32, segment_tokens)) {}

void attend_segment(const TokenRun& run, const SegmentTile& tile, const PagedScratch& scratch,
                    const Target& target, PartialSink sink) {
  SegmentAttention(run, tile, scratch, target).emit(sink);
}

}  // namespace ingot::cpu
