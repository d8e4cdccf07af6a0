// Finds the tokens of an `attend_pages` that can share reads of the cache, and the pages that they read.
//
// A *run* is a range of tokens with consecutive positions in one sequence. For example, the sequences
// [0, 0, 0, 1] and the positions [7, 8, 9, 10] are two runs. A run's *rows* are the query heads of one group,
// for each of its tokens in turn.
#pragma once

#include "backend/cpu/schedules/register_tile.hpp"
#include "backend/loops/elements.hpp"
#include "ir/ops/paged/paged_attention.hpp"

namespace ingot::cpu {

/// The `attend_pages` that ends a group, with its sizes and access to its operands.
struct PagedOperands {
  explicit PagedOperands(loops::Elements& elements);

  const Dim& extent(std::size_t operand, std::size_t axis) const {
    return node.operand(operand)->shape()[axis];
  }
  Val at(std::size_t operand, const Index& index) const { return elements.at(node.operand(operand), index); }
  /// Loads an index, and emits the check that it is in [0, limit).
  Dim checked(std::size_t operand, const Index& index, const Dim& limit) const {
    return elements.position({&node, operand, false}, at(operand, index), limit);
  }

  loops::Elements& elements;
  const graph::Node& node;
  const ops::AttendPages& op;
  ops::PageLayout page;
  ops::PartialLayout partial;
  std::int64_t groups;
  std::int64_t heads_per_group;
};

/// One group's keys and values in one segment.
struct CacheSegment {
  Dim group;
  Dim number;
};

class TokenRun {
 public:
  /// Emits the bounds checks of the run's sequence and positions.
  TokenRun(const PagedOperands& operands, const LoopRange& tokens);

  const PagedOperands& operands() const { return operands_; }
  const LoopRange& tokens() const { return tokens_; }
  Dim rows() const { return tokens_.count * operands_.heads_per_group; }
  /// The keys that any of the rows sees.
  const ops::KeyRange& keys() const { return keys_; }

  ops::KeyRange seen_by(const Dim& row) const;
  /// Returns the keys of a segment that a row sees, as offsets in that segment.
  ops::KeyRange seen_by(const Dim& row, const CacheSegment& segment) const;
  /// Returns the address of a segment's page, or of the nearest page that holds some of `keys()`. So a
  /// prefetch never reads an entry of the page table that the run does not need.
  Val page_of(const CacheSegment& segment, const Dim& page) const;

 private:
  Dim position_of(const Dim& token) const;

  const PagedOperands& operands_;
  kernel::Builder& code_;
  LoopRange tokens_;
  Dim sequence_;
  Dim first_position_;
  ops::KeyRange keys_;
};

/// Emits a loop over the runs of a block of tokens, which is at most `longest` long.
void for_each_run(const PagedOperands& operands, const LoopRange& block, std::int64_t longest,
                  FunctionRef<void(const TokenRun&)> body);

}  // namespace ingot::cpu
