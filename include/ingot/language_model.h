/*
 * Generates text with a language model. C99; it is part of the compiler's library, `ingot::compiler`, since a
 * model is compiled when it is opened. ingot/language_model.hpp describes the options.
 */
#ifndef INGOT_LANGUAGE_MODEL_H
#define INGOT_LANGUAGE_MODEL_H

#include "ingot/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * Returns the message of this thread's latest failure in a function of this header. It is never null, and is
 * valid until the next one. `ingot_last_error` belongs to the runtime's library, and does not see these.
 */
const char* ingot_language_last_error(void);

/* Models */

/** Any number of threads may use a model at once. Requests that are open at the same time share each step. */
typedef struct ingot_language_model ingot_language_model;

/** A zero or a null stands for the default. */
typedef struct ingot_language_options {
  size_t size;           /**< of this structure */
  const char* precision; /**< "f32", "w8", "w4", "w8a8" or "w4a8" */
  const char* target;
  int64_t threads;
  int64_t context;          /**< the most tokens of a sequence */
  const char* cache_dtype;  /**< "f32", "f16" or "i8" */
  int64_t cache_tokens;     /**< the capacity of the key-value cache, over all sequences */
  const char* architecture; /**< the path of a file that replaces the built-in architecture */
  int no_compile_cache;
  /** Called on the opening thread. `total` is 0 for a step that is not counted. */
  void (*progress)(void* user, const char* step, int64_t done, int64_t total);
  void* user;
} ingot_language_options;

/** Opens a GGUF file or a Hugging Face folder. `options` may be null. On failure `*model` is null. */
ingot_status ingot_language_model_open(const char* source, const ingot_language_options* options,
                                       ingot_language_model** model);

/** Ignores null. The model's generations and sequences stay valid, and its memory is freed with the last. */
void ingot_language_model_free(ingot_language_model* model);

/** Return the most tokens of a sequence, and the number of logits. Both return 0 for null. */
int64_t ingot_language_model_context(const ingot_language_model* model);
int64_t ingot_language_model_vocabulary(const ingot_language_model* model);

/* Generation */

typedef struct ingot_generation ingot_generation;

/** A zero or a null stands for the default, which is greedy generation up to an end token. */
typedef struct ingot_generation_options {
  size_t size; /**< of this structure */
  int64_t max_tokens;
  double temperature;
  int64_t top_k;
  double top_p;
  double min_p;
  double repetition_penalty;
  double presence_penalty;
  double frequency_penalty;
  const uint64_t* seed;
  const char* const* stop; /**< strings in UTF-8 */
  size_t stop_count;
  const int32_t* end_tokens; /**< if it is not null and the count is 0, no token ends generation */
  size_t end_token_count;
  int no_speculation;
} ingot_generation_options;

/** Queues a copy of a request, without waiting. `options` may be null. On failure `*generation` is null. */
ingot_status ingot_generation_start(const ingot_language_model* model, const int32_t* prompt, size_t count,
                                    const ingot_generation_options* options, ingot_generation** generation);

typedef struct ingot_piece {
  const char* text; /**< whole UTF-8 characters and a final zero; it may be empty */
  size_t text_bytes;
  const int32_t* tokens;
  size_t token_count;
} ingot_piece;

/**
 * Waits for the next token and its text. `*piece` is null after the last, and otherwise lasts until the next
 * call. One thread at a time may call this on a generation.
 */
ingot_status ingot_generation_next(ingot_generation* generation, const ingot_piece** piece);

/** Ends a generation. Any thread may call this, even while another waits for a piece. Ignores null. */
void ingot_generation_cancel(ingot_generation* generation);

typedef int32_t ingot_finish;
enum {
  INGOT_FINISH_RUNNING = 0, /**< the last piece has not been returned */
  INGOT_FINISH_END_TOKEN = 1,
  INGOT_FINISH_STOP_STRING = 2,
  INGOT_FINISH_MAX_TOKENS = 3,
  INGOT_FINISH_CONTEXT = 4,
  INGOT_FINISH_CANCELLED = 5,
  INGOT_FINISH_FAILED = 6
};

typedef struct ingot_generation_statistics {
  size_t size; /**< of this structure, which the caller sets */
  ingot_finish finish;
  int64_t prompt_tokens;
  int64_t reused_tokens; /**< the prompt's tokens that were in the key-value cache already */
  int64_t generated_tokens;
  int64_t drafted_tokens;
  int64_t accepted_tokens;
  double prompt_seconds;
  double decoding_seconds;
} ingot_generation_statistics;

ingot_status ingot_generation_read_statistics(const ingot_generation* generation,
                                              ingot_generation_statistics* statistics);

/** Cancels the request if it has not ended. Ignores null. */
void ingot_generation_free(ingot_generation* generation);

/* Sequences whose tokens the caller chooses */

typedef struct ingot_sequence ingot_sequence;

/** On failure `*sequence` is null. */
ingot_status ingot_sequence_start(const ingot_language_model* model, ingot_sequence** sequence);

/**
 * Appends tokens. `logit_count` is the vocabulary, for the logits after the last token, or `count` times
 * that, for those after each. On failure the sequence is unchanged.
 */
ingot_status ingot_sequence_feed(ingot_sequence* sequence, const int32_t* tokens, size_t count, float* logits,
                                 size_t logit_count);

/** Returns the number of tokens that have been fed, or 0 for null. */
int64_t ingot_sequence_length(const ingot_sequence* sequence);

/** Ignores null. */
void ingot_sequence_free(ingot_sequence* sequence);

#ifdef __cplusplus
}
#endif

#endif
