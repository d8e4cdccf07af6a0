#include "generation/engine.hpp"

#include "runtime/stopping.hpp"
#include "support/error.hpp"
#include "support/stopping.hpp"

namespace ingot::generation {

Engine::Engine(std::unique_ptr<Decoder> decoder, const Limits& limits, TokenTexts texts)
    : decoder_(std::move(decoder)), limits_(limits), texts_(std::move(texts)), scheduler_(*decoder_, limits) {
  invariant(limits.context <= limits.pages * limits.page_tokens, "the cache cannot hold a whole sequence");
}

std::shared_ptr<Completion> Engine::generate(std::span<const Token> prompt,
                                             const GenerationOptions& options) {
  if (prompt.empty()) fail("the prompt is empty; it needs at least one token");
  if (std::ssize(prompt) >= limits_.context) {
    fail("the prompt has {} tokens, and the context of {} must hold it and at least one more", prompt.size(),
         limits_.context);
  }
  check_tokens(prompt, "the prompt");
  if (options.end_tokens) check_tokens(*options.end_tokens, "end_tokens");
  auto completion = std::make_shared<Completion>(prompt, options, texts_, limits_.context);
  if (!completion->is_ready()) submit(completion);
  return completion;
}

std::optional<Piece> Engine::next(Completion& completion) {
  // Another thread may take the piece for which this one has waited.
  while (true) {
    const bool has_ended = completion.finish() != Finish::running;
    if (std::optional<Piece> piece = completion.take(); piece || has_ended) return piece;
    wait_until_ready(completion);
  }
}

std::unique_ptr<float[]> Engine::feed(std::shared_ptr<Scoring>& sequence, std::span<const Token> tokens,
                                      std::int64_t rows) {
  if (tokens.empty()) fail("there are no tokens to feed");
  std::vector<Token> extended = sequence ? sequence->tokens : std::vector<Token>();
  if (std::ssize(extended) + std::ssize(tokens) > limits_.context) {
    fail("the sequence would have {} tokens, which is past the context of {}",
         extended.size() + tokens.size(), limits_.context);
  }
  check_tokens(tokens, "the input");
  extended.insert(extended.end(), tokens.begin(), tokens.end());

  const auto scoring = std::make_shared<Scoring>(std::move(extended), rows, limits_.vocabulary);
  scoring->predecessor = sequence;
  submit(scoring);
  try {
    wait_until_ready(*scoring);
  } catch (...) {
    cancel(*scoring);
    throw;
  }
  std::unique_ptr<float[]> logits = scoring->take();
  sequence = scoring;
  return logits;
}

void Engine::cancel(Request& request) {
  const std::scoped_lock lock(mutex_);
  request.cancel();
  has_changed_.notify_all();
}

void Engine::check_tokens(std::span<const Token> tokens, std::string_view what) const {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i] < 0 || tokens[i] >= limits_.vocabulary) {
      fail("{} has the token {} at position {}; the vocabulary has tokens from 0 to {}", what, tokens[i], i,
           limits_.vocabulary - 1);
    }
  }
}

void Engine::submit(std::shared_ptr<Request> request) {
  const std::scoped_lock lock(mutex_);
  arrivals_.push_back(std::move(request));
}

void Engine::wait_until_ready(const Request& request) {
  std::unique_lock lock(mutex_);
  while (!request.is_ready()) {
    if (stepper_ == std::this_thread::get_id())
      fail(
          "cannot run a language model from a signal handler or a poll that has interrupted one of its "
          "steps");
    if (stepper_) {
      runtime::wait_unless_stopped(has_changed_, lock, current_stop_flag(),
                                   [&] { return !stepper_ || request.is_ready(); });
    } else {
      run_step(lock);
    }
  }
}

void Engine::run_step(std::unique_lock<std::mutex>& lock) {
  for (std::shared_ptr<Request>& request : std::exchange(arrivals_, {})) scheduler_.add(std::move(request));
  stepper_ = std::this_thread::get_id();
  lock.unlock();
  std::exception_ptr stop;
  try {
    check_stop();
    scheduler_.step();
  } catch (...) {
    stop = std::current_exception();
  }
  lock.lock();
  stepper_.reset();
  has_changed_.notify_all();
  if (stop) std::rethrow_exception(stop);
}

}  // namespace ingot::generation
