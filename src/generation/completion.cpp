#include "generation/completion.hpp"

#include "support/containers.hpp"
#include "support/error.hpp"

namespace ingot::generation {

Completion::Completion(std::span<const Token> prompt, const GenerationOptions& options,
                       const TokenTexts& texts, std::int64_t context)
    : Request({prompt.begin(), prompt.end()}, std::ssize(prompt) - 1),
      pieces_(texts.pieces),
      end_tokens_(options.end_tokens.value_or(texts.end_tokens)),
      max_tokens_(options.max_tokens),
      context_(context),
      sampler_(options, prompt),
      text_(options.stop) {
  if (max_tokens_.value_or(0) < 0) fail("max_tokens must be at least 0, not {}", *max_tokens_);
  if (!options.stop.empty() && pieces_.empty()) fail("stop strings need a tokenizer, and the model has none");
  if (options.speculate) drafter_.emplace();
  staged_.statistics.prompt_tokens = published_.statistics.prompt_tokens = std::ssize(prompt);
  if (max_tokens_ == 0) published_.finish = Finish::max_tokens;
}

std::optional<Piece> Completion::take() {
  const std::scoped_lock lock(mutex_);
  if (published_.pieces.empty()) {
    if (published_.finish == Finish::failed) std::rethrow_exception(published_.error);
    return std::nullopt;
  }
  Piece piece = std::move(published_.pieces.front());
  published_.pieces.pop_front();
  return piece;
}

Finish Completion::finish() const {
  const std::scoped_lock lock(mutex_);
  return published_.pieces.empty() ? published_.finish : Finish::running;
}

GenerationStatistics Completion::statistics() const {
  const std::scoped_lock lock(mutex_);
  return published_.statistics;
}

bool Completion::is_ready() const {
  const std::scoped_lock lock(mutex_);
  return !published_.pieces.empty() || published_.finish != Finish::running;
}

void Completion::cancel() {
  const std::scoped_lock lock(mutex_);
  if (!published_.pieces.empty() || published_.finish == Finish::running)
    published_.finish = Finish::cancelled;
  published_.pieces.clear();
  Request::cancel();
}

void Completion::propose(std::int64_t most, double least_chance) {
  // A step yields one token beyond its draft.
  if (drafter_) drafter_->propose(tokens, std::min(most, room().first - 1), least_chance, draft);
}

bool Completion::consume(std::span<float> logits) {
  const Token token = sampler_.sample(logits);
  tokens.push_back(token);
  ++staged_.statistics.generated_tokens;
  if (appended_ < draft.size() && draft[appended_] == token) ++staged_.statistics.accepted_tokens;
  ++appended_;

  Piece& piece = staged_.pieces.emplace_back(Piece{.tokens = {token}});
  if (contains(end_tokens_, token)) {
    staged_.finish = Finish::end_token;
  } else {
    if (token < std::ssize(pieces_)) piece.text = text_.append(pieces_[token]);
    if (const auto [left, limit] = room(); left == 0) staged_.finish = limit;
  }
  if (staged_.finish != Finish::running) piece.text += text_.flush();
  if (text_.has_stopped()) staged_.finish = Finish::stop_string;
  return staged_.finish == Finish::running;
}

void Completion::publish(const StepReport& report) {
  GenerationStatistics& totals = staged_.statistics;
  const bool was_prompt = totals.generated_tokens == static_cast<std::int64_t>(std::exchange(appended_, 0));
  (was_prompt ? totals.prompt_seconds : totals.decoding_seconds) += report.seconds;
  totals.reused_tokens = reused_tokens;
  totals.drafted_tokens += std::ssize(draft);

  const std::scoped_lock lock(mutex_);
  if (is_cancelled()) return;
  for (; !staged_.pieces.empty(); staged_.pieces.pop_front())
    published_.pieces.push_back(std::move(staged_.pieces.front()));
  published_.finish = report.error ? Finish::failed : staged_.finish;
  published_.statistics = totals;
  published_.error = report.error;
}

std::pair<std::int64_t, Finish> Completion::room() const {
  const std::int64_t in_context = context_ - std::ssize(tokens);
  if (max_tokens_ && *max_tokens_ - staged_.statistics.generated_tokens <= in_context)
    return {*max_tokens_ - staged_.statistics.generated_tokens, Finish::max_tokens};
  return {in_context, Finish::context};
}

}  // namespace ingot::generation
