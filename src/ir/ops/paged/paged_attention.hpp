// The operators of attention over a paged key-value cache (PagedAttention), with the keys split as in
// Flash-Decoding. One step of a layer is
//
//   written = write_cache(cache, positions, sequences, page_table, key, value)
//   partials = attend_pages(query, positions, sequences, page_table, written)
//   result = merge_splits(partials, positions)
//
// Token `t` is at `positions[t]` in the sequence whose pages are `page_table[sequences[t]]`. Only the
// entries for the keys that a token sees are read, and need be valid. pages.hpp has the layouts.
#pragma once

#include "ir/ops/irregular/irregular.hpp"
#include "ir/ops/paged/causal_attention.hpp"
#include "ir/ops/paged/pages.hpp"

namespace ingot::ops {

/// An operator that finds its tokens' pages through a page table. What computes its queries, keys or
/// values, such as a rotary embedding, may be fused into it.
class PagedOperator : public Irregular {
 public:
  static constexpr std::size_t positions = 1;
  static constexpr std::size_t sequences = 2;
  static constexpr std::size_t page_table = 3;

 protected:
  /// Checks the cache, and the three operands that locate the tokens in it. `rows` is the shape of the
  /// queries or the keys, and `width` that of a value.
  static void check_pages(Inference& operands, std::size_t cache, const Shape& rows, std::int64_t width);
};

/// Returns the cache with each token's key, [tokens, groups, depth], and value, [tokens, groups, width], in
/// its slot. In place, it writes nothing else. An f16 cache saturates. An i8 cache scales each key and each
/// value of a group by its largest magnitude.
struct WriteCache final : Define<WriteCache, PagedOperator> {
  static constexpr auto mnemonic = "write_cache";
  static constexpr std::size_t cache = 0;
  static constexpr std::size_t key = 4;
  static constexpr std::size_t value = 5;

  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
  bool can_work_in_place() const override { return true; }
  bool fuses_operand(std::size_t operand) const override { return operand == key || operand == value; }
  Dim work(const Types& operands, const TensorType& result) const override;
  Dim max_threads_per_task(const Types& operands) const override { return operands[key].shape[2]; }
};

/// Computes the attention of each query, [tokens, heads, depth], to the keys of each split that it sees. The
/// result is [splits, tokens, heads, PartialLayout::elements()]. A row's padding is unspecified, and so is
/// the whole row for a split in which the query sees no key.
struct AttendPages final : Define<AttendPages, PagedOperator> {
  static constexpr auto mnemonic = "attend_pages";
  static constexpr std::size_t query = 0;
  static constexpr std::size_t cache = 4;
  CausalSettings settings;
  std::int64_t width;
  Dim splits;

  explicit AttendPages(CausalSettings settings = {}, std::int64_t width = 0, Dim splits = 1)
      : settings(settings), width(width), splits(std::move(splits)) {}
  std::vector<Attribute> attributes() override {
    return joined(settings.attributes(), {{"width", &width}, {"splits", &splits}});
  }
  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
  bool fuses_operand(std::size_t operand) const override { return operand == query; }
  Dim work(const Types& operands, const TensorType& result) const override;
  Dim max_threads_per_task(const Types& /*operands*/) const override { return segment_tokens / 2; }
};

/// Combines the results of `attend_pages` into [tokens, heads, width], in the order of the splits. It reads
/// only the splits in which a token sees a key.
struct MergeSplits final : Define<MergeSplits, Irregular> {
  static constexpr auto mnemonic = "merge_splits";
  std::int64_t window;
  std::int64_t width;

  explicit MergeSplits(std::int64_t window = 0, std::int64_t width = 0) : window(window), width(width) {}
  std::vector<Attribute> attributes() override {
    return {{"window", &window, window == 0}, {"width", &width}};
  }
  Types infer(Inference& operands) const override;
  void program(Workspace& space) const override;
  Dim max_threads_per_task(const Types& /*operands*/) const override { return width; }
};

/// The operands that say where a step's tokens are in a cache.
struct TokenPlaces {
  Term positions;
  Term sequences;
  Term page_table;
};

Term write_cache(Term cache, const TokenPlaces& places, Term key, Term value);
/// Builds `attend_pages` and `merge_splits`. The cache must hold the tokens' own keys already.
Term paged_attention(Term query, const TokenPlaces& places, Term cache, const CausalSettings& settings,
                     std::int64_t width);

// The steps that the loop programs and the CPU's schedule share.

/// Loops over a row in vectors. A short row is unrolled, so that each vector of a fused `concat` has one
/// source.
void for_each_vector(kernel::Builder& code, std::int64_t extent, int width, kernel::Builder::LoopBody body);
/// Returns the larger score. It ignores a NaN in `next`, which reaches the result through its weight.
inline Val larger_score(Val largest, Val next) { return kernel::select(largest < next, next, largest); }
/// Returns `exp(score - largest)`, or 0 if both are minus infinity.
Val softmax_weight(Val score, Val largest);

}  // namespace ingot::ops
