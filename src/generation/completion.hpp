// The request that continues a prompt: it samples tokens, turns them into text, and decides when to end.
#pragma once

#include <deque>

#include "generation/drafter.hpp"
#include "generation/request.hpp"
#include "generation/sampler.hpp"
#include "generation/text_stream.hpp"

namespace ingot::generation {

/// What a model's tokens stand for.
struct TokenTexts {
  /// Each token's bytes. It is empty if there is no tokenizer, and may be shorter than the vocabulary.
  std::vector<std::string> pieces;
  std::vector<Token> end_tokens;
};

class Completion final : public Request {
 public:
  /// `texts` must outlive the request's last step. Throws if an option is invalid.
  Completion(std::span<const Token> prompt, const GenerationOptions& options, const TokenTexts& texts,
             std::int64_t context);

  /// Returns the oldest piece that has not been taken, if any. After the last, it throws the request's error.
  std::optional<Piece> take();
  Finish finish() const;
  GenerationStatistics statistics() const { return statistics_; }

  bool is_ready() const override;
  void cancel() override;
  void propose(std::int64_t most, double least_chance) override;
  bool consume(std::span<float> logits) override;
  void end_step(const StepReport& report) override;

 private:
  /// Returns how many more tokens the request may produce, and the reason for that limit.
  std::pair<std::int64_t, Finish> room() const;

  std::span<const std::string> token_bytes_;
  std::vector<Token> end_tokens_;
  std::optional<std::int64_t> max_tokens_;
  std::int64_t context_;
  Sampler sampler_;
  TextStream text_;
  std::optional<Drafter> drafter_;
  /// The number of tokens that this step has appended.
  std::size_t appended_ = 0;

  /// The pieces that the caller has not taken. It learns of `finish_` and `error_` only after those.
  std::deque<Piece> output_;
  Finish finish_ = Finish::running;
  std::exception_ptr error_;
  GenerationStatistics statistics_;
};

}  // namespace ingot::generation
