// Allocates the pages of the key-value cache, and shares them among sequences with a common prefix. This is
// RadixAttention's prefix tree with one page in each node. With 4 tokens to a page:
//
//   root - [a b c d] - [e f g h] - [i j]      "abcdefghij" and "abcdefx" share their first page. The second
//                    \ [e f x]                sequence copied the page in which it diverged (copy-on-write).
//
// A page that no sequence holds is *idle*. It stays in the tree until it is evicted, least recently used
// first.
#pragma once

#include <list>
#include <queue>

#include "generation/decoder.hpp"

namespace ingot::generation {

/// The pages that one sequence holds.
struct PageTable {
  std::vector<PageId> pages;
  /// The number of tokens whose keys and values are computed. Any pages past those are reserved.
  std::int64_t length = 0;
};

class PageCache {
 public:
  PageCache(Decoder& decoder, const Limits& limits) : decoder_(decoder), limits_(limits) {}

  /// Gives an empty table room for `tokens`, and as many of the first `most_reused` as are cached. Returns
  /// false, and changes nothing, if there are too few pages.
  bool open(PageTable& table, std::span<const Token> tokens, std::int64_t most_reused);
  /// Gives a table room for `length` tokens. Returns false, and changes nothing, if there are too few pages.
  bool grow(PageTable& table, std::int64_t length);
  /// Records that `tokens`, the sequence from its start, are computed. Others can then reuse them.
  void commit(PageTable& table, std::span<const Token> tokens);
  void release(PageTable& table);

  std::int64_t pages_for(std::int64_t tokens) const {
    return (tokens + limits_.page_tokens - 1) / limits_.page_tokens;
  }

 private:
  static constexpr PageId root = -1;

  /// A page is in the tree if it has any tokens. Only a full page has children, or more than one holder.
  struct Page {
    std::vector<Token> tokens;
    PageId parent = root;
    std::vector<PageId> children;
    std::int64_t holders = 0;
    std::list<PageId>::iterator idle_position;
  };

  /// A page, and the number of its first tokens that equal some others.
  struct Match {
    PageId page = root;
    std::int64_t tokens = 0;
  };

  std::vector<PageId>& children_of(PageId page) {
    return page == root ? first_pages_ : pages_[page].children;
  }
  bool is_full(PageId page) const { return std::ssize(pages_[page].tokens) == limits_.page_tokens; }
  std::int64_t available() const { return limits_.pages - held_; }

  Match best_child(PageId parent, std::span<const Token> tokens);
  PageId merge_with_twin(PageId page);
  PageId allocate();
  void hold(PageId page);
  void drop(PageId page);
  void evict(PageId page);

  Decoder& decoder_;
  Limits limits_;
  /// The pages that have ever been used. The memory of the others is untouched.
  std::vector<Page> pages_;
  std::vector<PageId> first_pages_;
  /// The least recently used come first. A sequence drops its pages from last to first, so a page always
  /// comes after its children.
  std::list<PageId> idle_;
  std::priority_queue<PageId, std::vector<PageId>, std::greater<>> free_;
  std::int64_t held_ = 0;
};

}  // namespace ingot::generation
