// A vocabulary may have 262,144 tokens, so nothing here sorts it. One vector pass finds the maximum of each
// block of 64 logits. Each filter then gives a bound below which no token can survive, and only the blocks
// that reach the bound are read again. Quickselect finds the top k and the nucleus among what is left.
#include "generation/sampler.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <numeric>

#include "support/error.hpp"

namespace ingot::generation {
namespace {

using Floats [[gnu::vector_size(16)]] = float;
using Words [[gnu::vector_size(16)]] = std::int32_t;
constexpr std::size_t lanes = 4;
constexpr std::size_t block_logits = 64;
using LogitBlock = std::array<Floats, block_logits / lanes>;

constexpr float infinity = std::numeric_limits<float>::infinity();

std::span<const float> block_at(std::span<const float> logits, std::size_t block) {
  const std::span<const float> rest = logits.subspan(block * block_logits);
  return rest.first(std::min(block_logits, rest.size()));
}

/// Loads a block, and pads the last one with logits of probability 0.
LogitBlock load_block(std::span<const float> logits, std::size_t block) {
  const std::span<const float> values = block_at(logits, block);
  LogitBlock vectors;
  if (values.size() == block_logits) {
    std::memcpy(vectors.data(), values.data(), sizeof vectors);
  } else {
    vectors.fill(Floats{} - infinity);
    std::memcpy(vectors.data(), values.data(), values.size_bytes());
  }
  return vectors;
}

Floats larger(Floats left, Floats right) { return left > right ? left : right; }

/// Returns 2^x for x <= 0, with a relative error below 4e-6, or 2^-100 if that is more.
Floats power_of_two(Floats x) {
  x = larger(x, Floats{} - 100.0F);
  // Adding 1.5 * 2^23 rounds to an integer, and leaves that in the low bits.
  constexpr float rounder = 0x1.8p23F;
  const Floats rounded = x + rounder;
  const Floats r = (x - (rounded - rounder)) * std::numbers::ln2_v<float>;
  const Floats series =
      1.0F + r * (1.0F + r * (1.0F / 2 + r * (1.0F / 6 + r * (1.0F / 24 + r * (1.0F / 120)))));
  const Words exponent = std::bit_cast<Words>(rounded) - std::bit_cast<std::int32_t>(rounder) + 127;
  return series * std::bit_cast<Floats>(exponent << 23);
}

/// Returns the item in which the running sum of weights reaches `share` of their total. `share` is positive.
template <class Items, class Weight>
auto item_at_share(const Items& items, double share, const Weight& weight_of) {
  double total = 0;
  for (const auto& item : items) total += std::invoke(weight_of, item);
  double sum = 0;
  return std::find_if(items.begin(), items.end() - 1, [&](const auto& item) {
    sum += std::invoke(weight_of, item);
    return sum >= share * total;
  });
}

/// Orders candidates by their logits, and equal ones by their tokens, as the greedy choice does.
constexpr auto is_likelier = [](const auto& left, const auto& right) {
  return left.logit != right.logit ? left.logit > right.logit : left.token < right.token;
};

void check_sampling(const GenerationOptions& options) {
  const auto expect = [](std::string_view name, double value, bool is_in_range = true,
                         std::string_view range = "") {
    if (!is_in_range) fail("{} must be {}, not {}", name, range, value);
    if (!std::isfinite(value)) fail("{} must be finite, not {}", name, value);
  };
  expect("temperature", options.temperature, options.temperature >= 0, "at least 0");
  expect("top_k", static_cast<double>(options.top_k), options.top_k >= 0, "at least 0");
  expect("top_p", options.top_p, options.top_p >= 0 && options.top_p <= 1, "from 0 to 1");
  expect("min_p", options.min_p, options.min_p >= 0 && options.min_p <= 1, "from 0 to 1");
  expect("repetition_penalty", options.repetition_penalty, options.repetition_penalty > 0, "more than 0");
  expect("presence_penalty", options.presence_penalty);
  expect("frequency_penalty", options.frequency_penalty);
}

/// An extreme penalty must not make a logit infinite, which would be taken for a fault of the model.
float saturated(double logit) {
  constexpr double most = std::numeric_limits<float>::max();
  return static_cast<float>(std::clamp(logit, -most, most));
}

std::uint64_t seed_from_entropy() {
  std::random_device device;
  return (std::uint64_t{device()} << 32) | device();
}

}  // namespace

Sampler::Sampler(const GenerationOptions& options, std::span<const Token> prompt) : options_(options) {
  check_sampling(options);
  if (options.temperature > 0) {
    inverse_temperature_ = static_cast<float>(std::clamp(1 / options.temperature, 1e-30, 1e30));
    random_.seed(options.seed ? *options.seed : seed_from_entropy());
  }
  if (options.repetition_penalty != 1) {
    for (const Token token : prompt) counts_.emplace(token, 0);
  }
}

Token Sampler::sample(std::span<float> logits) {
  penalize(logits);
  const float best = find_maxima(logits);
  if (!std::isfinite(best)) fail("the model's logits are not finite: the largest is {}", best);
  const bool has_filter = options_.top_k > 0 || options_.top_p < 1 || options_.min_p > 0;
  const Token token = options_.temperature == 0 ? most_likely(logits, best)
                      : has_filter              ? draw_from_likeliest(logits, best)
                                                : draw_from_all(logits, best);
  if (has_penalties()) ++counts_[token];
  return token;
}

bool Sampler::has_penalties() const {
  return options_.repetition_penalty != 1 || options_.presence_penalty != 0 ||
         options_.frequency_penalty != 0;
}

void Sampler::penalize(std::span<float> logits) const {
  for (const auto& [token, count] : counts_) {
    float& logit = logits[token];
    if (!std::isfinite(logit)) continue;
    logit = saturated(logit > 0 ? logit / options_.repetition_penalty : logit * options_.repetition_penalty);
    if (count > 0)
      logit = saturated(
          logit - (options_.presence_penalty + options_.frequency_penalty * static_cast<double>(count)));
  }
}

/// Fills `block_maxima_`, and returns the largest logit, or NaN if any is NaN.
float Sampler::find_maxima(std::span<const float> logits) {
  block_maxima_.resize((logits.size() + block_logits - 1) / block_logits);
  Words are_numbers = ~Words{};
  for (std::size_t block = 0; block < block_maxima_.size(); ++block) {
    Floats most = Floats{} - infinity;
    for (const Floats vector : load_block(logits, block)) {
      most = larger(most, vector);
      are_numbers &= vector <= infinity;
    }
    block_maxima_[block] = std::max(std::max(most[0], most[1]), std::max(most[2], most[3]));
  }
  const bool has_nan = (are_numbers[0] & are_numbers[1] & are_numbers[2] & are_numbers[3]) == 0;
  return has_nan ? std::numeric_limits<float>::quiet_NaN() : std::ranges::max(block_maxima_);
}

Token Sampler::most_likely(std::span<const float> logits, float best) const {
  const std::size_t block = std::ranges::find(block_maxima_, best) - block_maxima_.begin();
  return static_cast<Token>(&*std::ranges::find(block_at(logits, block), best) - logits.data());
}

/// Draws a block by its mass, and then a token within it.
Token Sampler::draw_from_all(std::span<const float> logits, float best) {
  weigh_blocks(logits, best);
  candidates_.clear();
  gather(logits, item_at_share(block_masses_, uniform(), std::identity()) - block_masses_.cbegin(),
         -infinity);
  weigh_candidates(best);
  return draw_candidate();
}

Token Sampler::draw_from_likeliest(std::span<const float> logits, float best) {
  candidates_.clear();
  double total = 0;
  if (options_.top_k > 0) {
    total = keep_top_k(logits, best);
  } else {
    // Even all the tokens that are lighter than this bound together fit in the mass that top-p leaves out.
    if (options_.top_p < 1) total = weigh_blocks(logits, best);
    const double bound = (1 - options_.top_p) * total / static_cast<double>(logits.size());
    const double least_weight = std::min(std::max(options_.min_p, bound), 1.0);
    const float least_logit = best + static_cast<float>(std::log(least_weight)) / inverse_temperature_;
    for (std::size_t block = 0; block < block_maxima_.size(); ++block) gather(logits, block, least_logit);
    weigh_candidates(best);
  }
  if (options_.top_p < 1) keep_nucleus(options_.top_p * total);
  std::erase_if(candidates_, [&](const Candidate& candidate) { return candidate.weight < options_.min_p; });
  return draw_candidate();
}

/// Makes the k most likely tokens the candidates, and returns their total weight.
double Sampler::keep_top_k(std::span<const float> logits, float best) {
  const auto k = static_cast<std::size_t>(options_.top_k);
  // At least k logits reach the k-th largest of the blocks' maxima.
  float least_logit = -infinity;
  if (k <= block_maxima_.size()) {
    sorted_maxima_ = block_maxima_;
    std::ranges::nth_element(sorted_maxima_, sorted_maxima_.begin() + options_.top_k - 1, std::greater());
    least_logit = sorted_maxima_[k - 1];
  }
  for (std::size_t block = 0; block < block_maxima_.size(); ++block) gather(logits, block, least_logit);
  if (k < candidates_.size()) {
    std::ranges::nth_element(candidates_, candidates_.begin() + options_.top_k, is_likelier);
    candidates_.resize(k);
  }
  return weigh_candidates(best);
}

/// Keeps the fewest most likely candidates whose weights reach `mass`, and at least one.
void Sampler::keep_nucleus(double mass) {
  auto first = candidates_.begin();
  auto last = candidates_.end();
  while (last - first > 1) {
    const auto middle = first + (last - first) / 2;
    std::nth_element(first, middle, last, is_likelier);
    const double upper_half = std::accumulate(
        first, middle, 0.0, [](double sum, const Candidate& each) { return sum + each.weight; });
    if (upper_half >= mass) {
      last = middle;
    } else {
      mass -= upper_half;
      first = middle;
    }
  }
  candidates_.erase(last, candidates_.end());
}

/// Adds the tokens of a block that reach `least_logit` to the candidates.
void Sampler::gather(std::span<const float> logits, std::size_t block, float least_logit) {
  if (block_maxima_[block] < least_logit) return;
  for (const float& logit : block_at(logits, block)) {
    if (logit >= least_logit) candidates_.push_back({logit, static_cast<Token>(&logit - logits.data()), 0});
  }
}

/// Sets the candidates' weights, and returns their total.
double Sampler::weigh_candidates(float best) {
  double total = 0;
  for (Candidate& candidate : candidates_) {
    candidate.weight = std::exp((candidate.logit - best) * inverse_temperature_);
    total += candidate.weight;
  }
  return total;
}

/// Fills `block_masses_` with the total weight of each block, and returns the total of all.
double Sampler::weigh_blocks(std::span<const float> logits, float best) {
  const float scale = inverse_temperature_ * std::numbers::log2e_v<float>;
  block_masses_.resize(block_maxima_.size());
  double total = 0;
  for (std::size_t block = 0; block < block_masses_.size(); ++block) {
    Floats sums{};
    for (const Floats vector : load_block(logits, block)) sums += power_of_two((vector - best) * scale);
    block_masses_[block] = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    total += block_masses_[block];
  }
  return total;
}

Token Sampler::draw_candidate() { return item_at_share(candidates_, uniform(), &Candidate::weight)->token; }

/// Returns a number in (0, 1]. The standard's distributions differ between libraries, so this uses none.
double Sampler::uniform() { return static_cast<double>((random_() >> 11) + 1) * 0x1p-53; }

}  // namespace ingot::generation
