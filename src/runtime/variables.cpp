#include "runtime/variables.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

/// Repeats `pattern` through `memory`, doubling the filled part with each copy.
void fill_with(std::span<std::byte> memory, std::string_view pattern) {
  if (memory.empty()) return;
  std::memcpy(memory.data(), pattern.data(), pattern.size());
  for (std::size_t filled = pattern.size(); filled < memory.size(); filled *= 2)
    std::memcpy(&memory[filled], memory.data(), std::min(filled, memory.size() - filled));
}

}  // namespace

Signature without_variables(const Signature& signature) {
  const auto others = [&](const std::vector<Port>& ports, std::size_t Variable::* port_index) {
    std::vector<Port> kept;
    for (std::size_t index = 0; index < ports.size(); ++index) {
      if (std::ranges::count(signature.variables, index, port_index) == 0) kept.push_back(ports[index]);
    }
    return kept;
  };
  return {.symbols = signature.symbols,
          .inputs = others(signature.inputs, &Variable::input),
          .outputs = others(without_ranks(signature).outputs, &Variable::output),
          .data_types = signature.data_types};
}

std::vector<Port> variable_ports(const Signature& signature) {
  std::vector<Port> ports;
  ports.reserve(signature.variables.size());
  for (const Variable& variable : signature.variables) ports.push_back(signature.inputs[variable.input]);
  return ports;
}

bool has_initial_shape(const Signature& signature, const Variable& variable) {
  const auto is_constant = [](const Extent& dim) { return std::holds_alternative<std::int64_t>(dim); };
  return !variable.shape.empty() || std::ranges::all_of(signature.inputs[variable.input].dims, is_constant);
}

HostTensor initial_value(const Signature& signature, const Variable& variable,
                         std::span<const Input> inputs) {
  const Port& port = signature.inputs[variable.input];
  const std::vector<std::int64_t> shape =
      variable.shape.empty() ? initial_shape(signature, variable.input, variable.output, inputs)
                             : variable.shape;
  const std::optional<std::int64_t> bytes = size_in_bytes(port.dtype, shape);
  if (!bytes) throw ArgumentError(concat("variable \"", port.name, "\" cannot have shape ", describe(shape)));
  HostTensor value(port.dtype, shape, static_cast<std::size_t>(*bytes));
  fill_with(value.bytes(), variable.bytes);
  return value;
}

Input VariableStore::Buffer::view() const {
  Input input = on_host.view();
  if (!place.is_host()) input.data = on_device.get();
  input.place = place;
  return input;
}

VariableStore::VariableStore(const Executable& executable)
    : executable_(executable),
      visible_(without_variables(executable.signature())),
      slots_(executable.signature().variables.size()) {}

void VariableStore::run(std::span<const Input> inputs, OutputAllocator allocate_output,
                        const RunSettings& settings) {
  if (slots_.empty()) return executable_.run(inputs, allocate_output, settings);
  const Signature& signature = executable_.signature();
  const std::vector<Variable>& variables = signature.variables;
  check_count(visible_, inputs.size());
  arguments_.assign(inputs.begin(), inputs.end());
  // Each variable gets a placeholder input, which the next loop replaces with the variable's value.
  for (const Variable& variable : variables)
    arguments_.insert(arguments_.begin() + static_cast<std::ptrdiff_t>(variable.input),
                      Input{.dtype = DType::f32});
  std::vector<Buffer> replaced;  // An input may point into one of these.
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (!has_run_)
      replaced.push_back(
          std::exchange(slots_[i].current, {initial_value(signature, variables[i], arguments_)}));
    arguments_[variables[i].input] = slots_[i].current.view();
  }

  const auto allocate = [&](std::size_t index, std::span<const std::int64_t> shape, std::size_t bytes) {
    const std::size_t slot = std::ranges::find(variables, index, &Variable::output) - variables.begin();
    if (slot < slots_.size())
      return prepare_output(slots_[slot].next, signature.outputs[index].dtype, shape, bytes);
    const auto is_earlier = [&](const Variable& variable) { return variable.output < index; };
    return allocate_output(index - std::ranges::count_if(variables, is_earlier), shape, bytes);
  };
  executable_.run(arguments_, allocate, settings);
  for (Slot& slot : slots_) std::swap(slot.current, slot.next);
  has_run_ = true;
}

Destination VariableStore::prepare_output(Buffer& buffer, DType dtype, std::span<const std::int64_t> shape,
                                          std::size_t bytes) const {
  const Place place = executable_.place();
  const Input before = buffer.view();
  if (before.data == nullptr || before.place != place || !std::ranges::equal(before.shape, shape)) {
    buffer = {HostTensor(dtype, shape, place.is_host() ? bytes : 0), executable_.allocate_on_device(bytes),
              place};
  }
  return {const_cast<void*>(buffer.view().data), place};
}

void VariableStore::reset() {
  for (Slot& slot : slots_) slot.current = {};
  has_run_ = false;
}

Input VariableStore::value(std::size_t variable) {
  const Signature& signature = executable_.signature();
  Buffer& current = slots_[variable].current;
  if (current.view().data == nullptr && !has_run_)
    current = {initial_value(signature, signature.variables[variable])};
  return current.view();
}

}  // namespace ingot::runtime
