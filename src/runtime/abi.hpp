// The ABI between generated code and its host, which is whatever runs it. Stored code cannot be migrated, so
// these structures only grow at their ends. Every field is one machine word.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::abi {

struct Call;

/// Runs tasks [begin, end) of a kernel and returns 0, or a positive number that identifies a failed check.
/// Ranges that run at the same time have different `worker`s, all below `Call::workers`. The arguments are
/// followed by two words for each check, in which a failed bounds check stores the index and the extent.
using Kernel = std::int32_t (*)(const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                                std::int64_t worker);

/// A kernel launch on a device. More words follow it in memory: the kernel's address arguments, its integer
/// arguments, and the message of each of its checks.
struct Launch {
  std::int64_t kernel;
  std::int64_t threads_per_task;  ///< the threads that share a task
  std::int64_t tasks;
  std::int64_t workers;
  // These three are the lengths of the arrays that follow.
  std::int64_t addresses;
  std::int64_t integers;
  std::int64_t failures;
};

/// The record in which a device's kernels report the first check that fails. Only a bounds check sets `index`
/// and `extent`.
struct Failure {
  std::int64_t number = 0;
  std::int64_t index = 0;
  std::int64_t extent = -1;
};

/// The status of a kernel whose call was stopped.
inline constexpr std::int32_t stopped = -1;

/// The header that precedes each reference-counted block from `Host::allocate`. Device memory has no header.
struct Header {
  std::int64_t for_host;  ///< private to the allocator
  /// The number of `Value`s at the start of the block, initially 0. Freeing the block releases their owners.
  std::int64_t values;
  std::int64_t count;  ///< the reference count, initially 1
};

/// A tensor or an object, as a field of a record. A record is an array of these, followed by the extents of
/// all its tensors. An input or output of a data type is a record with one field.
struct Value {
  /// The block to which this value holds a reference, or null. An object's owner is the record of its fields.
  void* owner;
  /// A tensor's address, the number of a constructor, or a function's code.
  std::int64_t word;
};

/// A generated function that takes a pointer to its own state. Its result means the same as an `Entry`'s.
using Routine = std::int32_t (*)(Call*, std::int64_t* state);

/// The table of services that generated code may call. Memory is aligned to 64 bytes. A function that returns
/// memory returns null only on failure, even for 0 bytes, and has then recorded the reason itself.
struct Host {
  std::int64_t size;  ///< of this table, in bytes

  /// Runs tasks [0, tasks) and returns 0, or the status of a range that failed.
  std::int32_t (*parallel_for)(Call*, Kernel, const std::int64_t* arguments, std::int64_t tasks);

  /// Returns the arena. Generated code requests it at most once per call.
  void* (*workspace)(Call*, std::int64_t bytes);

  /// Returns the memory for an output. Generated code requests each output once. The signature has its dtype
  /// and rank.
  void* (*output)(Call*, std::int64_t index, const std::int64_t* shape);

  /// Allocates a block whose size depends on data. Blocks that are not released are freed when the call ends.
  void* (*allocate)(Call*, std::int64_t bytes);
  void (*release)(Call*, void* memory);  ///< drops one reference; ignores null

  /// Records why the call fails: a message, and the `count` dims that explain it.
  void (*fail)(Call*, const char* message, std::int64_t count, const char* const* names,
               const std::int64_t* values);

  /// Reports the call's progress. Only code that was compiled for profiling calls this.
  void (*mark)(Call*, std::int64_t number, const std::int64_t* values);

  // The next four functions serve modules whose kernels run on a device. The weights, the inputs and all
  // memory from this table are then device memory, which only these functions can access. Each returns null
  // if it fails.
  const void* (*launch)(Call*, const Launch*);
  const void* (*copy)(Call*, void* destination, const void* source, std::int64_t bytes);
  /// Waits for the device, and returns a host copy of at most 8 bytes, which is valid until the next read.
  const void* (*read)(Call*, const void* source, std::int64_t bytes);
  /// Performs a launch whose last word is followed by a `Contraction` (contraction.hpp).
  const void* (*launch_contraction)(Call*, const Launch*);

  // The next two functions serve modules that have closures or recursion. Each returns null if it fails.
  /// Runs a routine on a stack that has room for deep recursion.
  const void* (*run_on_deep_stack)(Call*, Routine, std::int64_t* state);
  /// Extends the usable stack. A function calls this if its frame is below `Call::stack_floor`.
  const void* (*lower_floor)(Call*);

  /// Returns null if the call must stop. Loops and functions call this periodically.
  const void* (*poll)(Call*);
  /// Works like `parallel_for`, but may return `stopped` with tasks left undone. `work` estimates the
  /// operations of all the tasks.
  std::int32_t (*stoppable_for)(Call*, Kernel, const std::int64_t* arguments, std::int64_t tasks,
                                std::int64_t work);
  /// Records that an index is out of range. `check` is an encoded `IndexCheck` (bad_index.hpp).
  void (*fail_index)(Call*, const char* check, std::int64_t index, std::int64_t extent);
};

/// The keys from which a run derives all its random numbers.
struct RandomKeys {
  std::uint64_t fresh;       ///< for the nodes that have no seed
  std::uint64_t repeatable;  ///< for the nodes that have seeds of their own
};

/// The part of a call's context that generated code reads. The host keeps its own state after it.
struct Call {
  const Host* host;
  const std::byte* weights;
  const void* const* inputs;  ///< dense, row-major and aligned to their elements, in signature order
  const std::int64_t* dims;   ///< each symbol's value, and then the capacity of each `Growth`'s input
  std::int64_t workers;
  const std::byte* stack_floor;
  RandomKeys random_keys;
};

/// Runs the model. Returns 0, or 1 once the reason for a failure is recorded.
using Entry = std::int32_t (*)(Call*);
inline constexpr const char* entry_name = "ingot_main";

inline constexpr std::int64_t alignment = 64;

/// The host refuses an input dim above this, and generated code relies on that.
inline constexpr std::int64_t largest_dim = (std::int64_t{1} << 40) - 1;

}  // namespace ingot::abi
