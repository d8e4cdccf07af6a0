#include "generation/completion.hpp"

#include "support/containers.hpp"
#include "support/error.hpp"

namespace ingot::generation {

Completion::Completion(std::span<const Token> prompt, const GenerationOptions& options,
                       const TokenTexts& texts, std::int64_t context)
    : Request({prompt.begin(), prompt.end()}, std::ssize(prompt) - 1),
      token_bytes_(texts.pieces),
      end_tokens_(options.end_tokens.value_or(texts.end_tokens)),
      max_tokens_(options.max_tokens),
      context_(context),
      sampler_(options, prompt),
      text_(options.stop) {
  if (max_tokens_.value_or(0) < 0) fail("max_tokens must be at least 0, not {}", *max_tokens_);
  if (!options.stop.empty() && token_bytes_.empty())
    fail("stop strings need a tokenizer, and the model has none");
  if (options.speculate) drafter_.emplace();
  statistics_.prompt_tokens = std::ssize(prompt);
  if (max_tokens_ == 0) finish_ = Finish::max_tokens;
}

std::optional<Piece> Completion::take() {
  if (output_.empty()) {
    if (finish_ == Finish::failed) std::rethrow_exception(error_);
    return std::nullopt;
  }
  Piece piece = std::move(output_.front());
  output_.pop_front();
  return piece;
}

Finish Completion::finish() const { return output_.empty() ? finish_ : Finish::running; }

bool Completion::is_ready() const { return !output_.empty() || finish_ != Finish::running; }

void Completion::cancel() {
  if (finish() == Finish::running) finish_ = Finish::cancelled;
  output_.clear();
}

void Completion::propose(std::int64_t most, double least_chance) {
  // A step yields one token beyond its draft.
  if (drafter_) drafter_->propose(tokens, std::min(most, room().first - 1), least_chance, draft);
}

bool Completion::consume(std::span<float> logits) {
  const Token token = sampler_.sample(logits);
  tokens.push_back(token);
  ++statistics_.generated_tokens;
  if (appended_ < draft.size() && draft[appended_] == token) ++statistics_.accepted_tokens;
  ++appended_;

  Piece& piece = output_.emplace_back(Piece{.tokens = {token}});
  if (contains(end_tokens_, token)) {
    finish_ = Finish::end_token;
  } else {
    if (token < std::ssize(token_bytes_)) piece.text = text_.append(token_bytes_[token]);
    if (const auto [left, limit] = room(); left == 0) finish_ = limit;
  }
  if (finish_ != Finish::running) piece.text += text_.flush();
  if (text_.has_stopped()) finish_ = Finish::stop_string;
  return finish_ == Finish::running;
}

void Completion::end_step(const StepReport& report) {
  const bool was_prompt =
      statistics_.generated_tokens == static_cast<std::int64_t>(std::exchange(appended_, 0));
  (was_prompt ? statistics_.prompt_seconds : statistics_.decoding_seconds) += report.seconds;
  statistics_.reused_tokens = reused_tokens;
  statistics_.drafted_tokens += std::ssize(draft);
  error_ = report.error;
  if (error_) finish_ = Finish::failed;
}

std::pair<std::int64_t, Finish> Completion::room() const {
  const std::int64_t in_context = context_ - std::ssize(tokens);
  if (max_tokens_ && *max_tokens_ - statistics_.generated_tokens <= in_context)
    return {*max_tokens_ - statistics_.generated_tokens, Finish::max_tokens};
  return {in_context, Finish::context};
}

}  // namespace ingot::generation
