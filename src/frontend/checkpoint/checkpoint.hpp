// A language model as it is published: a GGUF file or a Hugging Face folder. Opening one reads its settings,
// its vocabulary and where its tensors lie, but no weights.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "support/shape.hpp"

namespace ingot::ops {
struct BlockFormat;
}

namespace ingot::checkpoint {

class StoredFile;

/// A tensor in a file. It is not empty, its rows are whole blocks, and it lies within the file.
struct StoredTensor {
  std::string name;
  const ops::BlockFormat* format = nullptr;
  Integers shape;  ///< outermost first
  std::shared_ptr<const StoredFile> file{};
  std::int64_t offset = 0;

  /// Whether the format is f32, f16 or bf16.
  bool is_float() const;
  std::int64_t elements() const;
  std::int64_t bytes() const;
};

/// A list of numbers or of booleans is a vector of doubles, and so is an empty list in config.json. Any other
/// list that is not of strings is a setting for each item: "key.0", "key.1".
using Setting =
    std::variant<bool, std::int64_t, double, std::string, std::vector<double>, std::vector<std::string>>;

struct Vocabulary {
  /// Each token's bytes. They are empty for a special token, which is not printed. A model may have more
  /// logits than pieces.
  std::vector<std::string> pieces;
  /// The tokens that end a text. folder.cpp and gguf.cpp say where they come from.
  std::vector<std::int32_t> end_tokens;
};

struct Checkpoint {
  bool is_gguf = false;
  /// config.json's `model_type`, or GGUF's `general.architecture`.
  std::string architecture;
  /// config.json, with nested keys joined by dots and nulls left out ("rope_scaling.factor"). Or GGUF's
  /// metadata, with the architecture's prefix removed ("attention.head_count") and other keys whole
  /// ("tokenizer.ggml.tokens").
  std::map<std::string, Setting> settings;
  /// The keys of config.json whose value is null, which may mean something other than the default.
  std::set<std::string> null_settings;
  /// The GGUF keys that lack the architecture's prefix. They describe the file, and not the computation.
  std::set<std::string> descriptive_settings;
  std::map<std::string, StoredTensor> tensors;
  /// The tensors that cannot be weights, such as buffers of integers, each with its dtype or the word
  /// "empty".
  std::map<std::string, std::string> other_tensors;
  /// It has no pieces if the source has no tokenizer, or one of a kind that Ingot cannot decode.
  Vocabulary vocabulary;

  /// Throws an error that names the tensor if it is missing, or is one of `other_tensors`.
  const StoredTensor& tensor(const std::string& name) const;
};

/// Opens a Hugging Face folder, a GGUF file, or any part of a split GGUF file.
Checkpoint open(const std::filesystem::path& source);

}  // namespace ingot::checkpoint
