#include "generation/sampler.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

namespace ingot::generation {
namespace {

constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

/// Returns each token's probability, by sorting the whole vocabulary.
std::vector<double> distribution(const std::vector<float>& logits, const GenerationOptions& options) {
  std::vector<std::size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t token) { return std::pair(-logits[token], token); });
  if (options.top_k > 0) order.resize(std::min<std::size_t>(options.top_k, order.size()));
  const auto weight = [&](std::size_t token) {
    return std::exp((logits[token] - logits[order[0]]) / options.temperature);
  };
  double total = 0;
  for (const std::size_t token : order) total += weight(token);

  std::vector<double> probabilities(logits.size());
  double kept = 0;
  for (const std::size_t token : order) {
    if (weight(token) < options.min_p || (kept > 0 && kept >= options.top_p * total)) break;
    kept += probabilities[token] = weight(token);
  }
  for (double& probability : probabilities) probability /= kept;
  return probabilities;
}

Token sample_once(std::vector<float> logits, const GenerationOptions& options = {}) {
  return Sampler(options, {}).sample(logits);
}

TEST(Sampler, DrawsFromTheFilteredDistribution) {
  std::mt19937 random(1);
  std::vector<float> logits(200);
  for (float& logit : logits) logit = std::normal_distribution<float>(30, 2)(random);
  logits[5] = logits[70] = minus_infinity;
  logits[3] = logits[199] = 35;

  constexpr int draws = 6000;
  for (GenerationOptions options : std::vector<GenerationOptions>{
           {.temperature = 1},
           {.temperature = 3},
           {.temperature = 1, .top_k = 3},
           {.temperature = 2, .top_k = 20},
           {.temperature = 1, .top_k = 1000},
           {.temperature = 1.5, .top_p = 0.7},
           {.temperature = 1, .top_p = 0},
           {.temperature = 1, .min_p = 0.1},
           {.temperature = 1, .min_p = 1},
           {.temperature = 1, .top_p = 0.9, .min_p = 0.2},
           {.temperature = 2, .top_k = 30, .top_p = 0.6, .min_p = 0.05},
           {.temperature = 1e-300},
       }) {
    options.seed = random();
    Sampler sampler(options, {});
    std::vector<int> counts(logits.size());
    for (int i = 0; i < draws; ++i) ++counts[sampler.sample(logits)];
    const std::vector<double> probabilities = distribution(logits, options);
    for (std::size_t token = 0; token < logits.size(); ++token) {
      const double expected = draws * probabilities[token];
      EXPECT_NEAR(counts[token], expected, expected == 0 ? 0 : 4.5 * std::sqrt(expected) + 2)
          << "token " << token << ", top_k " << options.top_k << ", top_p " << options.top_p;
    }
  }
}

TEST(Sampler, TakesTheFirstLargestLogitWhereverItIs) {
  for (const int size : {1, 3, 64, 65, 131}) {
    for (int best = 0; best < size; ++best) {
      std::vector<float> logits(size, -5);
      logits[best] = logits.back() = -1;
      EXPECT_EQ(sample_once(logits), best);
      EXPECT_EQ(sample_once(logits, {.temperature = 1, .top_k = 1}), best);
    }
  }
}

TEST(Sampler, RefusesLogitsThatAreNotFinite) {
  for (std::size_t position = 0; position < 70; ++position) {
    for (const float bad : {std::nanf(""), -minus_infinity}) {
      std::vector<float> logits(70);
      logits[position] = bad;
      EXPECT_THROW(sample_once(logits), Error);
    }
  }
  EXPECT_THROW(sample_once({minus_infinity, minus_infinity}), Error);
}

TEST(Sampler, PenalizesThePromptForRepetitionAlone) {
  const auto greedy = [](const std::vector<float>& logits, const GenerationOptions& options) {
    Sampler sampler(options, std::vector<Token>{0});
    std::vector<Token> tokens(5);
    for (Token& token : tokens) {
      std::vector<float> copy = logits;
      token = sampler.sample(copy);
    }
    return tokens;
  };
  EXPECT_THAT(greedy({4, 3, 2.5}, {.repetition_penalty = 2}), testing::ElementsAre(1, 2, 0, 0, 0));
  EXPECT_THAT(greedy({-2, -3, -5}, {.repetition_penalty = 2}), testing::ElementsAre(1, 0, 0, 0, 0));
  EXPECT_THAT(greedy({4, 3, 0}, {.presence_penalty = 1.5}), testing::ElementsAre(0, 1, 0, 0, 0));
  EXPECT_THAT(greedy({4, 3, 0}, {.frequency_penalty = 0.75}), testing::ElementsAre(0, 0, 1, 0, 1));
}

TEST(Sampler, SaturatesExtremePenalties) {
  for (const double temperature : {0, 1}) {
    const auto second_token = [&](GenerationOptions options) {
      options.temperature = temperature;
      Sampler sampler(options, {});
      std::vector<float> first{minus_infinity, 5};
      std::vector<float> second{100, 5};
      EXPECT_EQ(sampler.sample(first), 1);
      return sampler.sample(second);
    };
    EXPECT_EQ(second_token({.repetition_penalty = 1e-308}), 1);
    EXPECT_EQ(second_token({.presence_penalty = -1e308, .frequency_penalty = -1e308}), 1);
    EXPECT_EQ(
        second_token({.repetition_penalty = 1e-308, .presence_penalty = 1e308, .frequency_penalty = 1e308}),
        0);
  }
}

TEST(Sampler, RepeatsItselfOnlyWithASeed) {
  const std::vector<float> flat(100'000);
  const auto two_draws = [&](std::optional<std::uint64_t> seed) {
    Sampler sampler({.temperature = 1, .seed = seed}, {});
    std::vector<float> logits = flat;
    return std::vector{sampler.sample(logits), sampler.sample(logits)};
  };
  EXPECT_EQ(two_draws(1), two_draws(1));
  EXPECT_NE(two_draws(1), two_draws(2));
  EXPECT_NE(two_draws({}), two_draws({}));
}

}  // namespace
}  // namespace ingot::generation
