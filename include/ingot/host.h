/* Serves modules by name, from one bounded queue. C99; it is part of the runtime library. */
#ifndef INGOT_HOST_H
#define INGOT_HOST_H

#include "ingot/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A serving host. Any number of threads may use it at once. The child of a fork may only free it. */
typedef struct ingot_host ingot_host;

/** A number of seconds that stands for no limit. */
#define INGOT_FOREVER 1e300

/** A zero stands for the default. */
typedef struct ingot_host_options {
  size_t size;          /**< of this structure */
  int64_t threads;      /**< the cores that all its models share; by default, all that this process may use */
  int64_t capacity;     /**< the most requests that may be waiting for their answers; by default, 1024 */
  int64_t trace_events; /**< the number of recent events to keep for a trace */
} ingot_host_options;

/** `options` may be null. On failure `*host` is null. */
ingot_status ingot_host_create(const ingot_host_options* options, ingot_host** host);

/**
 * Ignores null. Returns when every request is answered. Until then callbacks may still use the host, which
 * accepts no more requests. If a callback calls this, it returns at once, and the other answers follow.
 */
void ingot_host_free(ingot_host* host);

/* Models */

/** Promises that a model treats each row along a symbolic dim by itself, so that requests may share a run. */
typedef struct ingot_batching {
  size_t size;         /**< of this structure */
  int64_t rows;        /**< the most rows in a batch; a request that has more runs alone */
  double wait_seconds; /**< how long a request waits for others, even if a core is free */
  const char* dim;     /**< the batch dim's name, or null for the first dim of the first input */
} ingot_batching;

/**
 * A host keeps no state: each variable `v` of the module is an input of a request, and `v.next` an output.
 * The module replaces any of the same name, and the caller may free it at once. `batching` may be null.
 */
ingot_status ingot_host_add(ingot_host* host, const char* name, const ingot_module* module,
                            const ingot_batching* batching);

/** Returns at once. The module still runs the requests that it has accepted, and is freed after the last. */
ingot_status ingot_host_remove(ingot_host* host, const char* name);

/* Requests */

/** A host numbers its requests from 1. */
typedef uint64_t ingot_request;

typedef struct ingot_answer {
  ingot_request request;
  ingot_status status;
  const char* message;         /**< why it failed, or empty */
  const ingot_tensor* outputs; /**< in the module's order, in the host's memory */
  size_t output_count;         /**< 0 if it failed */
} ingot_answer;

/**
 * The answer lasts only for the call. Callbacks run one at a time, on a thread of the host. A callback may
 * call any function here, but must not wait for another answer.
 */
typedef void (*ingot_callback)(void* user, const ingot_answer* answer);

/**
 * Checks and copies `inputs`, which are in the module's order and in the host's memory. If this succeeds, the
 * callback is called exactly once, perhaps before it returns; otherwise never. `request` may be null.
 */
ingot_status ingot_host_submit(ingot_host* host, const char* name, const ingot_tensor* inputs,
                               size_t input_count, double timeout_seconds, ingot_callback callback,
                               void* user, ingot_request* request);

/** Returns 1 if the request was still unanswered, and otherwise 0. After a 1, the answer is
 * INGOT_ERROR_CANCELLED. */
int ingot_host_cancel(ingot_host* host, ingot_request request);

/** Holds an answer, once there is one. It may outlive its host. */
typedef struct ingot_future ingot_future;

/** Works like `ingot_host_submit`. On failure `*future` is null. */
ingot_status ingot_host_submit_future(ingot_host* host, const char* name, const ingot_tensor* inputs,
                                      size_t input_count, double timeout_seconds, ingot_future** future,
                                      ingot_request* request);

/** Returns null if there is no answer within `seconds`. The answer lasts as long as the future. */
const ingot_answer* ingot_future_wait(ingot_future* future, double seconds);

/** Ignores null. Neither waits for the request nor cancels it. */
void ingot_future_free(ingot_future* future);

/* Monitoring */

/** Each accepted request is waiting or running, or has ended in one of four ways. */
typedef struct ingot_host_counters {
  size_t size; /**< of this structure, which the caller sets */
  int64_t accepted;
  int64_t refused; /**< because the queue was full */
  int64_t waiting;
  int64_t running;
  int64_t succeeded;
  int64_t failed;
  int64_t cancelled;
  int64_t expired;
  int64_t runs; /**< runs of modules; a batch counts as one */
} ingot_host_counters;

/** Reads the counters of one module or, if `name` is null, the totals over all that the host has ever had. */
ingot_status ingot_host_read_counters(const ingot_host* host, const char* name,
                                      ingot_host_counters* counters);

/** Writes the latest events in Chrome's trace event format. */
ingot_status ingot_host_save_trace(const ingot_host* host, const char* path);

#ifdef __cplusplus
}
#endif

#endif
