// Speculation by prompt lookup: guesses that a sequence will go on as it did after an earlier occurrence of
// its last tokens. After "a b c d e ... a b c", the draft is "d e ...".
//
// A wrong draft wastes rows of a step. So the drafter checks its prediction of every token, drafted or not,
// which measures the hit rate of each length of match. A draft ends where its chance becomes too small.
#pragma once

#include <array>

#include "generation/decoder.hpp"

namespace ingot::generation {

class Drafter {
 public:
  /// Replaces `draft` with up to `most` tokens that may follow `tokens`, each of which is reached and right
  /// with an estimated probability of at least `least_chance`. `tokens` extends those of the previous call.
  void propose(std::span<const Token> tokens, std::int64_t most, double least_chance,
               std::vector<Token>& draft);

 private:
  /// An earlier occurrence of the sequence's last tokens.
  struct Match {
    /// The position after the occurrence, which holds the predicted token.
    std::int64_t next = 0;
    std::int64_t length = 0;
  };

  static constexpr std::int64_t shortest_match = 2;
  static constexpr std::int64_t longest_match = 16;

  void advance(std::span<const Token> tokens);
  double& hit_rate(std::int64_t match_length);

  /// For the hash of an n-gram, the position after its latest occurrence. A collision only loses a match.
  std::vector<std::int32_t> positions_;
  std::int64_t seen_ = 0;
  Match match_;
  /// Moving averages of how often a match goes on, for lengths of 2, 4, 8 and 16 or more.
  std::array<double, 4> hit_rates_{0.25, 0.5, 0.7, 0.85};
};

}  // namespace ingot::generation
