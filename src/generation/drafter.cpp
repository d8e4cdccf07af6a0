#include "generation/drafter.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace ingot::generation {
namespace {

std::uint64_t hash_of(std::span<const Token> ngram) {
  std::uint64_t hash = ngram.size();
  for (const Token token : ngram) hash = (hash + static_cast<std::uint64_t>(token)) * 0x9e3779b97f4a7c15;
  return hash >> 32;
}

}  // namespace

void Drafter::propose(std::span<const Token> tokens, std::int64_t most, double least_chance,
                      std::vector<Token>& draft) {
  const bool is_prompt = seen_ == 0;
  if (is_prompt) positions_.resize(std::bit_ceil(4 * tokens.size() + 8192));
  while (seen_ < std::ssize(tokens)) {
    // How a prompt repeats itself says little about the answer.
    if (!is_prompt && match_.length >= shortest_match) {
      double& rate = hit_rate(match_.length);
      rate += ((tokens[match_.next] == tokens[seen_] ? 1 : 0) - rate) / 8;
    }
    advance(tokens.first(++seen_));
  }

  draft.clear();
  if (match_.length < shortest_match) return;
  double chance = 1;
  for (std::int64_t i = 0; i < most; ++i) {
    chance *= hit_rate(match_.length + i);
    if (chance < least_chance) break;
    // In a short cycle, the match runs on into the draft itself.
    const std::int64_t source = match_.next + i;
    draft.push_back(source < seen_ ? tokens[source] : draft[source - seen_]);
  }
}

/// Finds the best match now that `tokens` has one more, and indexes the n-grams that end there.
void Drafter::advance(std::span<const Token> tokens) {
  const std::int64_t size = std::ssize(tokens);
  const auto consider = [&](std::int64_t next) {
    std::int64_t length = 0;
    while (length < std::min(next, longest_match) && tokens[next - 1 - length] == tokens[size - 1 - length])
      ++length;
    if (length > match_.length) match_ = {next, length};
  };

  const Match previous = std::exchange(match_, {});
  if (previous.length > 0) consider(previous.next + 1);
  for (const std::int64_t n : {2 * shortest_match, shortest_match}) {
    if (size < n) continue;
    std::int32_t& position = positions_[hash_of(tokens.last(n)) & (positions_.size() - 1)];
    if (position < size) consider(position);
    position = static_cast<std::int32_t>(size);
  }
}

double& Drafter::hit_rate(std::int64_t match_length) {
  const auto doublings = static_cast<std::uint64_t>(std::min(match_length, longest_match) / shortest_match);
  return hit_rates_[std::bit_width(doublings) - 1];
}

}  // namespace ingot::generation
