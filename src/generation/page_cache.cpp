#include "generation/page_cache.hpp"

#include <algorithm>

namespace ingot::generation {

bool PageCache::open(PageTable& table, std::span<const Token> tokens, std::int64_t most_reused) {
  PageTable found;
  Match partial;
  for (PageId parent = root; parent == root || is_full(parent); parent = found.pages.back()) {
    const Match match = best_child(parent, tokens.first(most_reused).subspan(found.length));
    if (match.tokens == 0) break;
    // This sequence will append to a page that is not full, so it can take such a page only if it is idle.
    const Page& page = pages_[match.page];
    if (match.tokens < std::ssize(page.tokens) || (!is_full(match.page) && page.holders > 0)) {
      partial = match;
      break;
    }
    found.pages.push_back(match.page);
    found.length += match.tokens;
  }

  const auto is_held = [&](PageId page) { return pages_[page].holders > 0; };
  if (pages_for(std::ssize(tokens)) - std::ranges::count_if(found.pages, is_held) > available()) return false;
  table = std::move(found);
  for (const PageId page : table.pages) hold(page);
  if (partial.tokens > 0) {
    // Allocating may evict the source itself, whose memory is then the copy.
    const PageId copy = table.pages.emplace_back(allocate());
    if (copy != partial.page) decoder_.copy_page(partial.page, copy);
    commit(table, tokens.first(table.length + partial.tokens));
  }
  return grow(table, std::ssize(tokens));
}

bool PageCache::grow(PageTable& table, std::int64_t length) {
  if (pages_for(length) - std::ssize(table.pages) > available()) return false;
  while (std::ssize(table.pages) < pages_for(length)) table.pages.push_back(allocate());
  return true;
}

void PageCache::commit(PageTable& table, std::span<const Token> tokens) {
  for (; table.length < std::ssize(tokens); ++table.length) {
    const std::int64_t index = table.length / limits_.page_tokens;
    PageId& id = table.pages[index];
    Page& page = pages_[id];
    if (page.tokens.empty()) {
      page.parent = index == 0 ? root : table.pages[index - 1];
      children_of(page.parent).push_back(id);
    }
    page.tokens.push_back(tokens[table.length]);
    if (is_full(id)) id = merge_with_twin(id);
  }
}

void PageCache::release(PageTable& table) {
  for (; !table.pages.empty(); table.pages.pop_back()) drop(table.pages.back());
  table.length = 0;
}

PageCache::Match PageCache::best_child(PageId parent, std::span<const Token> tokens) {
  Match best;
  for (const PageId child : children_of(parent)) {
    const std::int64_t common = std::ranges::mismatch(tokens, pages_[child].tokens).in1 - tokens.begin();
    if (common > best.tokens) best = {child, common};
  }
  return best;
}

/// Returns the page to hold in place of one that has just been filled. Two sequences may have computed the
/// same page side by side, and a search would then find the continuations of only one.
PageId PageCache::merge_with_twin(PageId page) {
  const std::vector<PageId>& siblings = children_of(pages_[page].parent);
  const auto found = std::ranges::find_if(
      siblings, [&](PageId other) { return other != page && pages_[other].tokens == pages_[page].tokens; });
  if (found == siblings.end()) return page;
  const PageId twin = *found;
  hold(twin);
  drop(page);
  evict(page);
  return twin;
}

PageId PageCache::allocate() {
  if (free_.empty()) {
    if (std::ssize(idle_) > limits_.retained_pages || std::ssize(pages_) == limits_.pages) {
      evict(idle_.front());
    } else {
      pages_.emplace_back();
      free_.push(static_cast<PageId>(pages_.size() - 1));
    }
  }
  const PageId page = free_.top();
  free_.pop();
  pages_[page].holders = 1;
  ++held_;
  return page;
}

/// Adds a holder to a page of the tree.
void PageCache::hold(PageId page) {
  if (pages_[page].holders++ > 0) return;
  idle_.erase(pages_[page].idle_position);
  ++held_;
}

void PageCache::drop(PageId page) {
  if (--pages_[page].holders > 0) return;
  --held_;
  if (pages_[page].tokens.empty()) {
    free_.push(page);
  } else {
    pages_[page].idle_position = idle_.insert(idle_.end(), page);
  }
}

/// Frees an idle page that has no children.
void PageCache::evict(PageId page) {
  idle_.erase(pages_[page].idle_position);
  std::erase(children_of(pages_[page].parent), page);
  pages_[page].tokens.clear();
  free_.push(page);
}

}  // namespace ingot::generation
