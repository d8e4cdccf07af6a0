// Implements `LanguageModel` and its handles, which forward to a `generation::Engine`.
#include "ingot/language_model.hpp"

#include "api/internals.hpp"
#include "api/language/opening.hpp"
#include "frontend/checkpoint/checkpoint.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::inline v1 {

struct Generation::State {
  std::shared_ptr<generation::Engine> engine;
  std::shared_ptr<generation::Completion> request;

  ~State() { engine->cancel(*request); }
};

Generation::Generation(std::unique_ptr<State> state) : state_(std::move(state)) {}
Generation::Generation(Generation&& other) noexcept = default;
Generation& Generation::operator=(Generation&& other) noexcept = default;
Generation::~Generation() = default;

std::optional<Piece> Generation::next() { return state_->engine->next(*state_->request); }
void Generation::cancel() { state_->engine->cancel(*state_->request); }
Finish Generation::finish() const { return state_->engine->finish(*state_->request); }
GenerationStatistics Generation::statistics() const { return state_->engine->statistics(*state_->request); }

struct Sequence::State {
  std::shared_ptr<generation::Engine> engine;
  std::shared_ptr<generation::Scoring> latest{};

  ~State() {
    if (latest) engine->cancel(*latest);
  }
};

Sequence::Sequence(std::unique_ptr<State> state) : state_(std::move(state)) {}
Sequence::Sequence(Sequence&& other) noexcept = default;
Sequence& Sequence::operator=(Sequence&& other) noexcept = default;
Sequence::~Sequence() = default;

Array Sequence::feed(std::span<const std::int32_t> tokens, bool all_logits) {
  const std::int64_t rows = all_logits ? std::ssize(tokens) : 1;
  const std::int64_t vocabulary = state_->engine->limits().vocabulary;
  const std::shared_ptr<float[]> logits = state_->engine->feed(state_->latest, tokens, rows);
  return Array::view(DType::f32, all_logits ? Array::Shape{rows, vocabulary} : Array::Shape{vocabulary},
                     logits.get(), logits);
}

std::int64_t Sequence::length() const { return state_->engine->length(state_->latest); }

std::map<std::string, Setting> read_settings(const std::filesystem::path& source) {
  return checkpoint::open(source).settings;
}

struct LanguageModel::State {
  std::shared_ptr<generation::Engine> engine;
  std::int64_t threads;
};

LanguageModel::LanguageModel(const std::filesystem::path& source, const LanguageOptions& options)
    : state_(new State{api::open_language_model(source, options),
                       runtime::choose_thread_count(options.threads)}) {}

Generation LanguageModel::generate(std::span<const std::int32_t> prompt,
                                   const GenerationOptions& options) const {
  return Generation(
      std::make_unique<Generation::State>(state_->engine, state_->engine->generate(prompt, options)));
}

Sequence LanguageModel::start() const { return Sequence(std::make_unique<Sequence::State>(state_->engine)); }

std::int64_t LanguageModel::context() const { return state_->engine->limits().context; }
std::int64_t LanguageModel::vocabulary() const { return state_->engine->limits().vocabulary; }
std::int64_t LanguageModel::threads() const { return state_->threads; }

std::int64_t LanguageModel::cache_tokens() const {
  const generation::Limits& limits = state_->engine->limits();
  return limits.pages * limits.page_tokens;
}

const std::vector<std::int32_t>& LanguageModel::end_tokens() const {
  return state_->engine->texts().end_tokens;
}

bool LanguageModel::has_text() const { return !state_->engine->texts().pieces.empty(); }

}  // namespace ingot::inline v1
