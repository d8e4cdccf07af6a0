/* Runs the model that examples/builder saves, with the runtime alone. */
#include <ingot/runtime.h>
#include <stdio.h>

int main(int argument_count, char** arguments) {
  if (argument_count != 2) {
    fprintf(stderr, "usage: %s perceptron.ingot\n", arguments[0]);
    return 2;
  }
  const float bits[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
  const int64_t shape[] = {4, 2};
  const ingot_tensor input = {.dtype = INGOT_F32, .rank = 2, .shape = shape, .data = bits};

  ingot_module* module = NULL;
  ingot_context* context = NULL;
  ingot_status status = ingot_module_load(arguments[1], 0, &module);
  if (status == INGOT_OK) status = ingot_context_create(module, &context);
  if (status == INGOT_OK) status = ingot_run(context, &input, 1, NULL, 0);

  if (status == INGOT_OK) {
    const float* result = ingot_context_output(context, 0)->data;
    for (int row = 0; row < 4; ++row) printf("%g xor %g = %g\n", bits[row][0], bits[row][1], result[row]);
  } else {
    fprintf(stderr, "error: %s\n", ingot_last_error());
  }
  ingot_context_free(context);
  ingot_module_free(module);
  return status != INGOT_OK;
}
