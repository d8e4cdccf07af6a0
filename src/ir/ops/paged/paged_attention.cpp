#include "ir/ops/paged/paged_attention.hpp"

#include <bit>
#include <limits>

#include "ir/kernel/floats.hpp"
#include "ir/kernel/math.hpp"

namespace ingot::ops {
namespace {

constexpr double infinite = std::numeric_limits<double>::infinity();

/// Returns an operand's extent, for a bounds check. The type rules ensure that it is not 0 if there are
/// tokens.
Dim checked_extent(const Workspace& space, std::size_t operand, std::size_t axis) {
  return max(space.operand(operand).shape[axis], 1);
}

/// A token's place in its sequence, and that sequence's row of the page table.
struct Token {
  Token(Workspace& space, const Dim& token)
      : position(space.position(PagedOperator::positions, {token},
                                checked_extent(space, PagedOperator::page_table, 1) * page_tokens, false)),
        sequence(space.position(PagedOperator::sequences, {token},
                                checked_extent(space, PagedOperator::page_table, 0), false)) {}

  /// Returns the page of the operand `cache` that holds the position `key` of this token's sequence.
  Dim page_of(Workspace& space, std::size_t cache, const Dim& key) const {
    return space.position(PagedOperator::page_table, {sequence, key / page_tokens},
                          checked_extent(space, cache, 0), false);
  }

  Dim position;
  Dim sequence;
};

using RowElement = FunctionRef<Val(const Dim&)>;

/// Returns the largest magnitude in a row, or NaN if the row holds one.
Val largest_magnitude(Workspace& space, std::int64_t extent, RowElement element) {
  kernel::Builder& code = space.code();
  const kernel::Variable largest = code.variable(0, {DType::f32, space.width()});
  for_each_vector(code, extent, space.width(), [&](const Dim& i) {
    largest.set(max(largest.get(), code.in_active_lanes(abs(element(i)), 0)));
  });
  return fold_lanes(largest.get(), [](Val a, Val b) { return max(a, b); });
}

/// Rounds a key or a value to the cache's dtype, and stores it at the given offsets of the part `page`.
void store_row(Workspace& space, const Index& page, std::int64_t extent, RowElement element,
               FunctionRef<Dim(const Dim&)> offset, const Dim& scale_offset) {
  constexpr double largest_f16 = 65504;
  constexpr double largest_i8 = 127;
  const auto store_all = [&](FunctionRef<Val(Val)> rounded) {
    for_each_vector(space.code(), extent, space.width(),
                    [&](const Dim& i) { space.store(joined(page, {offset(i)}), rounded(element(i))); });
  };
  if (space.result().dtype == DType::f32) return store_all([](Val x) { return x; });
  if (space.result().dtype == DType::f16)
    return store_all([](Val x) { return kernel::clamp(x, -largest_f16, largest_f16); });

  const Val scale = largest_magnitude(space, extent, element) / largest_i8;
  // A row that is not finite is stored as zeros, which its scale turns into NaNs.
  const Val is_usable = (scale > 0) & (scale < infinite);
  store_all([&](Val x) {
    return convert(
        kernel::select(is_usable, kernel::clamp(kernel::round(x / scale), -largest_i8, largest_i8), 0),
        DType::i8);
  });
  for (const std::int64_t byte : count_from(0, PageLayout::scale_bytes))
    space.store(joined(page, {scale_offset + byte}),
                convert(bitcast(scale, DType::u32) >> (8 * byte), DType::i8));
}

/// Reads one key and its value from the cache of an `attend_pages`.
class CachedToken {
 public:
  CachedToken(Workspace& space, const PageLayout& layout, const Token& query, const Dim& group,
              const Dim& position)
      : space_(space),
        layout_(layout),
        page_{query.page_of(space, AttendPages::cache, position), group},
        slot_(position % page_tokens) {}

  Val key(const Dim& step) const { return convert(at(layout_.key(slot_, step)), DType::f32); }
  Val value(const Dim& column) const { return convert(at(layout_.value(slot_, column)), DType::f32); }
  Val times_key_scale(Val x) const { return times_scale(x, layout_.key_scale(slot_)); }
  Val times_value_scale(Val x) const { return times_scale(x, layout_.value_scale(slot_)); }

 private:
  Val at(const Dim& offset) const { return space_.at(AttendPages::cache, joined(page_, {offset})); }

  Val times_scale(Val x, const Dim& offset) const {
    if (!layout_.has_scales()) return x;
    Val bits = 0;
    for (const std::int64_t byte : count_from(0, PageLayout::scale_bytes))
      bits = bits | (convert(bitcast(at(offset + byte), DType::u8), DType::u32) << (8 * byte));
    return x * bitcast(bits, DType::f32);
  }

  Workspace& space_;
  const PageLayout& layout_;
  Index page_;
  Dim slot_;
};

void expect_token_vector(Inference& operands, std::size_t operand, const Dim& tokens) {
  operands.expect(operands[operand].dtype == DType::i32 && operands[operand].rank() == 1,
                  "the positions and the sequences must be vectors of i32");
  operands.require_equal(operands[operand].shape[0], tokens, "the operands differ in tokens");
}

void expect_token_rows(const Inference& operands, std::size_t operand) {
  const TensorType& rows = operands[operand];
  operands.expect(rows.dtype == DType::f32 && rows.rank() == 3 && to_integers(part(rows.shape, 1, 3)) &&
                      rows.shape[1] != 0 && rows.shape[2] != 0,
                  "a query, key or value must be f32[tokens, heads, depth], with constant heads and depth");
}

/// Chooses the number of splits: enough for many threads to share one token, but no more than a window spans
/// segments, or than the longest sequence has. Only that last limit depends on the step, and under it segment
/// `s` is still split `s`.
Dim count_splits(std::int64_t groups, std::int64_t window, const Dim& most_pages) {
  constexpr std::int64_t wanted_tasks = 32;
  constexpr std::int64_t most_splits = 16;
  const auto enough =
      static_cast<std::uint64_t>(std::clamp<std::int64_t>(wanted_tasks / groups, 1, most_splits));
  auto splits = static_cast<std::int64_t>(std::bit_floor(enough));
  if (window != 0) splits = std::min(splits, ((window - 2) / segment_tokens) + 2);
  return clamp(ceil_divide(most_pages, segment_pages), 1, splits);
}

}  // namespace

void for_each_vector(kernel::Builder& code, std::int64_t extent, int width, kernel::Builder::LoopBody body) {
  constexpr std::int64_t most_unrolled = 16;
  if (width == 1 || extent > most_unrolled * width) return code.vector_loop(extent, width, body);
  for (std::int64_t first = 0; first < extent; first += width)
    code.lanes(width, min(extent - first, width), [&](const Dim& lane) { body(first + lane); });
}

Val softmax_weight(Val score, Val largest) {
  return kernel::exp(score - kernel::select(largest == -infinite, 0, largest));
}

void PagedOperator::check_pages(Inference& operands, std::size_t cache, const Shape& rows,
                                std::int64_t width) {
  const Dim& tokens = rows[0];
  const TensorType& pages = operands[cache];
  const TensorType& table = operands[page_table];
  operands.expect(pages.dtype == DType::f32 || pages.dtype == DType::f16 || pages.dtype == DType::i8,
                  "the cache must be f32, f16 or i8");
  const PageLayout layout{pages.dtype, rows[2].value(), width};
  operands.expect(pages.rank() == 3 && pages.shape[2] == layout.elements(),
                  "the cache's pages do not fit the keys and the values");
  expect_token_vector(operands, positions, tokens);
  expect_token_vector(operands, sequences, tokens);
  operands.expect(table.dtype == DType::i32 && table.rank() == 2, "the page table must be a matrix of i32");
  for (const Dim& extent : {pages.shape[0], table.shape[0], table.shape[1]})
    operands.require_at_most(min(tokens, 1), extent, "there are tokens, but no pages");
}

Dim WriteCache::work(const Types& operands, const TensorType& /*result*/) const {
  // A key's elements are stored one at a time.
  constexpr std::int64_t steps_per_element = 16;
  return operands[key].elements() * steps_per_element + operands[value].elements();
}

Types WriteCache::infer(Inference& operands) const {
  operands.expect_operands(6);
  expect_token_rows(operands, key);
  expect_token_rows(operands, value);
  const Shape rows = part(operands[key].shape, 0, 2);
  check_pages(operands, cache, operands[key].shape, operands[value].shape[2].value());
  operands.require_same_shape(rows, part(operands[value].shape, 0, 2),
                              "the key and the value differ in tokens or groups");
  operands.require_equal(rows[1], operands[cache].shape[1], "the key and the cache differ in groups");
  return {operands[cache]};
}

void WriteCache::program(Workspace& space) const {
  kernel::Builder& code = space.code();
  const Shape& shape = space.result().shape;
  const PageLayout page{space.result().dtype, space.operand(key).shape[2].value(),
                        space.operand(value).shape[2].value()};
  code.parallel({shape[1]}, [&](const Index& task) {
    const Dim& group = task[0];
    code.when(~space.is_in_place(), [&] {
      code.loop(shape[0], [&](const Dim& number) {
        space.across({shape[2]}, [&](const Index& offset) {
          space.store({number, group, offset[0]}, space.at(cache, {number, group, offset[0]}));
        });
      });
    });
    space.for_each(space.operand(key).shape[0], [&](const Dim& row) {
      const Token token(space, row);
      const Index part{token.page_of(space, cache, token.position), group};
      const Dim slot = token.position % page_tokens;
      store_row(
          space, part, page.depth, [&](const Dim& step) { return space.at(key, {row, group, step}); },
          [&](const Dim& step) { return page.key(slot, step); }, page.key_scale(slot));
      store_row(
          space, part, page.width, [&](const Dim& column) { return space.at(value, {row, group, column}); },
          [&](const Dim& column) { return page.value(slot, column); }, page.value_scale(slot));
    });
  });
}

Dim AttendPages::work(const Types& operands, const TensorType& /*result*/) const {
  const Shape& shape = operands[query].shape;
  const Dim longest = operands[page_table].shape[1] * page_tokens;
  return shape[0] * shape[1] * (shape[2] + width) *
         (settings.window == 0 ? longest : min(longest, settings.window));
}

Types AttendPages::infer(Inference& operands) const {
  operands.expect_operands(5);
  expect_token_rows(operands, query);
  operands.expect(width > 0 && surely_at_most(1, splits), "the width and the splits must be positive");
  const Shape& shape = operands[query].shape;
  check_pages(operands, cache, shape, width);
  settings.check(operands, operands[cache].shape[1], shape[2]);
  return {{DType::f32, {splits, shape[0], shape[1], PartialLayout{width}.elements()}}};
}

// A task is one query and one split. Its softmax is FlashAttention's online one: when a segment raises the
// largest score, the sums so far are scaled down to match.
void AttendPages::program(Workspace& space) const {
  kernel::Builder& code = space.code();
  const Shape& shape = space.operand(query).shape;
  const PageLayout page{space.operand(cache).dtype, shape[2].value(), width};
  const PartialLayout partial{width};
  const Val scores = space.scratch(DType::f32, segment_tokens);
  const Val weights = space.scratch(DType::f32, segment_tokens);
  const auto zero = [&] { return code.across_lanes(code.real(DType::f32, 0)); };

  code.parallel(part(space.result().shape, 0, 3), [&](const Index& task) {
    const Token token(space, task[1]);
    const Dim group = task[2] / (shape[1] / space.operand(cache).shape[1]);
    const KeyRange seen = KeyRange::seen_from(token.position, settings.window);
    const kernel::Variable largest = code.variable(-infinite, {DType::f32});
    const kernel::Variable total = code.variable(0, {DType::f32});
    space.across({partial.elements()}, [&](const Index& i) { space.store(joined(task, i), 0); });

    code.loop(seen.count_segments(task[0], splits), [&](const Dim& number) {
      const Dim segment = seen.first_segment(task[0], splits) + number * splits;
      const KeyRange keys = seen.within(segment);
      const Dim first = code.symbol_for(code.value(segment * segment_tokens + keys.begin), 0, dim_range.high);
      const Dim count = code.symbol_for(code.value(keys.count()), 0, segment_tokens);
      const auto cached = [&](const Dim& i) { return CachedToken(space, page, token, group, first + i); };

      space.across({count}, [&](const Index& i) {
        const CachedToken other = cached(i[0]);
        const kernel::Variable sum = code.variable(zero());
        code.loop(page.depth, [&](const Dim& step) {
          sum.set(multiply_add(space.at(query, {task[1], task[2], step}), other.key(step), sum.get()));
        });
        code.store(scores, i[0], settings.score(other.times_key_scale(sum.get())));
      });
      const Val before = largest.get();
      code.loop(count, [&](const Dim& i) { largest.set(larger_score(largest.get(), code.load(scores, i))); });
      space.across({count}, [&](const Index& i) {
        code.store(weights, i[0], softmax_weight(code.load(scores, i[0]), largest.get()));
      });

      const Val correction = softmax_weight(before, largest.get());
      const kernel::Variable added = code.variable(0, {DType::f32});
      code.loop(count, [&](const Dim& i) { added.set(added.get() + code.load(weights, i)); });
      total.set(multiply_add(total.get(), correction, added.get()));
      space.across({width}, [&](const Index& column) {
        const kernel::Variable sum = code.variable(zero());
        code.loop(count, [&](const Dim& i) {
          const CachedToken other = cached(i);
          sum.set(multiply_add(other.times_value_scale(code.load(weights, i)), other.value(column[0]),
                               sum.get()));
        });
        space.store(joined(task, column),
                    multiply_add(space.load(joined(task, column)), correction, sum.get()));
      });
    });
    space.for_each(1, [&](const Dim&) {
      space.store(joined(task, {partial.largest()}), largest.get());
      space.store(joined(task, {partial.total()}), total.get());
    });
  });
}

Types MergeSplits::infer(Inference& operands) const {
  operands.expect_operands(2);
  const Shape& shape = operands[0].shape;
  operands.expect(width > 0 && window >= 0,
                  "the width must be positive, and the window must not be negative");
  operands.expect(
      operands[0].dtype == DType::f32 && shape.size() == 4 && shape[3] == PartialLayout{width}.elements(),
      "the first operand must be a result of attend_pages");
  operands.require_at_most(1, shape[0], "there are no splits");
  expect_token_vector(operands, PagedOperator::positions, shape[1]);
  return {{DType::f32, {shape[1], shape[2], width}}};
}

void MergeSplits::program(Workspace& space) const {
  constexpr int vectors = 8;
  kernel::Builder& code = space.code();
  const Dim& splits = space.operand(0).shape[0];
  const PartialLayout partial{width};
  code.parallel(part(space.result().shape, 0, 2), [&](const Index& task) {
    const Val position = max(convert(space.at(PagedOperator::positions, {task[0]}), DType::i64), 0);
    const KeyRange seen =
        KeyRange::seen_from(code.symbol_for(position, 0, std::numeric_limits<std::int32_t>::max()), window);
    const auto for_each_split = [&](kernel::Builder::LoopBody body) {
      code.loop(splits, [&](const Dim& split) {
        code.when(code.all_nonnegative({seen.last_segment() - seen.first_segment(split, splits)}),
                  [&] { body(split); });
      });
    };
    const auto at = [&](const Dim& split, const Dim& i) { return space.at(0, {split, task[0], task[1], i}); };

    const kernel::Variable largest = code.variable(-infinite, {DType::f32});
    for_each_split(
        [&](const Dim& split) { largest.set(larger_score(largest.get(), at(split, partial.largest()))); });
    const auto merge = [&](const Index& column) {
      const kernel::Variable sum = code.variable(code.across_lanes(code.real(DType::f32, 0)));
      const kernel::Variable total = code.variable(0, {DType::f32});
      for_each_split([&](const Dim& split) {
        const Val weight = softmax_weight(at(split, partial.largest()), largest.get());
        sum.set(multiply_add(weight, at(split, column[0]), sum.get()));
        total.set(multiply_add(weight, at(split, partial.total()), total.get()));
      });
      space.store(joined(task, column), sum.get() * (1 / total.get()));
    };
    space.across({width}, merge, vectors);
  });
}

Term write_cache(Term cache, const TokenPlaces& places, Term key, Term value) {
  return cache.builder().add(WriteCache(),
                             {cache, places.positions, places.sequences, places.page_table, key, value});
}

Term paged_attention(Term query, const TokenPlaces& places, Term cache, const CausalSettings& settings,
                     std::int64_t width) {
  graph::Builder& builder = query.builder();
  const Dim splits = count_splits(cache.dim(1).value(), settings.window, places.page_table.dim(1));
  const Term partials = builder.add(AttendPages(settings, width, splits),
                                    {query, places.positions, places.sequences, places.page_table, cache});
  return builder.add(MergeSplits(settings.window, width), {partials, places.positions});
}

}  // namespace ingot::ops
