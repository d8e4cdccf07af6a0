// Reads each token's bytes from the tokenizer.json of Hugging Face's `tokenizers`.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ingot::checkpoint {

/// Returns `Vocabulary::pieces`.
std::vector<std::string> read_tokenizer_pieces(const std::filesystem::path& path);

}  // namespace ingot::checkpoint
