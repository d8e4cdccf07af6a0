// Implements the C API of ingot/runtime.h: loading a module, describing its inputs and outputs, and running
// it in a context.
#include <algorithm>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ingot/runtime.h"
#include "runtime/c/c_boundary.hpp"
#include "runtime/c/c_values.hpp"
#include "runtime/errors.hpp"
#include "runtime/executable.hpp"
#include "runtime/module/variants.hpp"
#include "runtime/system/memory.hpp"
#include "runtime/variables.hpp"

namespace ingot::runtime {
namespace {

/// The descriptions of inputs or outputs as C structures. The table owns the arrays that they point to.
class PortTable {
 public:
  PortTable(const Signature& signature, std::vector<Port> ports) : sources_(std::move(ports)) {
    for (const Port& port : sources_) {
      Dims& dims = dims_.emplace_back();
      for (const Extent& dim : port.dims) {
        const auto* constant = std::get_if<std::int64_t>(&dim);
        dims.shape.push_back(constant != nullptr ? *constant : std::int64_t{INGOT_DYNAMIC});
        dims.text.push_back(strings_.emplace_back(describe(signature, dim)).c_str());
      }
      const bool is_tensor = port.data_type.empty();
      ports_.push_back({port.name.c_str(), is_tensor ? static_cast<ingot_dtype>(port.dtype) : 0,
                        port.dims.size(), dims.shape.data(), dims.text.data(),
                        is_tensor ? nullptr : port.data_type.c_str()});
    }
  }

  std::size_t size() const { return ports_.size(); }
  const ingot_port* find(std::size_t index) const { return index < size() ? &ports_[index] : nullptr; }

 private:
  struct Dims {
    std::vector<std::int64_t> shape;
    std::vector<const char*> text;
  };

  std::vector<Port> sources_;
  std::list<std::string> strings_;
  std::list<Dims> dims_;
  std::vector<ingot_port> ports_;
};

/// The implementation of `ingot_context`. It runs a model on C tensors, and owns the results of its latest
/// run.
class Runner {
 public:
  explicit Runner(std::shared_ptr<const Executable> module)
      : module_(std::move(module)),
        visible_(without_variables(module_->signature())),
        variables_(*module_),
        results_(visible_.outputs.size()) {}

  void run(const ingot_tensor* tensors, std::size_t tensor_count, const ingot_buffer* buffers,
           std::size_t buffer_count) {
    succeeded_ = false;
    const auto previous_marshaller = std::move(marshaller_);
    const auto given = required(buffers, buffer_count, "buffers");
    if (!given.empty() && given.size() != results_.size()) {
      throw ArgumentError(concat("buffer_count is ", given.size(),
                                 "; it must be 0, or the number of outputs, ", results_.size()));
    }
    inputs_.clear();
    for (const ingot_tensor& tensor : required(tensors, tensor_count, "inputs"))
      inputs_.push_back(to_input(tensor));
    run_into(given);
  }

  void run(const ingot_value* values, std::size_t count) {
    succeeded_ = false;
    const auto previous_marshaller = std::move(marshaller_);
    const auto given = required(values, count, "inputs");
    check_count(visible_, count);
    inputs_.assign(count, {.dtype = DType::i64});
    for (std::size_t i = 0; i < count; ++i) {
      const Port& port = visible_.inputs[i];
      if (port.data_type.empty()) inputs_[i] = to_input(ValueMarshaller::tensor_in(given[i], port));
    }
    marshaller_ =
        std::make_unique<ValueMarshaller>(visible_, given, std::bind_front(&Runner::to_input, this));
    run_into({});
    for (std::size_t i = 0; i < results_.size(); ++i) {
      if (const ingot_tensor* tensor = result(i)) marshaller_->output(i).tensor = *tensor;
    }
  }

  StopFlag& stop() { return stop_; }

  const ingot_value* value(std::size_t index) const {
    return succeeded_ && marshaller_ && index < results_.size() ? &marshaller_->output(index) : nullptr;
  }

  const ingot_tensor* result(std::size_t index) const {
    if (!succeeded_ || index >= results_.size()) return nullptr;
    return visible_.outputs[index].data_type.empty() ? &results_[index].tensor : nullptr;
  }

  void reset() { variables_.reset(); }

  ingot_tensor variable(std::size_t index) {
    if (const std::size_t count = module_->signature().variables.size(); index >= count)
      throw ArgumentError(concat("there is no variable ", index, "; the model has ", count));
    return to_c(variables_.value(index));
  }

 private:
  struct OutputSlot {
    ingot_tensor tensor;
    std::vector<std::int64_t> shape;
    Scratch on_host;
    DeviceBlock on_device;
    /// The range of `on_host` or `on_device` that the latest run wrote.
    std::span<const std::byte> owned;
  };

  void run_into(std::span<const ingot_buffer> given) {
    const bool is_on_host = std::ranges::all_of(inputs_, &Place::is_host, &Input::place);
    const ingot_buffer default_buffer{.place = to_c(is_on_host ? Place{} : module_->place())};
    const auto allocate = [&](std::size_t index, std::span<const std::int64_t> shape, std::size_t bytes) {
      return prepare_output(index, shape, bytes, given.empty() ? default_buffer : given[index]);
    };
    variables_.run(inputs_, allocate, {.marshaller = marshaller_.get(), .stop = &stop_});
    succeeded_ = true;
  }

  Input to_input(const ingot_tensor& tensor) const {
    if (owns(tensor.data)) {
      throw ArgumentError(
          "an input lies in an output of this context, which the run would overwrite; copy it first");
    }
    return from_c(tensor);
  }

  bool owns(const void* data) const {
    return std::ranges::any_of(results_, [&](const OutputSlot& result) {
      const std::less<const void*> before;
      const auto memory = result.owned;
      return !before(data, memory.data()) && before(data, memory.data() + memory.size());
    });
  }

  void* reserve(OutputSlot& result, Place place, std::size_t bytes) const {
    result.owned = {};
    mark_as_exported(result.on_device);
    result.on_device.reset();
    if (!place.is_host()) result.on_device = module_->allocate_on_device(bytes);
    std::byte* memory = place.is_host() ? result.on_host.reserve(bytes) : result.on_device.get();
    result.owned = {memory, bytes};
    return memory;
  }

  /// Records an output's shape and returns its memory: the caller's buffer if there is one, and otherwise
  /// memory that the context allocates.
  Destination prepare_output(std::size_t index, std::span<const std::int64_t> shape, std::size_t bytes,
                             ingot_buffer buffer) {
    const Port& port = visible_.outputs[index];
    if (buffer.data != nullptr && buffer.bytes < bytes) {
      throw ArgumentError(concat("output \"", port.name, "\" has shape ", describe(shape), " and needs ",
                                 bytes, " bytes; its buffer has ", buffer.bytes));
    }
    const Place place = from_c(buffer.place);
    if (!place.is_host() && place != module_->place()) {
      throw ArgumentError(concat("the buffer of output \"", port.name, "\" is on ", describe(place),
                                 ", and the model runs on ", describe(module_->place())));
    }
    OutputSlot& result = results_[index];
    void* data = buffer.data != nullptr ? buffer.data : reserve(result, place, bytes);
    result.shape.assign(shape.begin(), shape.end());
    result.tensor = to_c(Input{port.dtype, result.shape, data, 0, place});
    return {data, place};
  }

  std::shared_ptr<const Executable> module_;
  Signature visible_;
  VariableStore variables_;
  std::vector<Input> inputs_;
  std::vector<OutputSlot> results_;
  /// Null unless the latest run came from `ingot_run_values`.
  std::unique_ptr<ValueMarshaller> marshaller_;
  StopFlag stop_;
  bool succeeded_ = false;
};

}  // namespace
}  // namespace ingot::runtime

namespace runtime = ingot::runtime;

struct ingot_module {
  std::shared_ptr<const runtime::Executable> module;
  runtime::PortTable inputs{module->signature(), without_variables(module->signature()).inputs};
  runtime::PortTable outputs{module->signature(), without_variables(module->signature()).outputs};
  runtime::PortTable variables{module->signature(), variable_ports(module->signature())};
};

struct ingot_context {
  runtime::Runner runner;
};

const std::shared_ptr<const runtime::Executable>& runtime::executable_of(const ingot_module& module) {
  return module.module;
}

ingot_status ingot_module_load(const char* path, int threads, ingot_module** module) {
  return runtime::status_of([&] {
    runtime::required(module, "module") = nullptr;
    const auto requested = threads == 0 ? std::nullopt : std::optional<std::int64_t>(threads);
    auto image = runtime::open_best(&runtime::required(path, "path"), requested);
    *module = new ingot_module{runtime::load(std::move(image), requested)};
  });
}

void ingot_module_free(ingot_module* module) { delete module; }

size_t ingot_module_input_count(const ingot_module* module) {
  return module != nullptr ? module->inputs.size() : 0;
}

size_t ingot_module_output_count(const ingot_module* module) {
  return module != nullptr ? module->outputs.size() : 0;
}

const ingot_port* ingot_module_input(const ingot_module* module, size_t index) {
  return module != nullptr ? module->inputs.find(index) : nullptr;
}

const ingot_port* ingot_module_output(const ingot_module* module, size_t index) {
  return module != nullptr ? module->outputs.find(index) : nullptr;
}

size_t ingot_module_variable_count(const ingot_module* module) {
  return module != nullptr ? module->variables.size() : 0;
}

const ingot_port* ingot_module_variable(const ingot_module* module, size_t index) {
  return module != nullptr ? module->variables.find(index) : nullptr;
}

ingot_place ingot_module_place(const ingot_module* module) {
  return runtime::to_c(module != nullptr ? module->module->place() : ingot::Place{});
}

ingot_status ingot_module_seed(ingot_module* module, uint64_t seed) {
  return runtime::status_of([&] { runtime::required(module, "module").module->key_sequence().reseed(seed); });
}

ingot_status ingot_context_create(const ingot_module* module, ingot_context** context) {
  return runtime::status_of([&] {
    runtime::required(context, "context") = nullptr;
    *context = new ingot_context{runtime::Runner(runtime::required(module, "module").module)};
  });
}

void ingot_context_free(ingot_context* context) { delete context; }

ingot_status ingot_run(ingot_context* context, const ingot_tensor* inputs, size_t input_count,
                       const ingot_buffer* buffers, size_t buffer_count) {
  return runtime::status_of(
      [&] { runtime::required(context, "context").runner.run(inputs, input_count, buffers, buffer_count); });
}

const ingot_tensor* ingot_context_output(const ingot_context* context, size_t index) {
  return context != nullptr ? context->runner.result(index) : nullptr;
}

void ingot_context_stop(ingot_context* context) {
  if (context != nullptr) context->runner.stop().raise();
}

void ingot_context_resume(ingot_context* context) {
  if (context != nullptr) context->runner.stop().lower();
}

void ingot_context_reset(ingot_context* context) {
  if (context != nullptr) context->runner.reset();
}

ingot_status ingot_context_variable(ingot_context* context, size_t index, ingot_tensor* value) {
  return runtime::status_of([&] {
    runtime::required(value, "value") = runtime::required(context, "context").runner.variable(index);
  });
}

ingot_status ingot_run_values(ingot_context* context, const ingot_value* inputs, size_t input_count) {
  return runtime::status_of([&] { runtime::required(context, "context").runner.run(inputs, input_count); });
}

const ingot_value* ingot_context_value(const ingot_context* context, size_t index) {
  return context != nullptr ? context->runner.value(index) : nullptr;
}
