#include "runtime/opencl/device.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "runtime/errors.hpp"
#include "runtime/opencl/memory.hpp"

namespace ingot::runtime::opencl {
namespace {

/// Returns the default device, or null if there is none or `INGOT_OPENCL_DEVICE` names none.
cl_device_id chosen_device() {
  const std::vector<cl_device_id> devices = all_devices();
  if (const char* wanted = std::getenv("INGOT_OPENCL_DEVICE"); wanted != nullptr && *wanted != '\0') {
    for (std::size_t i = 0; i < devices.size(); ++i) {
      if (wanted == std::to_string(i)) return devices[i];
    }
    return nullptr;
  }
  const auto gpu = std::ranges::find_if(devices, [](cl_device_id device) {
    return (number_of(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0;
  });
  if (gpu != devices.end()) return *gpu;
  return devices.empty() ? nullptr : devices.front();
}

Place place_of(DeviceNumber number) {
  const std::vector<cl_device_id> devices = all_devices();
  return {Place::Kind::opencl,
          static_cast<int>(number.value_or(std::ranges::find(devices, chosen_device()) - devices.begin()))};
}

class OpenClDevice final : public Device {
 public:
  OpenClDevice(std::string_view name, std::string_view source, Place place)
      : Device(memory_of(place)), program_(build(name, source)) {}

  std::unique_ptr<Stream> open_stream() override;
  OpenClMemory& buffers() const { return static_cast<OpenClMemory&>(*memory()); }

  Owned<cl_kernel> create_kernel(std::int64_t number) const {
    return create(api()->clCreateKernel, api()->clReleaseKernel, "loading a kernel", program_.get(),
                  concat("kernel", number).c_str());
  }

 private:
  Owned<cl_program> build(std::string_view name, std::string_view source) const {
    cl_device_id device = buffers().device();
    const char* text = source.data();
    const std::size_t length = source.size();
    Owned<cl_program> program = create(api()->clCreateProgramWithSource, api()->clReleaseProgram,
                                       "reading the kernels", buffers().context(), 1, &text, &length);
    const bool can_round =
        (number_of(device, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    const char* const options = can_round ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    if (api()->clBuildProgram(program.get(), 1, &device, options, nullptr, nullptr) != CL_SUCCESS) {
      throw LoadError(concat(
          text_of(api()->clGetDeviceInfo, device, CL_DEVICE_NAME), " cannot compile the kernels of ", name,
          ":\n", text_of(api()->clGetProgramBuildInfo, program.get(), device, CL_PROGRAM_BUILD_LOG)));
    }
    return program;
  }

  Owned<cl_program> program_;
};

class OpenClStream final : public Stream {
 public:
  explicit OpenClStream(const OpenClDevice& device)
      : device_(device), memory_(device.buffers()), queue_(memory_.open_queue()), failure_(memory_) {
    clear_failure();
  }
  OpenClStream(const OpenClStream&) = delete;
  OpenClStream& operator=(const OpenClStream&) = delete;
  ~OpenClStream() override { api()->clFinish(queue_.get()); }

  void upload(Address destination, std::span<const std::byte> source) override {
    memory_.upload(queue_.get(), destination, source);
  }

  void download(std::span<std::byte> destination, Address source) override {
    memory_.download(queue_.get(), destination, source);
  }

  void copy(Address destination, Address source, std::size_t bytes) override {
    memory_.copy(queue_.get(), destination, source, bytes);
  }

  void launch(const Dispatch& dispatch) override {
    if (!kernels_.contains(dispatch.kernel))
      kernels_.emplace(dispatch.kernel, device_.create_kernel(dispatch.kernel));
    cl_kernel kernel = kernels_.at(dispatch.kernel).get();
    cl_uint number = 0;
    const auto pass = [&](auto value) {
      static_assert(sizeof(decltype(value)) == sizeof(Address));
      check(api()->clSetKernelArg(kernel, number++, sizeof(Address), static_cast<const void*>(&value)),
            "passing an argument");
    };
    for (const Address address : dispatch.addresses) {
      const auto [buffer, offset] = memory_.locate(address);
      pass(buffer);
      pass(offset);
    }
    std::ranges::for_each(dispatch.integers, pass);
    pass(dispatch.tasks);
    pass(dispatch.workers);
    pass(memory_.locate(failure_.address()).first);
    pass(dispatch.earlier_failures);

    const std::size_t block = threads_in_block(dispatch.threads_per_task);
    const std::size_t threads = dispatch.blocks() * block;
    check(api()->clEnqueueNDRangeKernel(queue_.get(), kernel, 1, nullptr, &threads, &block, 0, nullptr,
                                        nullptr),
          "a launch");
  }

  void wait() override { check(api()->clFinish(queue_.get()), "a kernel or a copy"); }

  abi::Failure take_failure() override {
    abi::Failure failure;
    download(std::as_writable_bytes(std::span(&failure, 1)), failure_.address());
    if (failure.number != 0) clear_failure();
    return failure;
  }

 private:
  void clear_failure() {
    static constexpr abi::Failure none;
    OpenClStream::upload(failure_.reserve(sizeof none), std::as_bytes(std::span(&none, 1)));
  }

  const OpenClDevice& device_;
  OpenClMemory& memory_;
  Owned<cl_command_queue> queue_;
  DeviceMemory failure_;
  /// An OpenCL kernel object stores its arguments, so each stream needs its own.
  std::map<std::int64_t, Owned<cl_kernel>> kernels_;
};

std::unique_ptr<Stream> OpenClDevice::open_stream() { return std::make_unique<OpenClStream>(*this); }

}  // namespace

std::vector<DeviceDescription> list_devices() {
  std::vector<DeviceDescription> descriptions;
  for (cl_device_id device : all_devices()) {
    const cl_device_type type = number_of(device, CL_DEVICE_TYPE);
    const char* const other = (type & CL_DEVICE_TYPE_CPU) != 0 ? "cpu" : "accelerator";
    descriptions.push_back({"opencl", std::ssize(descriptions),
                            text_of(api()->clGetDeviceInfo, device, CL_DEVICE_NAME),
                            (type & CL_DEVICE_TYPE_GPU) != 0 ? "gpu" : other,
                            number_of(device, CL_DEVICE_GLOBAL_MEM_SIZE), device == chosen_device()});
  }
  return descriptions;
}

void check_device(std::string_view name, const DeviceCode& /*code*/, DeviceNumber number) {
  if (api() == nullptr)
    throw LoadError(concat(name, " is for OpenCL, and this machine has no libOpenCL.so.1"));
  if (all_devices().empty())
    throw LoadError(concat(name, " is for OpenCL, and this machine has no OpenCL device"));
  if (!number && chosen_device() == nullptr) {
    throw LoadError(concat("INGOT_OPENCL_DEVICE is not the number of a device, from 0 to ",
                           all_devices().size() - 1, "; `ingot devices` lists them"));
  }
}

std::unique_ptr<Device> open_device(std::string_view name, const DeviceCode& code, DeviceNumber number) {
  return std::make_unique<OpenClDevice>(name, code.kernels, place_of(number));
}

}  // namespace ingot::runtime::opencl
