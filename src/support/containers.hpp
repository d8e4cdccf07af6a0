// Small helpers on vectors and ranges.
#pragma once

#include <algorithm>
#include <iterator>
#include <type_traits>
#include <vector>

namespace ingot {

/// Returns the vector of `function(item)` for each item.
template <class Items, class Function>
auto mapped(const Items& items, const Function& function) {
  std::vector<std::decay_t<decltype(function(*std::begin(items)))>> results;
  results.reserve(std::size(items));
  for (const auto& item : items) results.push_back(function(item));
  return results;
}

template <class Items, class Item>
bool contains(const Items& items, const Item& item) {
  return std::find(std::begin(items), std::end(items), item) != std::end(items);
}

/// Returns the concatenation of two vectors.
template <class Item>
std::vector<Item> joined(std::vector<Item> first, const std::vector<Item>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Returns a copy of the items in [begin, end).
template <class Item>
std::vector<Item> part(const std::vector<Item>& items, std::size_t begin, std::size_t end) {
  return {items.begin() + begin, items.begin() + end};
}

/// One visitor for `std::visit` out of several lambdas.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace ingot
