// Attention over a paged cache: FlashAttention's online softmax, with long caches split among threads as in
// Flash-Decoding. The *rows* are the query heads of one group, for each of several tokens. They are the rows
// of a register tile, so they share each read of a key or a value.
//
//   in parallel, for each group, block of tokens and split
//     for each run of the block's tokens that are consecutive in one sequence
//       for each of the split's segments that the run sees
//         for each tile of the run's rows
//           scores = Q Kᵀ, a panel of keys at a time, while the values are prefetched
//           for each row: weights = exp(scores - max(scores)), over the keys that the row sees
//           sums = weights V, while the next segment's keys are prefetched
//           for each row: fold the sums into the split's partial result
//
// For example, with 9 heads in 3 groups, a token at position 2,047 is 24 tasks of 3 rows and 256 keys each.
//
// The result is *batch-invariant*. A vector's lanes are keys in the first product and columns in the second,
// so each sum adds its terms in ascending order, whatever the shape of the tile. Segments are at fixed
// positions. A key that a row does not see is left out of its sums, where a weight of 0 would let a NaN in.
#include "backend/cpu/paged/paged_schedule.hpp"

#include <functional>
#include <limits>

#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/loops/schedules.hpp"
#include "ir/ops/paged/paged_attention.hpp"

namespace ingot::cpu {
namespace {

using ops::AttendPages;
using ops::KeyRange;
using ops::page_tokens;
using ops::segment_tokens;

/// The tokens of a task share a segment while it is in the processor's cache.
constexpr std::int64_t fewest_block_tokens = 24;
/// The padding keeps the rows of a tile's scores in different sets of the processor's cache.
constexpr std::int64_t score_stride = segment_tokens + (cache_line_bytes / sizeof(float));

struct TileShape {
  int height;
  /// The keys of a tile of scores, and the most columns of a tile of sums. It divides a page.
  std::int64_t width;
  bool is_one_token;
};

/// Returns the widest tile of this height that fits in the registers.
TileShape widest_tile(const Target& target, int height, bool is_one_token) {
  constexpr std::int64_t most_vectors = 4;
  std::int64_t vectors = most_vectors;
  while (vectors > 1 && tallest_tile(target, vectors, TileStep(target, DType::f32)) < height) vectors /= 2;
  return {height, vectors * target.lanes(DType::f32), is_one_token};
}

/// One group's keys and values in one segment.
struct Segment {
  Dim group;
  Dim number;
};

class PagedAttentionSchedule {
 public:
  PagedAttentionSchedule(const loops::Group& group, const Target& target)
      : elements_(group),
        code_(elements_.code()),
        target_(target),
        step_(target, DType::f32),
        lanes_(target.lanes(DType::f32)),
        node_(*group.result()->producer()),
        op_(*node_.as<AttendPages>()),
        page_(op_.layout(node_.operand_types())),
        partial_{op_.width},
        groups_(extent(AttendPages::cache, 1).value()),
        heads_(extent(AttendPages::query, 1).value() / groups_),
        tallest_(tallest_tile(target, 2, step_)),
        block_tokens_(round_up(fewest_block_tokens, tallest_).value()),
        queries_(elements_.scratch(DType::f32, block_tokens_ * heads_ * page_.depth)),
        scores_(elements_.scratch(DType::f32, tallest_ * score_stride)),
        partials_(elements_.scratch(DType::f32, tallest_ * partial_.elements())),
        key_scales_(elements_.scratch(DType::f32, segment_tokens)),
        value_scales_(elements_.scratch(DType::f32, segment_tokens)) {}

  loops::Kernel build() && {
    const Dim& tokens = extent(AttendPages::query, 0);
    const TileShape several = widest_tile(target_, tallest_, false);
    const TileShape one = widest_tile(target_, ceil_divide(heads_, ceil_divide(heads_, tallest_)), true);
    code_.parallel({groups_, ceil_divide(tokens, block_tokens_), op_.splits}, [&](const Index& task) {
      group_ = task[0];
      split_ = task[2];
      const Dim first = task[1] * block_tokens_;
      for_each_run({first, min(tokens - first, block_tokens_)}, [&] {
        const Dim segments = named(run_.keys.count_segments(split_, op_.splits));
        code_.when(code_.value(segments) > 0, [&] {
          copy_queries();
          code_.branch(
              code_.value(run_.tokens.count) == 1, [&] { attend(one, segments); },
              [&] { attend(several, segments); });
        });
      });
    });
    return std::move(elements_).finish();
  }

 private:
  /// Tokens that are consecutive in one sequence.
  struct Run {
    LoopRange tokens;
    Dim rows;
    Dim sequence;
    Dim first_position;
    /// The keys that any of the tokens sees.
    KeyRange keys;
  };

  const Dim& extent(std::size_t operand, std::size_t axis) const {
    return node_.operand(operand)->shape()[axis];
  }
  Val at(std::size_t operand, const Index& index) { return elements_.at(node_.operand(operand), index); }
  Dim checked(std::size_t operand, const Index& index, const Dim& limit) {
    return elements_.position({&node_, operand, false}, at(operand, index), limit);
  }
  Dim named(const Dim& dim, const Dim& high = dim_range.high) { return as_symbol(code_, dim, high); }

  /// Emits `body` with `run_` set to each run of a block.
  void for_each_run(const LoopRange& block, kernel::Builder::Body body) {
    const kernel::Variable start = code_.variable(code_.value(block.first));
    code_.loop(block.count, [&](const Dim& i) {
      const Dim token = block.first + i;
      // The block's last token is compared with itself, and so ends a run.
      const Dim next = named(min(token + 1, block.end() - 1));
      const Val continues = (at(AttendPages::sequences, {next}) == at(AttendPages::sequences, {token})) &
                            (at(AttendPages::positions, {next}) == at(AttendPages::positions, {token}) + 1);
      code_.when(~continues, [&] {
        const Dim first = code_.symbol_for(start.get(), 0, dim_range.high);
        const Dim count = code_.symbol_for(code_.value(token + 1 - first), 1, block_tokens_);
        const Dim capacity = extent(AttendPages::page_table, 1) * page_tokens;
        const Dim first_position = checked(AttendPages::positions, {first}, capacity);
        run_ = {.tokens = {first, count},
                .rows = count * heads_,
                .sequence = checked(AttendPages::sequences, {token}, extent(AttendPages::page_table, 0)),
                .first_position = first_position,
                .keys = {named(KeyRange::seen_from(first_position, op_.settings.window).begin),
                         checked(AttendPages::positions, {token}, capacity) + 1}};
        body();
        start.set(code_.value(token + 1));
      });
    });
  }

  /// Computes the run's rows into scratch memory. Rows of zeros fill the last tile.
  void copy_queries() {
    code_.nest({run_.tokens.count, heads_}, [&](const Index& row) {
      ops::for_each_vector(code_, page_.depth, lanes_, [&](const Dim& step) {
        code_.store(queries_, (row[0] * heads_ + row[1]) * page_.depth + step,
                    at(AttendPages::query, {run_.tokens.first + row[0], group_ * heads_ + row[1], step}));
      });
    });
    const Dim padding = min(block_tokens_ * heads_ - run_.rows, tallest_ - 1);
    code_.vector_loop(named(padding) * page_.depth, lanes_,
                      [&](const Dim& i) { code_.store(queries_, run_.rows * page_.depth + i, 0); });
  }

  /// Returns the address of a segment's page. Past the run's last page, it returns that one.
  Val page_of(const Segment& segment, const Dim& page) {
    const graph::Value* cache = node_.operand(AttendPages::cache);
    const Dim column =
        min(segment.number * (segment_tokens / page_tokens) + page, (run_.keys.end - 1) / page_tokens);
    const Dim number = checked(AttendPages::page_table, {run_.sequence, named(column)}, cache->shape()[0]);
    return code_.address(elements_.pointer(cache), elements_.offset(cache, {number, segment.group, 0}));
  }

  /// Returns the segment that this thread is likely to read next: the task's own, or else the next task's.
  Segment segment_after(const Segment& segment) {
    const auto exists = [&](const Dim& number) {
      return code_.value(number) <= code_.value(run_.keys.last_segment());
    };
    const Dim own = segment.number + op_.splits;
    const Dim of_next_split = run_.keys.first_segment(split_ + 1, op_.splits);
    const Val has_next_split = (code_.value(split_ + 1) < code_.value(op_.splits)) & exists(of_next_split);
    const Val group =
        select(exists(own) | has_next_split, code_.value(group_), code_.value(min(group_ + 1, groups_ - 1)));
    const Val number = select(exists(own), code_.value(own),
                              select(has_next_split, code_.value(of_next_split),
                                     code_.value(run_.keys.first_segment(0, op_.splits))));
    return {code_.symbol_for(group, 0, groups_ - 1), code_.symbol_for(number, 0, dim_range.high)};
  }

  /// Emits the prefetches of a loop that advances by `pace` elements of the cache in each step.
  void prefetch(Val start, const Dim& step, std::int64_t pace) {
    const std::int64_t line = cache_line_bytes / size_of(page_.dtype);
    for (std::int64_t offset = 0; offset < pace * step_.per_load(target_); offset += line)
      code_.prefetch(start, step * pace + offset);
  }

  KeyRange seen_by(const Dim& row) const {
    return KeyRange::seen_from(run_.first_position + row / heads_, op_.settings.window);
  }

  /// Returns the keys of a segment that a row sees, as offsets in that segment.
  KeyRange seen_by(const Dim& row, const Segment& segment) {
    const KeyRange keys = seen_by(row).within(segment.number);
    return {named(keys.begin, segment_tokens), named(keys.end, segment_tokens)};
  }

  /// Emits a loop over the aligned pieces of `length` that hold keys of the range. `body` gets a piece's
  /// number.
  void for_each_piece(const KeyRange& keys, std::int64_t length, kernel::Builder::LoopBody body) {
    const Dim first = keys.begin / length;
    code_.loop(ceil_divide(keys.end, length) - first,
               [&](const Dim& i) { body(named(first + i, (segment_tokens / length) - 1)); });
  }

  void attend(const TileShape& shape, const Dim& segments) {
    const Dim first_segment = named(run_.keys.first_segment(split_, op_.splits));
    code_.loop(segments, [&](const Dim& i) {
      const Segment segment{group_, named(first_segment + i * op_.splits)};
      const Segment next = segment_after(segment);
      code_.loop(ceil_divide(shape.is_one_token ? heads_ : run_.rows, shape.height), [&](const Dim& tile) {
        const Dim first = tile * shape.height;
        const LoopRange rows{first, named(min(run_.rows - first, shape.height), shape.height)};
        const KeyRange keys{seen_by(rows.first, segment).begin, seen_by(rows.end() - 1, segment).end};
        code_.when(code_.value(keys.count()) > 0, [&] { attend_tile(shape, rows, segment, keys, next); });
      });
    });
  }

  /// `keys` are those of the segment that any of the rows sees.
  void attend_tile(const TileShape& shape, const LoopRange& rows, const Segment& segment,
                   const KeyRange& keys, const Segment& next) {
    const auto for_each_row = [&](FunctionRef<void(const Dim&, const KeyRange&)> body) {
      code_.loop(rows.count, [&](const Dim& i) {
        const KeyRange own = seen_by(rows.first + i, segment);
        code_.when(code_.value(own.count()) > 0, [&] { body(i, own); });
      });
    };
    compute_scores(shape, rows, segment, keys);
    for_each_row([&](const Dim& i, const KeyRange& own) { compute_weights(i, own); });

    const auto sum_columns = [&](const Dim& first, std::int64_t width) {
      const RegisterTile sums(code_, target_, step_, shape.height, width);
      const Columns columns{sums, first, width};
      if (shape.is_one_token) {
        add_shared_values(columns, segment, keys, next);
      } else {
        const Dim begin = clamp(seen_by(rows.end() - 1, segment).begin, keys.begin, keys.end);
        const KeyRange shared{named(begin, segment_tokens),
                              named(max(seen_by(rows.first, segment).end, begin), segment_tokens)};
        add_masked_values(columns, rows, segment, {keys.begin, shared.begin});
        add_shared_values(columns, segment, shared, next);
        add_masked_values(columns, rows, segment, {shared.end, keys.end});
      }
      sums.store(code_.address(partials_, first), partial_.elements());
    };
    const std::int64_t rest = page_.padded_width() % shape.width;
    code_.loop(page_.padded_width() / shape.width,
               [&](const Dim& panel) { sum_columns(panel * shape.width, shape.width); });
    if (rest != 0) sum_columns(page_.padded_width() - rest, rest);
    for_each_row([&](const Dim& i, const KeyRange&) { fold_into_result(rows.first + i, i, segment); });
  }

  /// Stores the dot products of the rows and of the panels that hold `keys`, and those keys' scales.
  void compute_scores(const TileShape& shape, const LoopRange& rows, const Segment& segment,
                      const KeyRange& keys) {
    const std::int64_t pace = ceil_divide(shape.width * page_.padded_width(), page_.depth);
    for_each_piece(keys, shape.width, [&](const Dim& panel) {
      const Dim first = panel * shape.width;
      const Dim slot = first % page_tokens;
      const Val page = page_of(segment, first / page_tokens);
      const Val panel_keys = code_.address(page, page_.key(slot, 0));
      const RegisterTile products(code_, target_, step_, shape.height, shape.width);
      products.add(
          page_.depth,
          [&](int row, const Dim& step) {
            return code_.load(queries_, (rows.first + row) * page_.depth + step);
          },
          [&](const Dim& step, const Dim& key) {
            return convert(code_.load(panel_keys, page_.key(key, step)), DType::f32);
          },
          [&](const Dim& step) { prefetch(code_.address(page, page_.value(slot, 0)), step, pace); });
      products.store(code_.address(scores_, first), score_stride);
      if (!page_.has_scales()) return;
      for (const auto& [copy, offset] : {std::pair(key_scales_, page_.key_scale(slot)),
                                         std::pair(value_scales_, page_.value_scale(slot))}) {
        const Val scales = code_.as_pointer(code_.address(page, offset), DType::f32);
        code_.vector_loop(shape.width, lanes_,
                          [&](const Dim& i) { code_.store(copy, first + i, code_.load(scales, i)); });
      }
    });
  }

  /// Turns the tile's row `i` of dot products into the values' weights, in place, and stores the row's
  /// largest score and total weight.
  void compute_weights(const Dim& i, const KeyRange& keys) {
    const int lanes = 2 * lanes_;
    const Val scores = code_.address(scores_, i * score_stride);
    const Dim count = named(keys.count(), segment_tokens);
    const auto for_each_key = [&](kernel::Builder::LoopBody body) {
      code_.vector_loop(count, lanes, [&](const Dim& key) { body(keys.begin + key); });
    };
    const auto scaled = [&](Val x, Val scales, const Dim& key) {
      return page_.has_scales() ? x * code_.load(scales, key) : x;
    };

    const kernel::Variable maxima =
        code_.variable(-std::numeric_limits<double>::infinity(), {DType::f32, lanes});
    for_each_key([&](const Dim& key) {
      const Val score = op_.settings.score(scaled(code_.load(scores, key), key_scales_, key));
      code_.store(scores, key, score);
      maxima.set(code_.in_active_lanes(ops::larger_score(maxima.get(), score), maxima.get()));
    });
    const Val largest = fold_lanes(maxima.get(), &ops::larger_score);
    const kernel::Variable totals = code_.variable(0, {DType::f32, lanes});
    for_each_key([&](const Dim& key) {
      const Val weight = ops::softmax_weight(code_.load(scores, key), largest);
      code_.store(scores, key, scaled(weight, value_scales_, key));
      totals.set(totals.get() + code_.in_active_lanes(weight, 0));
    });
    code_.store(partials_, i * partial_.elements() + partial_.largest(), largest);
    code_.store(partials_, i * partial_.elements() + partial_.total(), fold_lanes(totals.get(), std::plus()));
  }

  /// A tile's sums for `width` columns of the values, from `first` on.
  struct Columns {
    const RegisterTile& sums;
    Dim first;
    std::int64_t width;
  };

  Val weight(int row, const Dim& key) { return code_.load(scores_, row * score_stride + key); }
  Val value(Val page, const Dim& slot, const Dim& column) {
    return convert(code_.load(page, page_.value(slot, column)), DType::f32);
  }

  /// Adds the weighted values of keys that every row sees.
  void add_shared_values(const Columns& columns, const Segment& segment, const KeyRange& keys,
                         const Segment& next) {
    const std::int64_t pace = ceil_divide(columns.width * page_.depth, page_.padded_width());
    for_each_piece(keys, page_tokens, [&](const Dim& number) {
      const Dim start = number * page_tokens;
      const Dim slot = named(max(keys.begin - start, 0), page_tokens);
      const Val page = page_of(segment, number);
      const Val ahead = code_.address(page_of(next, number),
                                      columns.first * page_tokens * page_.depth / page_.padded_width());
      columns.sums.add(
          named(min(keys.end - start, page_tokens) - slot, page_tokens),
          [&](int row, const Dim& step) { return weight(row, start + slot + step); },
          [&](const Dim& step, const Dim& column) {
            return value(page, slot + step, columns.first + column);
          },
          [&](const Dim& step) { prefetch(ahead, step, pace); });
    });
  }

  /// Adds the weighted value of each key to the sums of only the rows that see it.
  void add_masked_values(const Columns& columns, const LoopRange& rows, const Segment& segment,
                         const KeyRange& keys) {
    code_.loop(keys.count(), [&](const Dim& i) {
      const Dim key = named(keys.begin + i, segment_tokens - 1);
      const Dim position = segment.number * segment_tokens + key;
      const Val page = page_of(segment, key / page_tokens);
      columns.sums.for_each([&](int row, const Dim& column, const kernel::Variable& sum) {
        const KeyRange seen = seen_by(rows.first + row);
        const Val added =
            multiply_add(weight(row, key), value(page, key % page_tokens, columns.first + column), sum.get());
        sum.set(select(code_.all_nonnegative({position - seen.begin, seen.end - 1 - position}), added,
                       sum.get()));
      });
    });
  }

  /// Combines the tile's row `i` with what the split's earlier segments gave for that `row` of the run.
  void fold_into_result(const Dim& row, const Dim& i, const Segment& segment) {
    const Index index{split_, run_.tokens.first + row / heads_, group_ * heads_ + row % heads_, 0};
    const Val result =
        code_.address(elements_.result_pointer(), offset_of(index, elements_.group().result_strides()));
    const Val added = code_.address(partials_, i * partial_.elements());
    const auto store = [&](Val largest, FunctionRef<Val(const Dim&)> element) {
      const auto store_element = [&](const Dim& column) { code_.store(result, column, element(column)); };
      code_.vector_loop(page_.padded_width(), lanes_, store_element);
      store_element(partial_.total());
      code_.store(result, partial_.largest(), largest);
    };
    const Val own = code_.load(added, partial_.largest());
    code_.branch(
        code_.value(segment.number - op_.splits) < code_.value(seen_by(row).begin / segment_tokens),
        [&] { store(own, [&](const Dim& column) { return code_.load(added, column); }); },
        [&] {
          const Val earlier = code_.load(result, partial_.largest());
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
  TileStep step_;
  int lanes_;
  const graph::Node& node_;
  const AttendPages& op_;
  ops::PageLayout page_;
  ops::PartialLayout partial_;
  std::int64_t groups_;
  /// The query heads of one group.
  std::int64_t heads_;
  /// The height of a tile of two vectors. A wider tile would convert more of the cache for each
  /// multiplication.
  int tallest_;
  std::int64_t block_tokens_;

  // Scratch memory: the rows of a run, and one tile's scores, partial results and scales in one segment.
  Val queries_;
  Val scores_;
  Val partials_;
  Val key_scales_;
  Val value_scales_;

  // The task, and its current run.
  Dim group_;
  Dim split_;
  Run run_;
};

}  // namespace

std::optional<loops::Kernel> schedule_paged(const loops::Group& group, const Target& target) {
  const graph::Node* node = group.result()->producer();
  const auto* op = node != nullptr ? node->as<ops::PagedOperator>() : nullptr;
  if (op == nullptr) return std::nullopt;
  const bool is_tiled =
      node->as<AttendPages>() != nullptr && node->operand(AttendPages::cache)->producer() == nullptr;
  loops::Kernel kernel = is_tiled ? PagedAttentionSchedule(group, target).build()
                                  : loops::schedule_generically(group, target.lanes(DType::f32));
  kernel.work = op->work(node->operand_types());
  return kernel;
}

}  // namespace ingot::cpu
