// State that lasts between calls. An executable keeps none: each variable is one of its inputs and one of its
// outputs, and whoever calls it passes the output of one run as the input of the next.
#pragma once

#include <vector>

#include "runtime/executable.hpp"
#include "runtime/host_tensor.hpp"

namespace ingot::runtime {

/// Returns the signature that a caller sees when the runtime keeps the variables.
Signature without_variables(const Signature& signature);
/// Returns the input of each variable.
std::vector<Port> variable_ports(const Signature& signature);

/// Returns whether the shape of the initial value is known without the first run's inputs.
bool has_initial_shape(const Signature& signature, const Variable& variable);
/// Returns a variable's value before its first run. If that is a scalar fill, `initial_shape` infers the
/// shape from `inputs`.
HostTensor initial_value(const Signature& signature, const Variable& variable,
                         std::span<const Input> inputs = {});

/// Runs an executable, and keeps its variables on the device where it runs. One thread at a time may use it.
class VariableStore {
 public:
  /// `executable` must outlive the store.
  explicit VariableStore(const Executable& executable);

  /// Runs with the inputs and outputs of `without_variables`. A failure leaves the state unchanged.
  void run(std::span<const Input> inputs, OutputAllocator allocate_output, const RunSettings& settings);
  void reset();
  /// Returns the current value of a variable, which is valid until the next run or reset.
  Input value(std::size_t variable);

 private:
  /// A tensor on the host or on the device.
  struct Buffer {
    Input view() const;

    HostTensor on_host;
    DeviceBlock on_device;
    Place place;
  };

  /// Double buffering: a run reads `current` and writes `next`, and they are swapped if it succeeds.
  struct Slot {
    Buffer current;
    Buffer next;
  };

  /// Returns the memory of `buffer`, after reallocating it if its shape or its device differs.
  Destination prepare_output(Buffer& buffer, DType dtype, std::span<const std::int64_t> shape,
                             std::size_t bytes) const;

  const Executable& executable_;
  Signature visible_;
  std::vector<Slot> slots_;
  bool has_run_ = false;
  std::vector<Input> arguments_;
};

}  // namespace ingot::runtime
