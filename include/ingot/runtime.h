/* Loads and runs a compiled `.ingot` model. C99; needs no compiler and no LLVM. */
#ifndef INGOT_RUNTIME_H
#define INGOT_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ingot_status {
  INGOT_OK = 0,
  INGOT_ERROR_ARGUMENT = 1, /**< an argument, input or buffer that the function or the model does not take */
  INGOT_ERROR_LOAD = 2,     /**< a file that cannot be read, or cannot run on this machine */
  INGOT_ERROR_MEMORY = 3,   /**< memory that the system refuses, or whose size overflows */
  INGOT_ERROR_RUN = 4,      /**< a check in the model failed, such as an index out of range */
  INGOT_ERROR_INTERNAL = 5, /**< a bug in Ingot */
  INGOT_ERROR_DEVICE = 6,   /**< a device or its driver failed */
  INGOT_ERROR_QUEUE_FULL = 7, /**< only from a host */
  INGOT_ERROR_DEADLINE = 8,   /**< only from a host */
  INGOT_ERROR_CANCELLED = 9   /**< a run was stopped, or a host's request was cancelled */
} ingot_status;

/** Returns the message of this thread's latest failure. It is never null, and is valid until the next one. */
const char* ingot_last_error(void);

typedef int32_t ingot_dtype;
enum {
  INGOT_BOOL = 1, /**< one byte, 0 or 1 */
  INGOT_I8 = 2,
  INGOT_I16 = 3,
  INGOT_I32 = 4,
  INGOT_I64 = 5,
  INGOT_U8 = 6,
  INGOT_U16 = 7,
  INGOT_U32 = 8,
  INGOT_U64 = 9,
  INGOT_F16 = 10,
  INGOT_BF16 = 11,
  INGOT_F32 = 12,
  INGOT_F64 = 13,
  INGOT_F8E4M3FN = 14,
  INGOT_F8E4M3FNUZ = 15,
  INGOT_F8E5M2 = 16,
  INGOT_F8E5M2FNUZ = 17,
  INGOT_F8E8M0 = 18,
  /* In the remaining types, each element is stored in the low bits of a byte of its own. */
  INGOT_F6E2M3 = 19,
  INGOT_F6E3M2 = 20,
  INGOT_F4E2M1 = 21,
  INGOT_I4 = 22,
  INGOT_U4 = 23,
  INGOT_I2 = 24,
  INGOT_U2 = 25
};

/** The memory that holds a tensor. Zeros mean the host's. */
typedef struct ingot_place {
  int32_t kind;
  int32_t number; /**< the index among devices of its kind, as `ingot devices` lists them */
} ingot_place;
enum {
  INGOT_HOST = 0,
  INGOT_CUDA = 1,  /**< an address is a pointer in the device's primary context */
  INGOT_OPENCL = 2 /**< an address means something only to Ingot, which gave it as an output */
};

/* Modules */

/** A loaded model. Any number of threads may use it at once. */
typedef struct ingot_module ingot_module;

/** Stands, in a port's shape, for a dim that is known only at run time. */
enum { INGOT_DYNAMIC = -1 };

/** An input or an output of a model. Its pointers last as long as the module. */
typedef struct ingot_port {
  const char* name;
  ingot_dtype dtype;
  size_t rank;
  const int64_t* shape;        /**< each dim, or INGOT_DYNAMIC */
  const char* const* dim_text; /**< each dim as text: "3", "batch", "2*batch" */
  const char* data_type;       /**< null for a tensor; otherwise its name, and the dtype and rank are 0 */
} ingot_port;

/**
 * Loads a file, which holds native code: trust it as you would a shared library. A run uses up to `threads`
 * threads, the caller's included; 0 means all the CPUs that this process may use. On failure `*module` is
 * null.
 */
ingot_status ingot_module_load(const char* path, int threads, ingot_module** module);

/** Ignores null. The module's contexts stay usable until they are freed. */
void ingot_module_free(ingot_module* module);

size_t ingot_module_input_count(const ingot_module* module);
size_t ingot_module_output_count(const ingot_module* module);

/** These return null if the index is out of range. */
const ingot_port* ingot_module_input(const ingot_module* module, size_t index);
const ingot_port* ingot_module_output(const ingot_module* module, size_t index);

/** Variables are state that each context keeps between its runs. They are not inputs or outputs. */
size_t ingot_module_variable_count(const ingot_module* module);
/** Returns null if there is no such variable. */
const ingot_port* ingot_module_variable(const ingot_module* module, size_t index);

/** Returns where the model's kernels run, or the host if the model is spread over several devices. */
ingot_place ingot_module_place(const ingot_module* module);

/**
 * Makes the random operators repeatable: the runs that follow, on any context or host, draw the sequence that
 * belongs to `seed`. Without this, each module draws numbers that no other does.
 */
ingot_status ingot_module_seed(ingot_module* module, uint64_t seed);

/* Running */

/**
 * Holds the model's variables, and the outputs of the latest run, whose memory the next run reuses. Each
 * calling thread needs its own context, and so does each stream of a model that has variables.
 */
typedef struct ingot_context ingot_context;

/** A dense, row-major tensor. `data` is aligned to the elements, and may be null if there are none. */
typedef struct ingot_tensor {
  ingot_dtype dtype;
  size_t rank;
  const int64_t* shape;
  const void* data;
  ingot_place place; /**< the host, or the module's place */
} ingot_tensor;

/** Memory for an output, which must overlap no input or other output. Alignment to 64 bytes saves a copy. */
typedef struct ingot_buffer {
  void* data; /**< null leaves this output to the context */
  size_t bytes;
  ingot_place place; /**< the host, or the module's place; it counts even if `data` is null */
} ingot_buffer;

/** On failure `*context` is null. */
ingot_status ingot_context_create(const ingot_module* module, ingot_context** context);

/** Ignores null. */
void ingot_context_free(ingot_context* context);

/**
 * Runs the model on `inputs`, in the module's order. Pass a buffer for each output, or none at all to leave
 * the outputs to the context, which keeps them on the device if any input is there. A run that is given CUDA
 * memory first waits for the default stream, and every run is complete when it returns. After a failure the
 * context is still usable, its variables are unchanged, and the buffers' contents are undefined.
 */
ingot_status ingot_run(ingot_context* context, const ingot_tensor* inputs, size_t input_count,
                       const ingot_buffer* buffers, size_t buffer_count);

/**
 * Returns an output of the latest run, or null if the run failed or there is no such output. The tensor, and
 * its data if the context owns that, last until the context's next run begins.
 */
const ingot_tensor* ingot_context_output(const ingot_context* context, size_t index);

/**
 * Makes the context's current run, and every later one until `ingot_context_resume`, end early with
 * INGOT_ERROR_CANCELLED. Any thread may call these two, and so may a signal handler. They ignore null.
 */
void ingot_context_stop(ingot_context* context);
void ingot_context_resume(ingot_context* context);

/** Resets the context's variables to their initial values. Ignores null. */
void ingot_context_reset(ingot_context* context);

/**
 * Describes the current value of a variable, which after a run is where the model runs. Its shape and its
 * data last until the context's next run or reset.
 */
ingot_status ingot_context_variable(ingot_context* context, size_t index, ingot_tensor* value);

/* Lists, trees and other values of data types */

/** A tensor on the host, or a constructor and its fields. Values may share fields, but form no cycle. */
typedef struct ingot_value {
  const char* constructor; /**< null for a tensor */
  size_t field_count;
  const struct ingot_value* fields;
  ingot_tensor tensor;
} ingot_value;

/** Works like `ingot_run` with no buffers, for a model whose inputs and outputs may be of data types. */
ingot_status ingot_run_values(ingot_context* context, const ingot_value* inputs, size_t input_count);

/**
 * Works like `ingot_context_output`, after `ingot_run_values`. A value of a data type lasts until the
 * context's next run ends, so it may be an input of that run.
 */
const ingot_value* ingot_context_value(const ingot_context* context, size_t index);

#ifdef __cplusplus
}
#endif

#endif
