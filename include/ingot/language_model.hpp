// Generates text with a language model, from a GGUF file or a Hugging Face folder. It works on tokens, so the
// caller tokenizes the prompt.
//
//   const ingot::LanguageModel model("model.gguf");
//   ingot::Generation generation = model.generate(prompt, {.max_tokens = 64});
//   while (const auto piece = generation.next()) std::cout << piece->text;
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "ingot/array.hpp"
#include "ingot/error.hpp"

namespace ingot::inline v1 {

/// New fields go at the end, so set them by name: `{.precision = "w4a8", .threads = 2}`.
struct LanguageOptions {
  /// `f32`, `w8`, `w4`, `w8a8` or `w4a8`. By default the weights stay as they are stored, and activations
  /// are rounded to int8 by block if the weights are quantized.
  std::optional<std::string> precision{};
  /// `cpu`, or another CPU target that this machine can run.
  std::string target = "cpu";
  /// The most threads that a step uses; by default, all that this process may use.
  std::optional<std::int64_t> threads{};
  /// The most tokens of a sequence. By default it is the model's, or the cache's capacity if that is less.
  std::optional<std::int64_t> context{};
  /// The key-value cache's format: `f32`, `f16` or `i8`. By default it is f16 with int8 activations, and
  /// otherwise f32.
  std::optional<std::string> cache_dtype{};
  /// The key-value cache's capacity, over all sequences. Memory is touched only as sequences need it.
  std::optional<std::int64_t> cache_tokens{};
  /// A file in Ingot's language that describes the architecture, in place of the built-in one.
  std::optional<std::filesystem::path> architecture{};
  /// Looks for the code in the compile cache, and stores it there.
  bool cache = true;
  /// Called on the constructor's thread to report progress. `total` is 0 for a step that is not counted.
  std::function<void(std::string_view step, std::int64_t done, std::int64_t total)> progress{};
};

/// The penalties apply first, and then top-k, the temperature, top-p and min-p.
struct GenerationOptions {
  /// By default, generation continues until an end token or the end of the context.
  std::optional<std::int64_t> max_tokens{};
  /// 0 takes the most likely token.
  double temperature = 0;
  /// Samples among this many of the most likely tokens; 0 keeps all.
  std::int64_t top_k = 0;
  /// Samples among the fewest most likely tokens whose probabilities add up to this.
  double top_p = 1;
  /// Leaves out the tokens that are less likely than this share of the most likely one.
  double min_p = 0;
  /// Divides the positive logits, and multiplies the negative ones, of the tokens in the prompt and the
  /// output.
  double repetition_penalty = 1;
  /// Is subtracted from the logit of each token in the output.
  double presence_penalty = 0;
  /// Is subtracted once for each time that a token is in the output.
  double frequency_penalty = 0;
  /// With a seed, the output does not depend on other requests, on speculation or on the threads.
  std::optional<std::uint64_t> seed{};
  /// Generation ends before the first of these strings, which is not part of the text.
  std::vector<std::string> stop{};
  /// The tokens that end generation, in place of the model's. If the list is empty, no token does.
  std::optional<std::vector<std::int32_t>> end_tokens{};
  /// Guesses the next tokens from earlier ones, and checks several in a step. The output is the same.
  bool speculate = true;
};

/// Why a generation has ended.
enum class Finish : std::uint8_t { running, end_token, stop_string, max_tokens, context, cancelled, failed };

/// The output since the previous piece.
struct Piece {
  /// Whole UTF-8 characters. Text that may be the start of a character or of a stop string is held back, so
  /// this may be empty. It is always empty unless the model `has_text`.
  std::string text;
  /// An end token is the last of the last piece, and has no text.
  std::vector<std::int32_t> tokens;
};

struct GenerationStatistics {
  std::int64_t prompt_tokens = 0;
  /// The prompt's tokens that were found in the key-value cache, and so were not computed.
  std::int64_t reused_tokens = 0;
  std::int64_t generated_tokens = 0;
  /// The tokens that speculation guessed, and those of them that were right.
  std::int64_t drafted_tokens = 0;
  std::int64_t accepted_tokens = 0;
  /// The time of the steps that this request was in, up to its first token and after that.
  double prompt_seconds = 0;
  double decoding_seconds = 0;
};

/// A request for text. Destroying it cancels it. It keeps its model alive, and any thread may use it.
class Generation {
 public:
  Generation(Generation&& other) noexcept;
  Generation& operator=(Generation&& other) noexcept;
  ~Generation();

  /// Returns the next token with its text, or nothing after the last. If none is ready, this runs steps of
  /// the model, which advance its other requests too. After `Stopped`, a further call continues.
  std::optional<Piece> next();
  /// Ends the request, and discards the output that `next` has not returned. It does not wait for a step.
  void cancel();
  /// Returns `running` until `next` has returned the last piece.
  Finish finish() const;
  GenerationStatistics statistics() const;

 private:
  friend class LanguageModel;
  struct State;

  explicit Generation(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// A sequence whose tokens the caller chooses. It keeps its model alive.
class Sequence {
 public:
  Sequence(Sequence&& other) noexcept;
  Sequence& operator=(Sequence&& other) noexcept;
  ~Sequence();

  /// Appends tokens, and returns the logits after the last as float32[vocabulary], or after each as
  /// float32[tokens, vocabulary]. If this throws, the sequence is unchanged.
  Array feed(std::span<const std::int32_t> tokens, bool all_logits = false);
  /// Returns the number of tokens that have been fed.
  std::int64_t length() const;

 private:
  friend class LanguageModel;
  struct State;

  explicit Sequence(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

using Setting =
    std::variant<bool, std::int64_t, double, std::string, std::vector<double>, std::vector<std::string>>;

/// Returns a folder's config.json with nested keys joined by dots, or a GGUF file's metadata without the
/// architecture's prefix. That metadata includes the tokenizer and the chat template. No weights are read.
std::map<std::string, Setting> read_settings(const std::filesystem::path& source);

/// A compiled decoder with its weights and its key-value cache. Copies share those, and any number of threads
/// may use them at once. Requests that are open at the same time share each step.
class LanguageModel {
 public:
  /// Compiles and loads a GGUF file or a Hugging Face folder.
  explicit LanguageModel(const std::filesystem::path& source, const LanguageOptions& options = {});

  /// Queues a request, and returns at once.
  Generation generate(std::span<const std::int32_t> prompt, const GenerationOptions& options = {}) const;
  /// Returns an empty sequence.
  Sequence start() const;

  /// Returns the most tokens of a sequence.
  std::int64_t context() const;
  /// Returns the number of logits.
  std::int64_t vocabulary() const;
  std::int64_t threads() const;
  /// Returns the key-value cache's capacity in tokens.
  std::int64_t cache_tokens() const;
  /// Returns the tokens that end a generation by default.
  const std::vector<std::int32_t>& end_tokens() const;
  /// Returns whether pieces have text, which needs a tokenizer of byte-level BPE or SentencePiece.
  bool has_text() const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace ingot::inline v1
