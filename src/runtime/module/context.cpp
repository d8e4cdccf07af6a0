#include "runtime/module/context.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "runtime/bad_index.hpp"
#include "runtime/errors.hpp"
#include "runtime/module/module.hpp"
#include "runtime/records.hpp"
#include "runtime/stopping.hpp"

namespace ingot::runtime {
namespace {

std::size_t checked_size(std::int64_t bytes) {
  if (bytes < 0) throw MemoryError("out of memory: the size of a buffer overflows for these inputs");
  return static_cast<std::size_t>(bytes);
}

/// Generated code treats device addresses as pointers.
void* as_pointer(Address address) { return std::bit_cast<void*>(address); }
Address as_address(const void* pointer) { return std::bit_cast<Address>(pointer); }

}  // namespace

template <auto method, typename Result, typename... Arguments>
Result Context::guarded(abi::Call* call, Arguments... arguments) noexcept {
  auto& context = static_cast<Context&>(*call);
  try {
    return (context.*method)(arguments...);
  } catch (...) {
    if (!context.error_) context.error_ = std::current_exception();
    return Result();
  }
}

constinit const abi::Host Context::host_table{
    .size = sizeof(abi::Host),
    .parallel_for = guarded<&Context::parallel_for>,
    .workspace = guarded<&Context::workspace>,
    .output = guarded<&Context::output>,
    .allocate = guarded<&Context::allocate>,
    .release = guarded<&Context::release>,
    .fail = guarded<&Context::fail>,
    .mark = guarded<&Context::mark>,
    .launch = guarded<&Context::launch<false>>,
    .copy = guarded<&Context::copy>,
    .read = guarded<&Context::read>,
    .launch_contraction = guarded<&Context::launch<true>>,
    .run_on_deep_stack = guarded<&Context::run_on_deep_stack>,
    .lower_floor = guarded<&Context::lower_floor>,
    .poll = guarded<&Context::poll>,
    .stoppable_for = guarded<&Context::stoppable_for>,
    .fail_index = guarded<&Context::fail_index>,
};

Context::Context(const Module& module)
    : abi::Call{.host = &host_table, .weights = module.image().weights().data()},
      module_(module),
      input_data_(module.signature().inputs.size()),
      dim_values_(module.signature().symbols.size() + module.signature().growths.size()),
      in_place_(module.signature().outputs.size()),
      staged_(module.signature().outputs.size()),
      port_records_(input_data_.size() + staged_.size()),
      arena_charge_(module.resources_.allowance) {
  inputs = input_data_.data();
  dims = dim_values_.data();
  if (module.device_ == nullptr) return;
  device_ = std::make_unique<DeviceCall>(*module.device_, input_data_.size(), staged_.size());
  weights = static_cast<const std::byte*>(as_pointer(module.device_weights_->address()));
}

void Context::run(std::span<const Input> arguments, OutputAllocator allocate_output,
                  const RunSettings& settings) {
  Marshaller* const marshaller = settings.marshaller;
  workers = settings.is_serial ? 1 : module_.threads();
  if (marshaller == nullptr) expect_tensors(module_.signature());
  bind_dims(module_.signature(), arguments, dim_values_, module_.place());
  bind_capacities(arguments);
  random_keys = settings.random_keys ? *settings.random_keys : module_.key_sequence().next();
  allocate_output_ = &allocate_output;
  stop_ = settings.stop;
  if (stop_ != nullptr && stop_->is_raised()) throw Stopped();

  const auto abandon = [&] { device_ ? device_->abandon() : clear_heap(); };
  try {
    device_ ? run_on_device(arguments) : run_on_host(arguments, marshaller);
  } catch (const IndexError& error) {
    abandon();
    throw IndexError(error.fault(), module_.signature(), arguments, device_ ? &device_->stream() : nullptr);
  } catch (...) {
    abandon();
    throw;
  }
}

void Context::run_on_host(std::span<const Input> arguments, Marshaller* marshaller) {
  std::ranges::transform(arguments, input_data_.begin(), &Input::data);
  for (StagedOutput& staged : staged_) staged.destination = {};
  marshaller != nullptr ? run_with(*marshaller) : run_entry();
  clear_heap();
  for (const auto& [scratch, destination] : staged_)
    std::copy_n(scratch.capacity().data(), destination.size(), destination.data());
}

void Context::run_on_device(std::span<const Input> arguments) {
  device_->begin();
  for (std::size_t i = 0; i < arguments.size(); ++i)
    input_data_[i] = as_pointer(device_->input(i, arguments[i]));
  run_entry();
  device_->finish();
}

void Context::run_with(Marshaller& marshaller) {
  const Signature& signature = module_.signature();
  RecordWriter writer(heap_);
  for (std::size_t i = 0; i < signature.inputs.size(); ++i) {
    if (signature.inputs[i].data_type.empty()) continue;
    port_records_[i] = marshaller.bring(i, writer).value;
    input_data_[i] = &port_records_[i];
  }
  run_entry();
  for (std::size_t i = 0; i < signature.outputs.size(); ++i) {
    if (signature.outputs[i].data_type.empty()) continue;
    const abi::Value& object = port_records_[input_data_.size() + i];
    marshaller.take(i, {object});
    heap_.release(object.owner);
  }
  writer.release_all();
}

void Context::run_entry() {
  const std::int32_t status = module_.library_.entry()(this);
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  if (status != 0) throw InternalError("the model failed and gave no reason");
}

void Context::bind_capacities(std::span<const Input> arguments) {
  std::size_t position = module_.signature().symbols.size();
  for (const Growth& growth : module_.signature().growths) {
    const Input& input = arguments[growth.input];
    dim_values_[position++] = std::max(input.capacity, input.shape[growth.axis]);
    in_place_[growth.output] = input.capacity > 0 ? const_cast<void*>(input.data) : nullptr;
  }
}

std::int32_t Context::parallel_for(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks) {
  if (workers == 1) return tasks > 0 ? kernel(arguments, 0, tasks, 0) : 0;
  return module_.resources_.pool->parallel_for(kernel, arguments, tasks);
}

// `guarded` returns 0 after an exception, but a kernel status of 0 means success. So this function catches
// its own exceptions.
std::int32_t Context::stoppable_for(abi::Kernel kernel, const std::int64_t* arguments, std::int64_t tasks,
                                    std::int64_t work) noexcept try {
  if (stop_ != nullptr) stop_->check();
  if (stop_ == nullptr || work < 2 * SlicedKernel::slice_work) return parallel_for(kernel, arguments, tasks);
  SlicedKernel sliced(kernel, arguments, tasks, work, *stop_);
  const auto argument = std::bit_cast<std::int64_t>(&sliced);
  const std::int32_t status = parallel_for(SlicedKernel::run, &argument, tasks);
  sliced.throw_if_stopped();
  return status;
} catch (...) {
  error_ = std::current_exception();
  return abi::stopped;
}

const void* Context::poll() {
  if (device_) device_->limit_backlog();
  if (stop_ != nullptr) stop_->check();
  return this;
}

void* Context::workspace(std::int64_t bytes) {
  const std::size_t size = checked_size(bytes);
  arena_charge_.cover(size);
  return device_ ? as_pointer(device_->workspace(size)) : arena_.reserve(size);
}

void* Context::output(std::int64_t index, const std::int64_t* shape) {
  const auto position = static_cast<std::size_t>(index);
  if (in_place_[position] != nullptr) return in_place_[position];
  const Port& port = module_.signature().outputs[position];
  if (!port.data_type.empty()) return &port_records_[input_data_.size() + position];
  const std::span extents(shape, port.dims.size());
  const auto size = size_in_bytes(port.dtype, extents);
  if (!size) {
    throw MemoryError(
        concat("output \"", port.name, "\" would have shape ", describe(extents), ", whose size overflows"));
  }

  const auto bytes = static_cast<std::size_t>(*size);
  const Destination destination = (*allocate_output_)(position, extents, bytes);
  void* memory = destination.data;
  if (memory == nullptr && bytes > 0) {
    throw MemoryError(
        concat("out of memory: cannot allocate ", bytes, " bytes for output \"", port.name, "\""));
  }
  if (device_) return as_pointer(device_->output(position, destination, bytes));
  if (memory != nullptr && reinterpret_cast<std::uintptr_t>(memory) % abi::alignment == 0) return memory;
  StagedOutput& staged = staged_[position];
  staged.destination = {static_cast<std::byte*>(memory), bytes};
  return staged.scratch.reserve(bytes);
}

void* Context::allocate(std::int64_t bytes) {
  return device_ ? as_pointer(device_->allocate(checked_size(bytes))) : heap_.allocate(checked_size(bytes));
}

void Context::release(void* block) { device_ ? device_->release(as_address(block)) : heap_.release(block); }

const void* Context::run_on_deep_stack(abi::Routine routine, std::int64_t* state) {
  std::int32_t status = 0;
  stack_.run([&] {
    stack_floor = stack_.floor();
    status = routine(this, state);
  });
  return status == 0 ? this : nullptr;
}

template <bool has_contraction>
const void* Context::launch(const abi::Launch* launch) {
  device_->launch(*launch, has_contraction);
  return launch;
}

const void* Context::copy(void* destination, const void* source, std::int64_t bytes) {
  device_->copy(as_address(destination), as_address(source), checked_size(bytes));
  return this;
}

const void* Context::read(const void* source, std::int64_t bytes) {
  return device_->read(as_address(source), checked_size(bytes));
}

void Context::fail(const char* message, std::int64_t count, const char* const* names,
                   const std::int64_t* values) {
  std::string text = message;
  for (std::int64_t index = 0; index < count; ++index) {
    text += concat(index == 0 ? " (" : ", ", names[index], " = ", values[index]);
  }
  if (count > 0) text += ")";
  if (!error_) error_ = std::make_exception_ptr(Error(text));
}

void Context::fail_index(const char* check, std::int64_t index, std::int64_t extent) {
  if (!error_) error_ = std::make_exception_ptr(IndexError({IndexCheck::decode(check), index, extent}));
}

}  // namespace ingot::runtime
