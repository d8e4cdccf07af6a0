// The contract between generated code and whatever runs it. Stored code cannot be migrated, so these
// structures only grow at their ends. Every field is one machine word.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::abi {

struct Call;

/// Runs tasks [begin, end) of a kernel and returns 0, or a positive number that names a failed check.
/// Ranges that run at the same time have different `worker`s, all below `Call::workers`. Two words for each
/// check follow the arguments, where the check of an index that fails leaves the index and the extent.
using Kernel = std::int32_t (*)(const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                                std::int64_t worker);

/// A kernel for a device to run. Words follow it: the addresses and the integers that are its arguments, and
/// the message of each of its checks.
struct Launch {
  std::int64_t kernel;
  std::int64_t threads_per_task;  ///< the threads that share a task
  std::int64_t tasks;
  std::int64_t workers;
  std::int64_t addresses;
  std::int64_t integers;
  std::int64_t failures;
};

/// Where a device's kernels report the first check that fails. Only that of an index sets the last two.
struct Failure {
  std::int64_t number = 0;
  std::int64_t index = 0;
  std::int64_t extent = -1;
};

/// The status of a kernel whose call was stopped.
inline constexpr std::int32_t stopped = -1;

/// What lies just before the memory that `Host::allocate` gives, unless that is a device's.
struct Header {
  std::int64_t for_host;
  /// The memory starts with so many `Value`s, whose owners are released when it is freed. At first 0.
  std::int64_t values;
  std::int64_t count;  ///< at first 1
};

/// A tensor or an object in a record, where the extents of all the tensors follow the last of these. An input
/// or output of a data type is a record of one.
struct Value {
  /// Memory on which this holds a count, or null. That of an object is the record of its fields.
  void* owner;
  /// A tensor's address, the number of a constructor, or a function's code.
  std::int64_t word;
};

/// Generated code that takes its own state along. Returns as an `Entry` does.
using Routine = std::int32_t (*)(Call*, std::int64_t* state);

/// What generated code may ask of its host. Memory is aligned to 64 bytes. A function that returns memory
/// returns null only on failure, even for 0 bytes, and has then recorded the reason itself.
struct Host {
  std::int64_t size;  ///< of this table, in bytes

  /// Runs tasks [0, tasks) and returns 0, or the status of a range that failed.
  std::int32_t (*parallel_for)(Call*, Kernel, const std::int64_t* arguments, std::int64_t tasks);

  /// The arena. Asked for at most once in a call.
  void* (*workspace)(Call*, std::int64_t bytes);

  /// Where to write an output. Asked for once for each; its dtype and rank are in the signature.
  void* (*output)(Call*, std::int64_t index, const std::int64_t* shape);

  /// Memory whose size depends on data. Whatever is not released is freed when the call ends.
  void* (*allocate)(Call*, std::int64_t bytes);
  void (*release)(Call*, void* memory);  ///< gives up one count; ignores null

  /// Records why the call fails: a message, and the `count` dims that explain it.
  void (*fail)(Call*, const char* message, std::int64_t count, const char* const* names,
               const std::int64_t* values);

  /// Says how far the call has come. Only code that was compiled to be measured calls this.
  void (*mark)(Call*, std::int64_t number, const std::int64_t* values);

  // For a module whose kernels run on a device. The weights, the inputs and all memory from this table are
  // then the device's, and only these reach them. Each returns null if it fails.
  const void* (*launch)(Call*, const Launch*);
  const void* (*copy)(Call*, void* destination, const void* source, std::int64_t bytes);
  /// Waits for the device, and gives a copy of at most 8 bytes, which lasts until the next.
  const void* (*read)(Call*, const void* source, std::int64_t bytes);
  /// A launch whose last word is followed by a `Contraction` (contraction.hpp).
  const void* (*launch_contraction)(Call*, const Launch*);

  // For a module that has functions. Each returns null if it fails.
  /// Runs a routine on a stack that has room for deep recursion.
  const void* (*run_on_deep_stack)(Call*, Routine, std::int64_t* state);
  /// A function whose frame is below `Call::stack_floor` asks for this before it goes on.
  const void* (*lower_floor)(Call*);

  /// Returns null if the call is to stop. Loops and functions ask this every so often.
  const void* (*poll)(Call*);
  /// As `parallel_for`, but it may return `stopped` with tasks undone. `work` is roughly their operations.
  std::int32_t (*stoppable_for)(Call*, Kernel, const std::int64_t* arguments, std::int64_t tasks,
                                std::int64_t work);
  /// As `fail`, for an index that is out of range. `check` is an encoded `IndexCheck` (bad_index.hpp).
  void (*fail_index)(Call*, const char* check, std::int64_t index, std::int64_t extent);
};

/// A run derives all its random numbers from these.
struct RandomKeys {
  std::uint64_t fresh;
  std::uint64_t repeatable;  ///< for the nodes that have seeds of their own
};

/// The start of one call's context. The host keeps its own state behind it.
struct Call {
  const Host* host;
  const std::byte* weights;
  const void* const* inputs;  ///< dense, row-major and aligned to their elements, in signature order
  const std::int64_t* dims;   ///< each symbol of the signature, and then the capacity of each growth's input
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
