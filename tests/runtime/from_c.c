/* Compiled as strict C99, which proves the headers. */
#include "ingot/host.h"
#include "ingot/runtime.h"

/* Runs model/model.cpp, from the file at `path`, on one pair of numbers. */
ingot_status divide_from_c(const char* path, float x, float y, float* quotient) {
  const int64_t one = 1;
  const int64_t three = 3;
  const int64_t extra[3] = {0};
  const ingot_tensor inputs[] = {
      {INGOT_F32, 1, &one, &x}, {INGOT_F32, 1, &one, &y}, {INGOT_I64, 1, &three, extra}};

  ingot_module* module = NULL;
  ingot_context* context = NULL;
  ingot_status status = ingot_module_load(path, 0, &module);
  if (status == INGOT_OK) status = ingot_context_create(module, &context);
  if (status == INGOT_OK) status = ingot_run(context, inputs, 3, NULL, 0);
  if (status == INGOT_OK) *quotient = *(const float*)ingot_context_output(context, 0)->data;
  ingot_context_free(context);
  ingot_module_free(module);
  return status;
}
