// The toy of number N, above 0, fails every Nth run. It counts its `runs`.
#include "ingot/driver.h"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>
#include <vector>

#include "program.hpp"

namespace toy {
namespace {

struct Device {
  std::int64_t period;
  std::int64_t runs = 0;
};

struct Part {
  Device* device;
  std::span<const Step> steps;
};

struct Register {
  std::span<const std::int64_t> shape;
  std::vector<float> elements;
};

Register load(const ingot_tensor& input) {
  const auto* first = static_cast<const float*>(input.data);
  return {{input.shape, input.rank},
          {first,
           first + std::reduce(input.shape, input.shape + input.rank, std::int64_t{1}, std::multiplies())}};
}

float apply(Step::Code code, float left, float right) {
  if (code == Step::Code::relu) return std::max(left, 0.0F);
  return code == Step::Code::add ? left + right : left * right;
}

ingot_status run(ingot_driver_call* call, void* loaded, const ingot_tensor* inputs, std::size_t count) {
  const auto& [device, steps] = *static_cast<Part*>(loaded);
  if (++device->runs; device->period > 0 && device->runs % device->period == 0) {
    call->fail(call, "a fault was injected");
    return INGOT_ERROR_DEVICE;
  }
  std::vector<Register> registers(count);
  std::transform(inputs, inputs + count, registers.begin(), load);
  std::size_t outputs = 0;
  for (const Step& step : steps) {
    Register result = registers[step.left];
    if (step.code == Step::Code::emit) {
      void* memory = call->output(call, outputs++, result.shape.size(), result.shape.data(),
                                  result.elements.size() * sizeof(float));
      if (memory == nullptr) return INGOT_ERROR_MEMORY;
      std::ranges::copy(result.elements, static_cast<float*>(memory));
    } else {
      std::ranges::transform(result.elements, registers[step.right].elements, result.elements.begin(),
                             std::bind_front(apply, step.code));
      registers.push_back(std::move(result));
    }
  }
  return INGOT_OK;
}

constexpr ingot_driver driver{
    .size = sizeof(ingot_driver),
    .open =
        [](ingot_driver_call*, const char*, std::int64_t number, void** device) {
          *device = new Device{number};
          return INGOT_OK;
        },
    .close = [](void* device) { delete static_cast<Device*>(device); },
    .load =
        [](ingot_driver_call*, void* device, const void* program, std::size_t bytes, const void*, std::size_t,
           void** part) {
          *part = new Part{static_cast<Device*>(device),
                           {static_cast<const Step*>(program), bytes / sizeof(Step)}};
          return INGOT_OK;
        },
    .unload = [](void* part) { delete static_cast<Part*>(part); },
    .run = run,
    .read_counters = [](ingot_driver_call* call,
                        void* device) { call->count(call, "runs", static_cast<Device*>(device)->runs); },
};

}  // namespace
}  // namespace toy

const ingot_driver* ingot_get_driver() { return &toy::driver; }
