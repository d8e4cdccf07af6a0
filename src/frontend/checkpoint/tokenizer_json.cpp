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
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "frontend/checkpoint/pieces.hpp"
#include "frontend/checkpoint/readers.hpp"
#include "support/context.hpp"

namespace ingot::checkpoint {
namespace {

/// The steps of a decoder that `piece_of` implements. `Fuse` and `Strip` only join the pieces and trim the
/// start of a whole text, which a continuation does not have.
constexpr auto known_decoder_steps = std::to_array<std::string_view>(
    {"Sequence", "ByteLevel", "Metaspace", "Replace", "ByteFallback", "Fuse", "Strip"});

class TokenizerEvents final : public nlohmann::json::json_sax_t {
 public:
  std::vector<std::string> pieces() && {
    if (tokens_.empty()) fail("it has no vocabulary");
    const Spelling spelling = decoder_spelling();
    for (std::string& token : tokens_) token = piece_of(token, spelling);
    for (const AddedToken& added : added_)
      token_numbered(added.id) = added.is_special ? "" : added_piece(added.content, spelling);
    return std::move(tokens_);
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
  struct AddedToken {
    std::uint64_t id = most_tokens;
    std::string content;
    bool is_special = false;
  };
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
    if (number >= most_tokens) fail("a token's number is missing, or is not below {}", most_tokens);
    if (number >= tokens_.size()) tokens_.resize(number + 1);
    return tokens_[number];
  }

  Spelling decoder_spelling() const {
    for (const std::string& step : decoder_steps_) {
      if (!contains(known_decoder_steps, step)) refuse_tokenizer(step);
    }
    if (decoder_steps_.contains("ByteLevel") && replaced_.empty()) return Spelling::byte_level;
    if (decoder_steps_.contains("ByteLevel") || replaced_ != std::set{std::string(space_mark)})
      refuse_tokenizer(decoder_steps_.empty() ? "no decoder"
                                              : join({decoder_steps_.begin(), decoder_steps_.end()}));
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

std::vector<std::string> read_tokenizer_pieces(const std::filesystem::path& path) {
  open_model_file(path);  // which names the cause if the file cannot be read
  return in_context([&] { return path.string(); },
                    [&] {
                      TokenizerEvents events;
                      nlohmann::json::sax_parse(std::ifstream(path, std::ios::binary), &events);
                      return std::move(events).pieces();
                    });
}

}  // namespace ingot::checkpoint
