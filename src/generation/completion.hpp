// The request that continues a prompt: it samples tokens, turns them into text, and decides when to end.
#pragma once

#include <deque>
#include <mutex>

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
  GenerationStatistics statistics() const;

  bool is_ready() const override;
  void cancel() override;
  void propose(std::int64_t most, double least_chance) override;
  bool consume(std::span<float> logits) override;
  void publish(const StepReport& report) override;

 private:
  /// What the request has produced, and its caller has not taken.
  struct Output {
    std::deque<Piece> pieces;
    Finish finish = Finish::running;
    GenerationStatistics statistics;
    std::exception_ptr error;
  };

  /// Returns how many more tokens the request may produce, and the reason for that limit.
  std::pair<std::int64_t, Finish> room() const;

  std::span<const std::string> pieces_;
  std::vector<Token> end_tokens_;
  std::optional<std::int64_t> max_tokens_;
  std::int64_t context_;
  Sampler sampler_;
  TextStream text_;
  std::optional<Drafter> drafter_;
  /// The number of tokens that this step has appended.
  std::size_t appended_ = 0;
  /// The thread that runs a step writes `staged_` without a lock, and publishes it at the end.
  Output staged_;

  mutable std::mutex mutex_;
  Output published_;
};

}  // namespace ingot::generation
