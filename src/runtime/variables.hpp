// State that lasts between calls. An executable keeps none: each variable is one of its inputs and one of its
// outputs, and whoever calls it passes the output of one run as the input of the next.
#pragma once

#include <vector>

#include "runtime/executable.hpp"
#include "runtime/host_tensor.hpp"

namespace ingot::runtime {

/// The signature as a caller sees it when the variables are kept for it.
Signature without_variables(const Signature& signature);
/// The input of each variable.
std::vector<Port> variable_ports(const Signature& signature);

/// Whether the shape of the initial value is known before the first run's inputs are.
bool has_initial_shape(const Signature& signature, const Variable& variable);
/// What a variable holds before its first run. Where a scalar fills it, `initial_shape` finds its shape from
/// `inputs`.
HostTensor initial_value(const Signature& signature, const Variable& variable,
                         std::span<const Input> inputs = {});

/// Runs an executable, and keeps its variables where it runs. One thread at a time may use it.
class VariableStore {
 public:
  /// `executable` must outlive the store.
  explicit VariableStore(const Executable& executable);

  /// The inputs and the outputs are those of `without_variables`. A failure leaves the state as it was.
  void run(std::span<const Input> inputs, OutputAllocator allocate_output, const RunSettings& settings);
  void reset();
  /// The current value of a variable, which lasts until the next run or reset.
  Input value(std::size_t variable);

 private:
  /// A tensor on the host or on the device.
  struct Buffer {
    Input view() const;

    HostTensor on_host;
    DeviceBlock on_device;
    Place place;
  };

  /// A run reads one buffer and writes the other, and they change places when it succeeds.
  struct Slot {
    Buffer current;
    Buffer next;
  };

  Destination receive(Buffer& buffer, DType dtype, std::span<const std::int64_t> shape,
                      std::size_t bytes) const;

  const Executable& executable_;
  Signature visible_;
  std::vector<Slot> slots_;
  bool has_run_ = false;
  std::vector<Input> arguments_;
};

}  // namespace ingot::runtime
