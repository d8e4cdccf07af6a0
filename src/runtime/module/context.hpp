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

/// The state of one call at a time: the host that generated code sees. It keeps its memory between calls.
class Context : private abi::Call {
 public:
  /// `module` must outlive the context.
  explicit Context(const Module& module);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Throws Error, after which the context is as good as before.
  void run(std::span<const Input> arguments, OutputAllocator allocate_output,
           const RunSettings& settings = {});

  /// Of the latest run. Only a failure, or a cycle of references, leaves any blocks.
  Heap::Usage heap_usage() const { return heap_usage_; }

  /// Hears each `abi::Host::mark`, on the calling thread.
  std::function<void(std::int64_t number, const std::int64_t* values)> on_mark;

 private:
  /// An output on its way to memory that generated code may not write, because it is not aligned.
  struct StagedOutput {
    Scratch scratch;
    std::span<std::byte> destination;
  };

  void bind_capacities(std::span<const Input> arguments);
  void run_on_device(std::span<const Input> arguments);
  void run_with(Courier& courier);
  void run_entry();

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

  template <auto method, typename Result, typename... Arguments>
  static Result guarded(abi::Call* call, Arguments... arguments) noexcept;

  static const abi::Host host_table;

  const Module& module_;
  std::vector<const void*> input_data_;
  std::vector<std::int64_t> dim_values_;
  /// For each output, the memory of the input that it is appended to, or null.
  std::vector<void*> in_place_;
  std::vector<StagedOutput> staged_;
  /// The records of the inputs and then the outputs, for those that are of data types.
  std::vector<abi::Value> port_records_;
  Scratch arena_;
  Charge arena_charge_;
  Heap heap_;
  Heap::Usage heap_usage_;
  DeepStack stack_;
  /// Null unless the kernels run on a device.
  std::unique_ptr<DeviceCall> device_;

  // These last for one call.
  const OutputAllocator* allocate_output_ = nullptr;
  StopFlag* stop_ = nullptr;
  std::exception_ptr error_;
};

}  // namespace ingot::runtime
