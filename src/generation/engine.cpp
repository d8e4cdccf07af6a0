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
  const std::scoped_lock lock(monitor_.mutex);
  if (!completion->is_ready()) scheduler_.add(completion);
  return completion;
}

std::optional<Piece> Engine::next(Completion& completion) {
  std::unique_lock lock(monitor_.mutex);
  wait_until_ready(completion, lock);
  return completion.take();
}

Finish Engine::finish(const Completion& completion) {
  const std::scoped_lock lock(monitor_.mutex);
  return completion.finish();
}

GenerationStatistics Engine::statistics(const Completion& completion) {
  const std::scoped_lock lock(monitor_.mutex);
  return completion.statistics();
}

std::unique_ptr<float[]> Engine::feed(std::shared_ptr<Scoring>& sequence, std::span<const Token> tokens,
                                      std::int64_t rows) {
  if (tokens.empty()) fail("there are no tokens to feed");
  check_tokens(tokens, "the input");
  std::unique_lock lock(monitor_.mutex);
  while (true) {
    const std::shared_ptr<Scoring> predecessor = sequence;
    const auto scoring =
        std::make_shared<Scoring>(extended(predecessor.get(), tokens), rows, limits_.vocabulary);
    scheduler_.add(scoring, predecessor.get());
    try {
      wait_until_ready(*scoring, lock);
    } catch (...) {
      if (!lock.owns_lock()) lock.lock();
      scheduler_.remove(*scoring);
      throw;
    }
    if (sequence == predecessor) {
      std::unique_ptr<float[]> logits = scoring->take();
      sequence = scoring;
      return logits;
    }
    // Another thread has fed the sequence meanwhile, so these tokens must follow its tokens.
    scheduler_.remove(*scoring);
  }
}

std::int64_t Engine::length(const std::shared_ptr<Scoring>& sequence) {
  const std::scoped_lock lock(monitor_.mutex);
  return sequence ? std::ssize(sequence->tokens) : 0;
}

void Engine::cancel(Request& request) {
  const std::scoped_lock lock(monitor_.mutex);
  scheduler_.remove(request);
  request.cancel();
  monitor_.has_changed.notify_all();
}

void Engine::check_tokens(std::span<const Token> tokens, std::string_view what) const {
  for (std::size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i] < 0 || tokens[i] >= limits_.vocabulary) {
      fail("{} has the token {} at position {}; the vocabulary has tokens from 0 to {}", what, tokens[i], i,
           limits_.vocabulary - 1);
    }
  }
}

/// Returns the tokens of a sequence, if there is one, and then `tokens`.
std::vector<Token> Engine::extended(const Scoring* sequence, std::span<const Token> tokens) const {
  std::vector<Token> all = sequence == nullptr ? std::vector<Token>() : sequence->tokens;
  if (const auto length = std::ssize(all) + std::ssize(tokens); length > limits_.context)
    fail("the sequence would have {} tokens, which is past the context of {}", length, limits_.context);
  all.insert(all.end(), tokens.begin(), tokens.end());
  return all;
}

/// If this throws, the lock may have been released.
void Engine::wait_until_ready(const Request& request, std::unique_lock<std::mutex>& lock) {
  while (!request.is_ready()) {
    if (monitor_.stepper == std::this_thread::get_id())
      fail("cannot run a language model from a signal handler or a poll that has interrupted its step");
    if (monitor_.stepper) {
      runtime::wait_unless_stopped(monitor_.has_changed, lock, current_stop_flag(),
                                   [&] { return !monitor_.stepper || request.is_ready(); });
    } else {
      run_step(lock);
    }
  }
}

void Engine::run_step(std::unique_lock<std::mutex>& lock) {
  scheduler_.begin_step();
  monitor_.stepper = std::this_thread::get_id();
  lock.unlock();
  std::exception_ptr error;
  std::exception_ptr stop;
  try {
    check_stop();
    error = scheduler_.run_decoder();
  } catch (...) {
    stop = std::current_exception();
  }
  lock.lock();
  monitor_.stepper.reset();
  monitor_.has_changed.notify_all();
  if (stop) std::rethrow_exception(stop);
  scheduler_.end_step(error);
}

}  // namespace ingot::generation
