// The readers of the two kinds of checkpoint, and what they share.
#pragma once

#include "frontend/checkpoint/checkpoint.hpp"

namespace ingot::checkpoint {

using SettingMap = std::map<std::string, Setting>;

/// The limit on a token's number, which is 16 times the largest vocabulary in use.
inline constexpr std::int64_t most_vocabulary = 1 << 22;

Checkpoint open_gguf(const std::filesystem::path& path);
Checkpoint open_folder(const std::filesystem::path& folder);

/// Returns null if the setting is missing. Throws if it has another type.
template <class Value>
const Value* find_setting(const SettingMap& settings, const std::string& key) {
  const auto found = settings.find(key);
  if (found == settings.end()) return nullptr;
  const auto* value = std::get_if<Value>(&found->second);
  if (value == nullptr) fail("the setting {} has the wrong type", quote(key));
  return value;
}

/// Adds an end token, unless it is there already.
void add_end_token(std::int64_t token, Vocabulary& vocabulary);
/// Adds the token or the list of tokens in the setting `key`, if there is one, to the end tokens.
void add_end_tokens(const SettingMap& settings, const std::string& key, Vocabulary& vocabulary);

}  // namespace ingot::checkpoint
