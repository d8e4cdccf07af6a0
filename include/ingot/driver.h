/* How the runtime reaches a device that Ingot does not know. C99.
 *
 * The driver for the target NAME is the shared library libingot-driver-NAME.so, which exports
 * `ingot_get_driver`. It runs what the back end of that name compiles (ingot/backend.hpp), and needs to link
 * nothing of Ingot's. */
#ifndef INGOT_DRIVER_H
#define INGOT_DRIVER_H

#include "ingot/runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The runtime's callbacks. A driver may use them on the calling thread, until the function that received
 * them returns. */
typedef struct ingot_driver_call {
  size_t size; /**< of this structure, which only grows */
  /** Says why the function is about to fail. The text is copied. */
  void (*fail)(struct ingot_driver_call* call, const char* message);
  /**
   * Returns host memory for an output. Call it only in `run`, once for each output. It reports the error
   * itself and returns null if memory runs out, or if the output cannot have that shape and size.
   */
  void* (*output)(struct ingot_driver_call* call, size_t index, size_t rank, const int64_t* shape,
                  size_t bytes);
  /** Reports a counter. Call it only in `read_counters`. The name is copied. */
  void (*count)(struct ingot_driver_call* call, const char* name, int64_t value);
} ingot_driver_call;

/**
 * Calls about one device never overlap, but may come from different threads. A function that fails returns
 * INGOT_ERROR_DEVICE if the device is at fault, and then the runtime tries a replica on another.
 */
typedef struct ingot_driver {
  size_t size; /**< of this structure, which only grows */

  /** `variant` is what follows the colon in the target, or empty. `number` is 0 unless the user chose one. */
  ingot_status (*open)(ingot_driver_call* call, const char* variant, int64_t number, void** device);
  /** Called after all the device's parts have been unloaded. */
  void (*close)(void* device);

  /** Takes what the back end compiled. The program and the weights stay valid until the part is unloaded. The
   * weights are page-aligned. */
  ingot_status (*load)(ingot_driver_call* call, void* device, const void* program, size_t program_bytes,
                       const void* weights, size_t weight_bytes, void** part);
  void (*unload)(void* part);

  /** The inputs are on the host, and have the part's types in the layouts that the back end asked for. */
  ingot_status (*run)(ingot_driver_call* call, void* part, const ingot_tensor* inputs, size_t input_count);

  /** Reports totals since the device was opened. This pointer may be null. */
  void (*read_counters)(ingot_driver_call* call, void* device);
} ingot_driver;

/** A driver defines this. The table lasts as long as the process. */
const ingot_driver* ingot_get_driver(void);

#ifdef __cplusplus
}
#endif

#endif
