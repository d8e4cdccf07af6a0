// Opens a GGUF model. A large one is split into files named NAME-00001-of-00003.gguf and so on, each with a
// header and some of the tensors. The first has the model's metadata.
#include <array>
#include <utility>

#include "frontend/checkpoint/gguf_header.hpp"
#include "frontend/checkpoint/pieces.hpp"
#include "frontend/checkpoint/readers.hpp"
#include "support/context.hpp"

namespace ingot::checkpoint {
namespace {

/// The values of `tokenizer.ggml.token_type`.
enum class TokenType : std::uint8_t { normal = 1, unknown, control, user_defined, unused, byte };

struct GgufTokenizer {
  std::string_view name;
  Spelling spelling;
};
constexpr auto gguf_tokenizers = std::to_array<GgufTokenizer>({
    {"gpt2", Spelling::byte_level},
    {"llama", Spelling::sentencepiece},
    {"gemma4", Spelling::sentencepiece},
    {"t5", Spelling::sentencepiece},
});

/// GGUF has room for only one eos token, and converters seldom fill in eot. So a chat model's other end
/// tokens are known by their names, as they are in llama.cpp.
constexpr auto end_token_names = std::to_array<std::string_view>(
    {"<|endoftext|>", "<|end_of_text|>", "<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<end_of_turn>",
     "<eos>", "<turn|>", "<|tool_response>"});

std::int64_t integer_or(const Checkpoint& part, const std::string& key, std::int64_t otherwise) {
  const auto* value = find_setting<std::int64_t>(part.settings, key);
  return value != nullptr ? *value : otherwise;
}

/// Reads all the parts of a split model, given the path and the header of any one.
Checkpoint join_parts(const std::filesystem::path& path, const Checkpoint& given) {
  const std::int64_t count = integer_or(given, "split.count", 1);
  const auto suffix = [&](std::uint64_t index) {
    return fmt::format("-{:05}-of-{:05}.gguf", index + 1, count);
  };
  const std::string own_suffix = suffix(integer_or(given, "split.no", 0));
  if (!path.native().ends_with(own_suffix))
    fail("it is one of {} parts, so its name must end in {} for the others to be found", count, own_suffix);
  const std::string stem = path.native().substr(0, path.native().size() - own_suffix.size());

  Checkpoint whole;
  for (std::int64_t index = 0; index < count; ++index) {
    const std::string name = stem + suffix(index);
    Checkpoint part = read_gguf_header(name);
    if (integer_or(part, "split.no", 0) != index || integer_or(part, "split.count", 1) != count)
      fail("{} does not hold part {} of {}", name, index + 1, count);
    if (index == 0) {
      whole = std::move(part);
      continue;
    }
    whole.tensors.merge(part.tensors);
    whole.other_tensors.merge(part.other_tensors);
    if (!part.tensors.empty()) fail("{} repeats the tensor {}", name, quote(part.tensors.begin()->first));
  }
  const std::int64_t tensors = std::ssize(whole.tensors) + std::ssize(whole.other_tensors);
  const std::int64_t expected = integer_or(whole, "split.tensors.count", tensors);
  if (tensors != expected) fail("its parts hold {} tensors, but should hold {}", tensors, expected);
  return whole;
}

void remove_architecture_prefix(Checkpoint& model) {
  const std::string prefix = model.architecture + ".";
  SettingMap others = std::exchange(model.settings, {});
  for (auto next = others.lower_bound(prefix); next != others.end() && next->first.starts_with(prefix);) {
    auto node = others.extract(next++);
    node.key().erase(0, prefix.size());
    model.settings.insert(std::move(node));
  }
  for (auto& [key, value] : others) {
    if (model.settings.try_emplace(key, std::move(value)).second) model.descriptive_settings.insert(key);
  }
}

Vocabulary gguf_vocabulary(const SettingMap& settings) {
  Vocabulary vocabulary;
  for (const char* role : {"eos", "eot", "eom"})
    add_end_tokens(settings, fmt::format("tokenizer.ggml.{}_token_id", role), vocabulary);

  const auto* model = find_setting<std::string>(settings, "tokenizer.ggml.model");
  const auto* tokens = find_setting<std::vector<std::string>>(settings, "tokenizer.ggml.tokens");
  if (model == nullptr || tokens == nullptr) return vocabulary;
  const auto* types = find_setting<std::vector<double>>(settings, "tokenizer.ggml.token_type");
  if (types != nullptr && types->size() != tokens->size())
    fail("its tokenizer has {} tokens, but types for {}", tokens->size(), types->size());
  const auto is = [&](std::int64_t token, TokenType type) {
    return types != nullptr && (*types)[token] == static_cast<double>(type);
  };

  for (const std::string_view name : end_token_names) {
    const std::int64_t token = std::ranges::find(*tokens, name) - tokens->begin();
    if (token < std::ssize(*tokens)) add_end_token(token, vocabulary);
  }
  // SentencePiece's end token is also an HTML tag, which is plain text for Qwen and Gemma.
  const std::int64_t tag = std::ranges::find(*tokens, "</s>") - tokens->begin();
  if (tag < std::ssize(*tokens) && is(tag, TokenType::control)) add_end_token(tag, vocabulary);

  const auto* tokenizer = std::ranges::find(gguf_tokenizers, *model, &GgufTokenizer::name);
  if (tokenizer == gguf_tokenizers.end()) return vocabulary;
  vocabulary.pieces.resize(tokens->size());
  for (std::int64_t token = 0; token < std::ssize(*tokens); ++token) {
    const std::string& text = (*tokens)[token];
    if (is(token, TokenType::control) || is(token, TokenType::unknown) || is(token, TokenType::unused) ||
        contains(end_token_names, text))
      continue;
    vocabulary.pieces[token] = is(token, TokenType::user_defined) ? added_piece(text, tokenizer->spelling)
                                                                  : piece_of(text, tokenizer->spelling);
  }
  return vocabulary;
}

}  // namespace

Checkpoint open_gguf(const std::filesystem::path& path) {
  Checkpoint model = read_gguf_header(path);
  in_context([&] { return path.string(); },
             [&] {
               if (integer_or(model, "split.count", 1) > 1) model = join_parts(path, model);
               const auto* architecture = find_setting<std::string>(model.settings, "general.architecture");
               if (architecture == nullptr) fail("it has no general.architecture, so it is not a model");
               model.architecture = *architecture;
               model.vocabulary = gguf_vocabulary(model.settings);
               remove_architecture_prefix(model);
             });
  return model;
}

}  // namespace ingot::checkpoint
