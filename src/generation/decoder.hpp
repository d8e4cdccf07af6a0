// What the engine needs of a model: to run one step over a paged key-value cache.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::generation {

using Token = std::int32_t;
/// A page holds the keys and values of a fixed number of consecutive tokens, for all layers.
using PageId = std::int32_t;

/// The inputs of one run. A sequence's tokens are adjacent, and have consecutive positions.
struct Step {
  std::vector<Token> tokens;
  std::vector<std::int32_t> positions;
  /// Each token's row of the page table.
  std::vector<std::int32_t> sequences;
  /// The indices of the tokens after which logits are wanted, in ascending order.
  std::vector<std::int32_t> wanted;
  /// Each row lists a sequence's pages in order, and is padded with a valid page.
  std::vector<PageId> page_table;
  std::int64_t table_width = 0;
};

/// A token's logits must depend only on its own sequence, to the bit. Batching, prefix reuse and speculation
/// then leave every output unchanged.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Writes the step's keys and values into their pages, and one row of `logits` for each wanted token.
  virtual void run(const Step& step, std::span<float> logits) = 0;
  virtual void copy_page(PageId from, PageId to) = 0;
  /// Estimates the time that one more row adds to a short step, as a share of a step with a single row.
  virtual double row_cost() const = 0;
};

/// The sizes of a decoder, and the bounds within which the engine uses it.
struct Limits {
  std::int64_t vocabulary;
  /// The most tokens of a sequence. The pages must have room for that many.
  std::int64_t context;
  std::int64_t page_tokens;
  std::int64_t pages;
  /// While more pages than this are idle, the cache evicts one instead of touching new memory.
  std::int64_t retained_pages;
  /// The budgets of a step, in tokens and in rows of logits. Requests that decode may exceed them, but
  /// prompts and drafts may not. Each is at least 2, so that a prompt advances beside one such request.
  std::int64_t step_tokens;
  std::int64_t step_logits;
};

}  // namespace ingot::generation
