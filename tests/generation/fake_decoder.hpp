// A decoder whose logits are a hash of all that it reads through the page table, so any wrong page shows.
#pragma once

#include <gmock/gmock.h>

#include <functional>

#include "generation/engine.hpp"
#include "support/stopping.hpp"

namespace ingot::generation {

using Tokens = std::vector<Token>;

inline constexpr std::int64_t fake_vocabulary = 12;

inline std::uint64_t mix(std::uint64_t left, std::uint64_t right) {
  const std::uint64_t product = (left + right + 1) * 0x9e3779b97f4a7c15;
  return product ^ (product >> 29);
}

/// Mostly favours a token that depends on the last two alone, so that texts repeat and drafts often succeed.
inline std::vector<float> logits_after(std::span<const Token> tokens) {
  std::uint64_t hash = 0;
  for (const Token token : tokens) hash = mix(hash, token);
  std::vector<float> logits(fake_vocabulary);
  for (std::size_t i = 0; i < logits.size(); ++i) logits[i] = static_cast<float>(mix(hash, i) % 4096) / 4096;
  if (hash % 16 != 0) logits[mix(tokens.back(), tokens[tokens.size() > 1 ? tokens.size() - 2 : 0]) % 5] += 4;
  return logits;
}

class FakeDecoder final : public Decoder {
 public:
  explicit FakeDecoder(const Limits& limits)
      : limits_(limits), slots_(limits.pages * limits.page_tokens, -1) {}

  void run(const Step& step, std::span<float> all_logits) override {
    const auto slot = [&](std::size_t row, std::int64_t position) -> Token& {
      const PageId page =
          step.page_table.at(step.sequences[row] * step.table_width + position / limits_.page_tokens);
      highest_page = std::max(highest_page, page);
      return slots_.at(page * limits_.page_tokens + position % limits_.page_tokens);
    };
    // A step that is interrupted leaves rubbish where it was writing.
    for (std::size_t row = 0; row < step.tokens.size(); ++row) slot(row, step.positions[row]) = -1;
    if (on_step) on_step(step);
    check_stop();
    for (std::size_t row = 0; row < step.tokens.size(); ++row)
      slot(row, step.positions[row]) = step.tokens[row];

    ASSERT_EQ(all_logits.size(), step.wanted.size() * fake_vocabulary);
    auto unwritten = all_logits.begin();
    for (const std::int32_t row : step.wanted) {
      Tokens history;
      for (std::int64_t position = 0; position <= step.positions[row]; ++position)
        history.push_back(slot(row, position));
      std::vector<float> logits = logits_after(history);
      if (history.front() == poison) logits.back() = std::numeric_limits<float>::quiet_NaN();
      unwritten = std::ranges::copy(logits, unwritten).out;
    }
    step_sizes.push_back(std::ssize(step.tokens));
    wanted_rows += std::ssize(step.wanted);
  }

  void copy_page(PageId from, PageId to) override {
    std::copy_n(&slots_.at(from * limits_.page_tokens), limits_.page_tokens,
                &slots_.at(to * limits_.page_tokens));
  }

  double row_cost() const override { return 0.35; }

  std::function<void(const Step&)> on_step;
  /// A sequence that starts with this token has a NaN among its logits.
  Token poison = -2;
  std::vector<std::int64_t> step_sizes;
  std::int64_t wanted_rows = 0;
  PageId highest_page = 0;

 private:
  Limits limits_;
  Tokens slots_;
};

}  // namespace ingot::generation
