// The execution context of a module. It checks a call's inputs, calls the generated entry point, and
// implements the services that the code calls back (`abi::Host`).
#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "runtime/abi.hpp"
#include "runtime/devices/allowance.hpp"
#include "runtime/devices/device_call.hpp"
#include "runtime/executable.hpp"
#include "runtime/module/heap.hpp"
#include "runtime/signature.hpp"
#include "runtime/system/deep_stack.hpp"
#include "runtime/system/memory.hpp"

namespace ingot::runtime {

class Module;

/// The state of one call at a time. It keeps its memory between calls.
class Context : private abi::Call {
 public:
  /// `module` must outlive the context.
  explicit Context(const Module& module);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Runs the module once. Throws Error, after which the context is still usable.
  void run(std::span<const Input> arguments, OutputAllocator allocate_output,
           const RunSettings& settings = {});

  /// Returns the heap's usage at the end of the latest run. Blocks remain only after a failure or in a
  /// reference cycle.
  Heap::Usage heap_usage() const { return heap_usage_; }

  /// Receives each `abi::Host::mark`, on the calling thread.
  std::function<void(std::int64_t number, const std::int64_t* values)> on_mark;

 private:
  /// An output whose destination is not aligned. Generated code writes `scratch`, which is then copied.
  struct StagedOutput {
    Scratch scratch;
    std::span<std::byte> destination;
  };

  void bind_capacities(std::span<const Input> arguments);
  void run_on_host(std::span<const Input> arguments, Marshaller* marshaller);
  void run_on_device(std::span<const Input> arguments);
  void run_with(Marshaller& marshaller);
  void run_entry();
  void clear_heap() { heap_usage_ = heap_.clear(); }

  // The entries of abi::Host. They may throw: `guarded` keeps exceptions out of generated code.
  std::int32_t parallel_for(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks);
  std::int32_t stoppable_for(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks,
                             std::int64_t work) noexcept;
  const void* poll();
  void* workspace(std::int64_t bytes);
  void* output(std::int64_t index, const std::int64_t* shape);
  void* allocate(std::int64_t bytes);
  void release(void* block);
  void fail(const char* message, std::int64_t count, const char* const* names, const std::int64_t* values);
  void fail_index(const char* check, std::int64_t index, std::int64_t extent);
  void mark(std::int64_t number, const std::int64_t* values) const { on_mark(number, values); }
  template <bool has_contraction>
  const void* launch(const abi::Launch* launch);
  const void* copy(void* destination, const void* source, std::int64_t bytes);
  const void* read(const void* source, std::int64_t bytes);
  const void* run_on_deep_stack(abi::Routine routine, std::int64_t* state);
  const void* lower_floor() { return stack_floor = stack_.lower_floor(); }

  /// Calls a method on behalf of generated code. An exception is stored in `error_`, and null or 0 is
  /// returned.
  template <auto method, typename Result, typename... Arguments>
  static Result guarded(abi::Call* call, Arguments... arguments) noexcept;

  static const abi::Host host_table;

  const Module& module_;
  std::vector<const void*> input_data_;
  std::vector<std::int64_t> dim_values_;
  /// The memory of the input that each output is appended to in place, or null.
  std::vector<void*> in_place_;
  std::vector<StagedOutput> staged_;
  /// A record for each input and then each output. Only those of data types are used.
  std::vector<abi::Value> port_records_;
  Scratch arena_;
  Charge arena_charge_;
  Heap heap_;
  Heap::Usage heap_usage_;
  DeepStack stack_;
  /// Null unless the kernels run on a device.
  std::unique_ptr<DeviceCall> device_;

  // The remaining members are valid during one call.
  const OutputAllocator* allocate_output_ = nullptr;
  StopFlag* stop_ = nullptr;
  std::exception_ptr error_;
};

}  // namespace ingot::runtime
