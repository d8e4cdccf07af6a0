#include "frontend/checkpoint/checkpoint.hpp"

#include <cmath>
#include <functional>
#include <numeric>
#include <optional>

#include "frontend/checkpoint/readers.hpp"
#include "ir/ops/blocks/block_format.hpp"

namespace ingot::checkpoint {
namespace {

/// Returns the numbers of a setting that is one number or a list of them.
std::optional<std::vector<double>> numbers_of(const Setting& setting) {
  if (const auto* list = std::get_if<std::vector<double>>(&setting)) return *list;
  if (const auto* real = std::get_if<double>(&setting)) return std::vector{*real};
  if (const auto* integer = std::get_if<std::int64_t>(&setting))
    return std::vector{static_cast<double>(*integer)};
  return std::nullopt;
}

}  // namespace

bool StoredTensor::is_float() const { return !format->is_quantized(); }

std::int64_t StoredTensor::elements() const {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

std::int64_t StoredTensor::bytes() const { return elements() / format->elements * format->bytes; }

const StoredTensor& Checkpoint::tensor(const std::string& name) const {
  if (const auto found = tensors.find(name); found != tensors.end()) return found->second;
  if (const auto other = other_tensors.find(name); other != other_tensors.end())
    fail("the tensor {} is {}, so it cannot be a weight", quote(name), other->second);
  fail("the model has no tensor {}", quote(name));
}

void add_end_token(std::int64_t token, Vocabulary& vocabulary) {
  if (!contains(vocabulary.end_tokens, token))
    vocabulary.end_tokens.push_back(static_cast<std::int32_t>(token));
}

void add_end_tokens(const SettingMap& settings, const std::string& key, Vocabulary& vocabulary) {
  constexpr std::size_t most_end_tokens = 1024;
  const auto found = settings.find(key);
  if (found == settings.end()) return;
  const auto tokens = numbers_of(found->second);
  if (!tokens || std::ranges::any_of(*tokens, [](double token) { return std::trunc(token) != token; }))
    fail("the setting {} must be a token's number, or a list of them", quote(key));
  if (tokens->size() > most_end_tokens) fail("the setting {} lists {} tokens", quote(key), tokens->size());
  for (const double token : *tokens) {
    // Some files write -1, signed or not, for a token that the model lacks.
    if (token >= 0 && token < most_vocabulary) add_end_token(static_cast<std::int64_t>(token), vocabulary);
  }
}

Checkpoint open(const std::filesystem::path& source) {
  std::error_code unreadable;  // Opening the file then names the cause.
  return is_directory(source, unreadable) ? open_folder(source) : open_gguf(source);
}

}  // namespace ingot::checkpoint
