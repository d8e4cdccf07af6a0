// The geometry of a paged key-value cache: the layout of a page, and the division of a sequence's keys into
// the segments and splits of Flash-Decoding.
#pragma once

#include "support/shape.hpp"

namespace ingot::ops {

inline constexpr std::int64_t page_tokens = 64;

/// The layout of one group's part of a page. A cache is a tensor of [pages, groups, elements()], and a
/// token's *slot* is its position modulo `page_tokens`. Offsets count elements.
///
///     keys          [page_tokens / panel, depth, panel], so that a vector holds one element of several keys
///     values        [page_tokens, padded_width()]
///     key scales    [page_tokens] of f32, as little-endian bytes; only an i8 cache has scales
///     value scales  the same
struct PageLayout {
  static constexpr std::int64_t panel = 16;
  static constexpr std::int64_t scale_bytes = 4;

  DType dtype;
  std::int64_t depth;
  std::int64_t width;

  bool has_scales() const { return dtype == DType::i8; }
  std::int64_t padded_width() const { return round_up(width, panel).value(); }

  Dim key(const Dim& slot, const Dim& step) const {
    return (slot / panel * depth + step) * panel + slot % panel;
  }
  Dim value(const Dim& slot, const Dim& column) const {
    return page_tokens * depth + slot * padded_width() + column;
  }
  Dim key_scale(const Dim& slot) const { return value(page_tokens, 0) + slot * scale_bytes; }
  Dim value_scale(const Dim& slot) const { return key_scale(page_tokens + slot); }
  Dim elements() const { return has_scales() ? value_scale(page_tokens) : value(page_tokens, 0); }
};

/// The layout of the attention of one query to some of its keys, in f32 elements: the weighted sum of the
/// values, the largest score, and the total weight. Each weight is `exp(score - largest)`.
struct PartialLayout {
  std::int64_t width;

  std::int64_t largest() const { return round_up(width, PageLayout::panel).value(); }
  std::int64_t total() const { return largest() + 1; }
  std::int64_t elements() const { return largest() + PageLayout::panel; }
};

inline constexpr std::int64_t segment_pages = 4;
/// Segment `s` holds the keys from position `s * segment_tokens` on, and belongs to split `s % splits`. So
/// the terms of a query's sums are grouped by position alone, whatever else is computed with it.
inline constexpr std::int64_t segment_tokens = segment_pages * page_tokens;

/// The keys at the positions from `begin` to `end - 1`.
struct KeyRange {
  Dim begin;
  Dim end;

  /// Returns the keys that the query at `position` sees. A `window` of 0 has no limit.
  static KeyRange seen_from(const Dim& position, std::int64_t window) {
    return {window == 0 ? 0 : max(position + 1 - window, 0), position + 1};
  }

  Dim count() const { return end - begin; }
  /// Returns the part of the range that is in a segment, as offsets from the start of that segment.
  KeyRange within(const Dim& segment) const {
    const auto offset = [&](const Dim& key) {
      return clamp(key - segment * segment_tokens, 0, segment_tokens);
    };
    return {begin == 0 ? 0 : offset(begin), offset(end)};
  }
  /// Returns a split's first segment that does not end before the range begins.
  Dim first_segment(const Dim& split, const Dim& splits) const {
    const Dim first = begin / segment_tokens;
    return first == 0 ? split : first + (split + splits - first % splits) % splits;
  }
  Dim last_segment() const { return (end - 1) / segment_tokens; }
  /// Counts a split's segments that hold keys of the range.
  Dim count_segments(const Dim& split, const Dim& splits) const {
    return ceil_divide(max(last_segment() + 1 - first_segment(split, splits), 0), splits);
  }
};

}  // namespace ingot::ops
