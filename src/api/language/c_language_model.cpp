// Implements the C API for language models (ingot/language_model.h) on top of the C++ one.
#include "ingot/language_model.h"
#include "ingot/language_model.hpp"
#include "runtime/c/c_boundary.hpp"
#include "support/error.hpp"

struct ingot_language_model {
  ingot::LanguageModel model;
};

struct ingot_generation {
  ingot::Generation generation;
  /// The latest piece, and the view of it that the caller has.
  std::optional<ingot::Piece> piece{};
  ingot_piece view{};
};

struct ingot_sequence {
  ingot::Sequence sequence;
  std::size_t vocabulary;
};

namespace ingot::api {
namespace {

using runtime::required;
using runtime::required_text;
using runtime::sized;
using runtime::status_of;

static_assert(static_cast<ingot_finish>(Finish::failed) == INGOT_FINISH_FAILED);

/// Works like `status_of`, for an action in which a plain `Error` has the given meaning.
ingot_status status_meaning(ingot_status meaning, const auto& action) noexcept {
  const ingot_status status = status_of(action);
  return status == INGOT_ERROR_RUN ? meaning : status;
}

/// Sets an option, unless C gives the zero or the null that stands for its default.
template <class Given>
void set_unless_zero(auto& option, Given given) {
  if (given != Given{}) option = given;
}

LanguageOptions options_from_c(const ingot_language_options* pointer) {
  LanguageOptions options;
  if (pointer == nullptr) return options;
  const ingot_language_options& given = sized(pointer, "options");
  set_unless_zero(options.precision, given.precision);
  set_unless_zero(options.target, given.target);
  set_unless_zero(options.threads, given.threads);
  set_unless_zero(options.context, given.context);
  set_unless_zero(options.cache_dtype, given.cache_dtype);
  set_unless_zero(options.cache_tokens, given.cache_tokens);
  set_unless_zero(options.architecture, given.architecture);
  options.cache = given.no_compile_cache == 0;
  if (given.progress != nullptr) {
    options.progress = [given](std::string_view step, std::int64_t done, std::int64_t total) {
      given.progress(given.user, std::string(step).c_str(), done, total);
    };
  }
  return options;
}

GenerationOptions options_from_c(const ingot_generation_options* pointer) {
  GenerationOptions options;
  if (pointer == nullptr) return options;
  const ingot_generation_options& given = sized(pointer, "options");
  set_unless_zero(options.max_tokens, given.max_tokens);
  set_unless_zero(options.temperature, given.temperature);
  set_unless_zero(options.top_k, given.top_k);
  set_unless_zero(options.top_p, given.top_p);
  set_unless_zero(options.min_p, given.min_p);
  set_unless_zero(options.repetition_penalty, given.repetition_penalty);
  set_unless_zero(options.presence_penalty, given.presence_penalty);
  set_unless_zero(options.frequency_penalty, given.frequency_penalty);
  if (given.seed != nullptr) options.seed = *given.seed;
  for (const char* stop : required(given.stop, given.stop_count, "stop"))
    options.stop.emplace_back(required_text(stop, "a stop string"));
  const std::span end_tokens = required(given.end_tokens, given.end_token_count, "end_tokens");
  if (given.end_tokens != nullptr) options.end_tokens.emplace(end_tokens.begin(), end_tokens.end());
  options.speculate = given.no_speculation == 0;
  return options;
}

}  // namespace

// A function with C linkage is the same function in every namespace.
extern "C" {

const char* ingot_language_last_error() { return ingot_last_error(); }

ingot_status ingot_language_model_open(const char* source, const ingot_language_options* options,
                                       ingot_language_model** model) {
  return status_meaning(INGOT_ERROR_LOAD, [&] {
    required(model, "model") = nullptr;
    *model =
        new ingot_language_model{LanguageModel(required_text(source, "source"), options_from_c(options))};
  });
}

void ingot_language_model_free(ingot_language_model* model) { delete model; }

int64_t ingot_language_model_context(const ingot_language_model* model) {
  return model == nullptr ? 0 : model->model.context();
}

int64_t ingot_language_model_vocabulary(const ingot_language_model* model) {
  return model == nullptr ? 0 : model->model.vocabulary();
}

ingot_status ingot_generation_start(const ingot_language_model* model, const int32_t* prompt, size_t count,
                                    const ingot_generation_options* options, ingot_generation** generation) {
  return status_meaning(INGOT_ERROR_ARGUMENT, [&] {
    required(generation, "generation") = nullptr;
    *generation = new ingot_generation{
        required(model, "model").model.generate(required(prompt, count, "prompt"), options_from_c(options))};
  });
}

ingot_status ingot_generation_next(ingot_generation* generation, const ingot_piece** piece) {
  return status_of([&] {
    required(piece, "piece") = nullptr;
    auto& [stream, latest, view] = required(generation, "generation");
    latest = stream.next();
    if (!latest) return;
    view = {latest->text.c_str(), latest->text.size(), latest->tokens.data(), latest->tokens.size()};
    *piece = &view;
  });
}

void ingot_generation_cancel(ingot_generation* generation) {
  if (generation != nullptr) generation->generation.cancel();
}

ingot_status ingot_generation_read_statistics(const ingot_generation* generation,
                                              ingot_generation_statistics* statistics) {
  return status_of([&] {
    const Generation& stream = required(generation, "generation").generation;
    const GenerationStatistics totals = stream.statistics();
    ingot_generation_statistics& result = sized(statistics, "statistics");
    result = {.size = result.size,
              .finish = static_cast<ingot_finish>(stream.finish()),
              .prompt_tokens = totals.prompt_tokens,
              .reused_tokens = totals.reused_tokens,
              .generated_tokens = totals.generated_tokens,
              .drafted_tokens = totals.drafted_tokens,
              .accepted_tokens = totals.accepted_tokens,
              .prompt_seconds = totals.prompt_seconds,
              .decoding_seconds = totals.decoding_seconds};
  });
}

void ingot_generation_free(ingot_generation* generation) { delete generation; }

ingot_status ingot_sequence_start(const ingot_language_model* model, ingot_sequence** sequence) {
  return status_of([&] {
    required(sequence, "sequence") = nullptr;
    const LanguageModel& source = required(model, "model").model;
    *sequence = new ingot_sequence{source.start(), static_cast<std::size_t>(source.vocabulary())};
  });
}

ingot_status ingot_sequence_feed(ingot_sequence* sequence, const int32_t* tokens, size_t count, float* logits,
                                 size_t logit_count) {
  return status_meaning(INGOT_ERROR_ARGUMENT, [&] {
    auto& [fed, vocabulary] = required(sequence, "sequence");
    required(logits, "logits");
    if (logit_count != vocabulary && logit_count != count * vocabulary)
      fail("logit_count is {}; it must be {}, or that many for each token", logit_count, vocabulary);
    const Array result = fed.feed(required(tokens, count, "tokens"), logit_count != vocabulary);
    std::ranges::copy(result.values<float>(), logits);
  });
}

int64_t ingot_sequence_length(const ingot_sequence* sequence) {
  return sequence == nullptr ? 0 : sequence->sequence.length();
}

void ingot_sequence_free(ingot_sequence* sequence) { delete sequence; }

}  // extern "C"
}  // namespace ingot::api
