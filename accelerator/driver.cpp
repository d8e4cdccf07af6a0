// The runtime plug-in of npu-sim, which loads and runs compiled parts. It links nothing of Ingot's. A driver
// for real hardware would differ only where this one copies to `tensors` and calls `simulate`.
#include "ingot/driver.h"

#include <algorithm>
#include <new>
#include <string>

#include "device/program.hpp"
#include "device/simulator.hpp"
#include "device/variants.hpp"

namespace npu {
namespace {

/// All that a simulated device keeps between runs.
using Device = Counters;

struct LoadedPart {
  Device& device;
  Program program;
  std::span<const std::byte> constants;
};

/// Runs the body of one of the driver's functions, which no exception may leave.
template <class Body>
ingot_status guarded(ingot_driver_call* call, ingot_status failure, const Body& body) {
  try {
    body();
    return INGOT_OK;
  } catch (const std::bad_alloc&) {
    call->fail(call, "the host has no memory left for the simulation");
    return INGOT_ERROR_MEMORY;
  } catch (const std::exception& error) {
    call->fail(call, error.what());
    return failure;
  }
}

/// A run of one routine on all the samples of its inputs.
class RoutineRun {
 public:
  RoutineRun(const Routine& routine, std::span<const ingot_tensor> inputs)
      : routine_(routine), inputs_(inputs) {
    const ingot_tensor& first = input_at(routine.inputs.front());
    if (routine.is_batched && first.rank > 0) samples_ = first.shape[0];
    for (const Port& port : routine.inputs) {
      const ingot_tensor& input = input_at(port);
      const bool is_wide = input.dtype == INGOT_I32 || input.dtype == INGOT_F32;
      if (is_wide != (port.format == Format::bits32) ||
          !std::ranges::equal(std::span(input.shape, input.rank), shape_of(port)))
        throw Fault("the program was compiled for inputs of other types");
    }
  }

  void run(ingot_driver_call* call, const LoadedPart& part) const {
    std::vector<std::byte*> outputs;
    for (const Port& port : routine_.outputs) {
      const auto shape = shape_of(port);
      outputs.push_back(static_cast<std::byte*>(
          call->output(call, port.index, shape.size(), shape.data(), samples_ * port.bytes())));
      if (outputs.back() == nullptr) throw std::bad_alloc();
    }
    std::vector<std::byte> tensors(routine_.tensor_lines * line_bytes);
    const auto place_of = [&](const Port& port) { return tensors.data() + (port.address * line_bytes); };
    for (Word sample = 0; sample < samples_; ++sample) {
      for (const Port& port : routine_.inputs) {
        const auto* input = static_cast<const std::byte*>(input_at(port).data);
        std::copy_n(input + (sample * port.bytes()), port.bytes(), place_of(port));
      }
      simulate(routine_.instructions, part.constants, tensors, part.device);
      for (auto output = outputs.begin(); const Port& port : routine_.outputs)
        std::copy_n(place_of(port), port.bytes(), *output++ + (sample * port.bytes()));
    }
  }

 private:
  const ingot_tensor& input_at(const Port& port) const {
    if (port.index < 0 || port.index >= std::ssize(inputs_))
      throw Fault("the program was compiled for more inputs");
    return inputs_[port.index];
  }

  std::vector<Word> shape_of(const Port& port) const {
    std::vector<Word> shape = port.shape;
    if (routine_.is_batched) shape.insert(shape.begin(), samples_);
    return shape;
  }

  const Routine& routine_;
  std::span<const ingot_tensor> inputs_;
  Word samples_ = 1;
};

ingot_status open(ingot_driver_call* call, const char* variant, std::int64_t /*number*/, void** device) {
  return guarded(call, INGOT_ERROR_LOAD, [&] {
    if (!overlap_of(variant)) throw Fault(unknown_variant(variant));
    *device = new Device;
  });
}

void close(void* device) { delete static_cast<Device*>(device); }

ingot_status load(ingot_driver_call* call, void* device, const void* program, std::size_t program_bytes,
                  const void* weights, std::size_t weight_bytes, void** part) {
  return guarded(call, INGOT_ERROR_LOAD, [&] {
    const std::span code(static_cast<const std::byte*>(program), program_bytes);
    const std::span constants(static_cast<const std::byte*>(weights), weight_bytes);
    *part = new LoadedPart{*static_cast<Device*>(device), decode(code, std::ssize(constants) / line_bytes),
                           constants};
  });
}

void unload(void* part) { delete static_cast<LoadedPart*>(part); }

/// Runs a part. A `Fault` is an error in the program, and would recur on a replica, so it is not reported as
/// INGOT_ERROR_DEVICE.
ingot_status run(ingot_driver_call* call, void* loaded, const ingot_tensor* inputs, std::size_t count) {
  return guarded(call, INGOT_ERROR_RUN, [&] {
    const auto& part = *static_cast<const LoadedPart*>(loaded);
    for (const Routine& routine : part.program) RoutineRun(routine, {inputs, count}).run(call, part);
  });
}

void read_counters(ingot_driver_call* call, void* device) {
  const Counters& counters = *static_cast<const Device*>(device);
  call->count(call, "cycles", counters.cycles);
  call->count(call, "instructions", counters.instructions);
  call->count(call, "matrix_cycles", counters.matrix_cycles);
  call->count(call, "vector_cycles", counters.vector_cycles);
  call->count(call, "bus_cycles", counters.bus_cycles);
  call->count(call, "load_stall_cycles", counters.stall_cycles[load_queue]);
  call->count(call, "compute_stall_cycles", counters.stall_cycles[compute_queue]);
  call->count(call, "store_stall_cycles", counters.stall_cycles[store_queue]);
  call->count(call, "loaded_bytes", counters.bytes[load_queue]);
  call->count(call, "stored_bytes", counters.bytes[store_queue]);
}

constexpr ingot_driver driver{sizeof(ingot_driver), open, close, load, unload, run, read_counters};

}  // namespace
}  // namespace npu

const ingot_driver* ingot_get_driver() { return &npu::driver; }
