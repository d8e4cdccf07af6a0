// The file may have tens of megabytes, most of them BPE merges, which decoding does not need. So it is parsed
// as a stream of events (SAX), and only until these parts have passed:
//
//   {"added_tokens": [{"id": 0, "content": "<s>", "special": true}, ...],
//    "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}, ...]},
//    "model": {"vocab": {"token": 1, ...}, "merges": ...}}
//
// A Unigram model's "vocab" is instead the list [["token", score], ...].
#include "frontend/checkpoint/tokenizer_json.hpp"

#include <array>
#include <charconv>
#include <fstream>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>

#include "frontend/checkpoint/pieces.hpp"
#include "frontend/checkpoint/stored_file.hpp"
#include "support/context.hpp"

namespace ingot::checkpoint {
namespace {

/// The steps of a decoder that `piece_of` implements. `Fuse` and `Strip` only join the pieces and trim the
/// start of a whole text, which a continuation does not have.
constexpr auto known_decoder_steps = std::to_array<std::string_view>(
    {"Sequence", "ByteLevel", "Metaspace", "Replace", "ByteFallback", "Fuse", "Strip"});

struct AddedToken {
  std::uint64_t id = most_vocabulary;
  std::string content;
  bool is_special = false;
};

/// Returns the tokens that tokenizer_config.json lists as "added_tokens_decoder": {"ID": {"content": ...}}.
std::vector<AddedToken> configured_tokens(const SettingMap& config) {
  constexpr std::string_view section = "added_tokens_decoder.";
  std::vector<AddedToken> tokens;
  for (const auto& [key, value] : config) {
    if (!key.starts_with(section) || !key.ends_with(".content")) continue;
    const auto* special = find_setting<bool>(config, key.substr(0, key.rfind('.')) + ".special");
    AddedToken& token = tokens.emplace_back(AddedToken{.content = *find_setting<std::string>(config, key),
                                                       .is_special = special != nullptr && *special});
    std::from_chars(&key[section.size()], &key.back(), token.id);
  }
  return tokens;
}

class TokenizerEvents final : public nlohmann::json::json_sax_t {
 public:
  /// Joins the added tokens to the vocabulary. Where the two files disagree on a token, tokenizer.json wins.
  void merge_added(const std::vector<AddedToken>& configured) {
    if (tokens_.empty()) fail("it has no vocabulary");
    for (const AddedToken& added : added_) token_numbered(added.id) = added.content;
    for (const AddedToken& added : configured) {
      std::string& token = token_numbered(added.id);
      if (token.empty()) token = added.content;
      if (token == added.content) added_.push_back(added);
    }
  }

  /// Returns the tokens as they are spelled.
  const std::vector<std::string>& tokens() const { return tokens_; }

  std::vector<std::string> pieces() const {
    const std::optional<Spelling> spelling = decoder_spelling();
    if (!spelling) return {};
    std::vector pieces =
        mapped(tokens_, [&](const std::string& token) { return piece_of(token, *spelling); });
    for (const AddedToken& added : added_)
      pieces[added.id] = added.is_special ? "" : added_piece(added.content, *spelling);
    return pieces;
  }

  bool start_object(std::size_t /*size*/) override {
    if (is_in("added_tokens", 2)) added_.emplace_back();
    return enter();
  }
  bool start_array(std::size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool key(std::string& name) override {
    path_.back() = name;
    if (path_.size() == 1) sections_.insert(name);
    const bool has_all =
        !tokens_.empty() && sections_.contains("added_tokens") && sections_.contains("decoder");
    return !(is_in("model", 2) && name == "merges" && has_all);
  }

  bool string(std::string& text) override {
    if (is_in("model", 4) && path_[1] == "vocab") token_numbered(tokens_.size()) = text;
    if (is_added_field("content")) added_.back().content = text;
    if (!path_.empty() && path_.front() == "decoder") {
      if (path_.back() == "type") decoder_steps_.insert(text);
      if (path_.back() == "String" || path_.back() == "Regex" || path_.back() == "replacement")
        replaced_.insert(text);
    }
    return true;
  }

  bool number_unsigned(std::uint64_t number) override {
    if (is_in("model", 3) && path_[1] == "vocab") token_numbered(number) = path_[2];
    if (is_added_field("id")) added_.back().id = number;
    return true;
  }

  bool boolean(bool value) override {
    if (is_added_field("special")) added_.back().is_special = value;
    return true;
  }

  bool null() override { return true; }
  bool number_integer(std::int64_t /*number*/) override { return true; }
  bool number_float(double /*number*/, const std::string& /*text*/) override { return true; }
  bool binary(nlohmann::json::binary_t& /*bytes*/) override { return true; }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    fail("it is cut short or is not JSON, at byte {}", position);
  }

 private:
  static constexpr std::size_t most_depth = 64;

  bool enter() {
    if (path_.size() == most_depth) fail("it is nested more than {} deep", most_depth);
    path_.emplace_back();
    return true;
  }
  bool leave() {
    path_.pop_back();
    return true;
  }

  bool is_in(std::string_view section, std::size_t depth) const {
    return path_.size() == depth && path_.front() == section;
  }
  bool is_added_field(std::string_view name) const {
    return is_in("added_tokens", 3) && path_.back() == name;
  }

  std::string& token_numbered(std::uint64_t number) {
    if (number >= most_vocabulary) fail("a token's number is missing, or is not below {}", most_vocabulary);
    if (number >= tokens_.size()) tokens_.resize(number + 1);
    return tokens_[number];
  }

  /// Returns nothing for a decoder of another kind, such as WordPiece.
  std::optional<Spelling> decoder_spelling() const {
    for (const std::string& step : decoder_steps_) {
      if (!contains(known_decoder_steps, step)) return std::nullopt;
    }
    if (decoder_steps_.contains("ByteLevel"))
      return replaced_.empty() ? std::optional(Spelling::byte_level) : std::nullopt;
    if (replaced_ != std::set{std::string(space_mark)}) return std::nullopt;
    return decoder_steps_.contains("ByteFallback") ? Spelling::sentencepiece : Spelling::metaspace;
  }

  /// The current key of each open object, and an empty string for each open array.
  std::vector<std::string> path_;
  std::set<std::string> sections_;
  std::vector<std::string> tokens_;
  std::vector<AddedToken> added_;
  std::set<std::string> decoder_steps_;
  /// The texts that the decoder replaces.
  std::set<std::string> replaced_;
};

}  // namespace

void read_tokenizer(const std::filesystem::path& path, const SettingMap& config, Vocabulary& vocabulary) {
  std::vector<AddedToken> configured;
  const std::string* end_token = nullptr;
  in_context([&] { return (path.parent_path() / "tokenizer_config.json").string(); },
             [&] {
               configured = configured_tokens(config);
               end_token = find_setting<std::string>(config, "eos_token");
               if (end_token == nullptr) end_token = find_setting<std::string>(config, "eos_token.content");
             });

  const StoredFile file(path);
  TokenizerEvents events;
  in_context([&] { return path.string(); },
             [&] {
               nlohmann::json::sax_parse(std::ifstream(file.path(), std::ios::binary), &events);
               events.merge_added(configured);
             });
  vocabulary.pieces = events.pieces();
  if (end_token == nullptr || end_token->empty()) return;
  const std::int64_t token = std::ranges::find(events.tokens(), *end_token) - events.tokens().begin();
  if (token < std::ssize(events.tokens())) add_end_token(token, vocabulary);
}

}  // namespace ingot::checkpoint
