// Chooses the next token from a row of logits: penalties, top-k, temperature, top-p and min-p, in that order.
#pragma once

#include <random>
#include <unordered_map>

#include "generation/decoder.hpp"
#include "ingot/language_model.hpp"

namespace ingot::generation {

/// The sampler of one request. It draws random numbers only for the tokens that it returns, so its output
/// depends on nothing but the seed and the logits.
class Sampler {
 public:
  /// Throws if an option of sampling is out of its range.
  Sampler(const GenerationOptions& options, std::span<const Token> prompt);

  /// Returns the next token, and counts it for the penalties. Overwrites `logits`. Throws if any is NaN, or
  /// if the largest is infinite.
  Token sample(std::span<float> logits);

 private:
  struct Candidate {
    float logit;
    Token token;
    /// The probability, relative to that of the most likely token.
    float weight;
  };

  bool has_penalties() const;
  void penalize(std::span<float> logits) const;
  float find_maxima(std::span<const float> logits);
  Token most_likely(std::span<const float> logits, float best) const;
  Token draw_from_all(std::span<const float> logits, float best);
  Token draw_from_likeliest(std::span<const float> logits, float best);
  double keep_top_k(std::span<const float> logits, float best);
  void keep_nucleus(double mass);
  void gather(std::span<const float> logits, std::size_t block, float least_logit);
  double weigh_candidates(float best);
  double weigh_blocks(std::span<const float> logits, float best);
  Token draw_candidate();
  double uniform();

  GenerationOptions options_;
  float inverse_temperature_ = 0;
  std::mt19937_64 random_;
  /// How often each token is in the output. A token that is only in the prompt has an entry of 0.
  std::unordered_map<Token, std::int64_t> counts_;

  // These keep their memory from one token to the next.
  std::vector<float> block_maxima_;
  std::vector<float> block_masses_;
  std::vector<float> sorted_maxima_;
  std::vector<Candidate> candidates_;
};

}  // namespace ingot::generation
