// Reads each token's bytes from the tokenizer.json of Hugging Face's `tokenizers`.
#pragma once

#include "frontend/checkpoint/readers.hpp"

namespace ingot::checkpoint {

/// Sets the vocabulary's pieces, and adds the tokenizer's own end token. `config` holds the settings of
/// tokenizer_config.json, which names that token and may add others.
void read_tokenizer(const std::filesystem::path& path, const SettingMap& config, Vocabulary& vocabulary);

}  // namespace ingot::checkpoint
