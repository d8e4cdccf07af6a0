/* Checks the C API on the model at argv[1], and prints the greedy tokens after 5, 6, 7, and their text. */
#include <ingot/language_model.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition)

static void check(int holds, const char* condition) {
  if (holds) return;
  fprintf(stderr, "not true: %s\nlast error: %s\n", condition, ingot_language_last_error());
  exit(1);
}

static const int32_t prompt[] = {5, 6, 7};

static void count_calls(void* user, const char* step, int64_t done, int64_t total) {
  CHECK(strlen(step) > 0 && done <= total);
  ++*(int*)user;
}

static void check_errors(const ingot_language_model* model) {
  const int32_t outside = -1;
  ingot_generation_options options = {0};
  ingot_language_model* missing = NULL;
  ingot_generation* generation = NULL;
  CHECK(ingot_language_model_open("no-such-model", NULL, &missing) == INGOT_ERROR_LOAD && missing == NULL);
  CHECK(strstr(ingot_language_last_error(), "no-such-model") != NULL);
  CHECK(ingot_generation_start(model, &outside, 1, NULL, &generation) == INGOT_ERROR_ARGUMENT);
  CHECK(strstr(ingot_language_last_error(), "token -1") != NULL);
  CHECK(ingot_generation_start(model, prompt, 3, &options, &generation) == INGOT_ERROR_ARGUMENT);
  CHECK(ingot_generation_start(NULL, prompt, 3, NULL, &generation) == INGOT_ERROR_ARGUMENT);
  /* Each library keeps its own message. */
  CHECK(strlen(ingot_last_error()) == 0);
}

static int32_t likeliest_after_prompt(const ingot_language_model* model) {
  const size_t vocabulary = (size_t)ingot_language_model_vocabulary(model);
  float* logits = malloc(2 * vocabulary * sizeof(float));
  const float* last = logits + vocabulary;
  ingot_sequence* sequence = NULL;
  int32_t best = 0;
  CHECK(ingot_sequence_start(model, &sequence) == INGOT_OK);
  CHECK(ingot_sequence_feed(sequence, prompt, 1, logits, vocabulary - 1) == INGOT_ERROR_ARGUMENT);
  CHECK(ingot_sequence_feed(sequence, prompt, 1, logits, vocabulary) == INGOT_OK);
  CHECK(ingot_sequence_feed(sequence, prompt + 1, 2, logits, 2 * vocabulary) == INGOT_OK);
  CHECK(ingot_sequence_length(sequence) == 3);
  for (int32_t token = 0; token < (int32_t)vocabulary; ++token)
    best = last[token] > last[best] ? token : best;
  ingot_sequence_free(sequence);
  free(logits);
  return best;
}

int main(int argc, char** argv) {
  int reports = 0;
  const ingot_language_options opening = {.size = sizeof opening, .progress = count_calls, .user = &reports};
  const ingot_generation_options options = {.size = sizeof options, .max_tokens = 12, .end_tokens = prompt};
  ingot_generation_statistics statistics = {.size = sizeof statistics};
  ingot_language_model* model = NULL;
  ingot_generation* generation = NULL;
  ingot_generation* cancelled = NULL;
  const ingot_piece* piece = NULL;
  char text[1024] = "";

  CHECK(argc == 2 && ingot_language_model_open(argv[1], &opening, &model) == INGOT_OK);
  CHECK(reports > 0 && ingot_language_model_context(model) > 0);
  check_errors(model);
  const int32_t first = likeliest_after_prompt(model);

  CHECK(ingot_generation_start(model, prompt, 3, &options, &generation) == INGOT_OK);
  CHECK(ingot_generation_start(model, prompt, 2, NULL, &cancelled) == INGOT_OK);
  ingot_language_model_free(model);
  for (int count = 0; CHECK(ingot_generation_next(generation, &piece) == INGOT_OK), piece != NULL; ++count) {
    CHECK(piece->token_count == 1 && (count > 0 || piece->tokens[0] == first));
    printf("%d ", (int)piece->tokens[0]);
    strcat(text, piece->text);
  }
  printf("\n%s", text);
  CHECK(ingot_generation_read_statistics(generation, &statistics) == INGOT_OK);
  CHECK(statistics.finish == INGOT_FINISH_MAX_TOKENS && statistics.generated_tokens == 12);
  CHECK(statistics.prompt_tokens == 3 && statistics.reused_tokens == 2);

  ingot_generation_cancel(cancelled);
  CHECK(ingot_generation_next(cancelled, &piece) == INGOT_OK && piece == NULL);
  CHECK(ingot_generation_read_statistics(cancelled, &statistics) == INGOT_OK);
  CHECK(statistics.finish == INGOT_FINISH_CANCELLED);
  ingot_generation_free(cancelled);
  ingot_generation_free(generation);
  return 0;
}
