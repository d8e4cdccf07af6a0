// OpenCL 1.2 has buffers and no pointers, so an address is the number of a buffer above an offset into it.
#include "runtime/opencl/device.hpp"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "runtime/errors.hpp"
#include "runtime/opencl/api.hpp"

namespace ingot::runtime::opencl {
namespace {

constexpr unsigned offset_bits = 40;

using Owned = std::unique_ptr<void, Api::Action>;

template <class Create, class... Arguments>
Owned create(Create function, Api::Action release, std::string_view action, Arguments... arguments) {
  Status status = 0;
  Owned handle(function(arguments..., &status), release);
  check(status, action);
  return handle;
}

/// What a function lists, if it is called once for the size and once more for the items.
template <class List, class Size, class Function, class... Arguments>
List listed(Function function, Arguments... arguments) {
  Size size = 0;
  if (function(arguments..., 0, nullptr, &size) != 0 || size == 0) return {};
  List items(size, {});
  check(function(arguments..., size, items.data(), nullptr), "describing itself");
  return items;
}

template <class Function, class... Arguments>
std::string text_of(Function function, Arguments... arguments) {
  const auto text = listed<std::string, std::size_t>(function, arguments...);
  return text.substr(0, text.find('\0'));
}

std::uint64_t number_of(Handle device, Property property) {
  std::uint64_t value = 0;
  check(api()->get_device_info(device, property, sizeof value, &value, nullptr), "describing a device");
  return value;
}

std::vector<Handle> all_devices() {
  // Some drivers fault if two threads are the first to ask.
  static const std::vector<Handle> devices = [] {
    std::vector<Handle> found;
    if (api() == nullptr) return found;
    for (Handle platform : listed<std::vector<Handle>, Count>(api()->get_platforms))
      std::ranges::copy(listed<std::vector<Handle>, Count>(api()->get_devices, platform, all_types),
                        std::back_inserter(found));
    return found;
  }();
  return devices;
}

/// Null if there is none.
Handle chosen_device() {
  const std::vector<Handle> devices = all_devices();
  if (const char* wanted = std::getenv("INGOT_OPENCL_DEVICE"); wanted != nullptr && *wanted != '\0') {
    for (std::size_t i = 0; i < devices.size(); ++i) {
      if (wanted == std::to_string(i)) return devices[i];
    }
    return nullptr;
  }
  const auto gpu = std::ranges::find_if(
      devices, [](Handle device) { return (number_of(device, Property::type) & gpu_type) != 0; });
  if (gpu != devices.end()) return *gpu;
  return devices.empty() ? nullptr : devices.front();
}

class OpenClDevice final : public Device {
 public:
  OpenClDevice(std::string_view name, std::string_view source)
      : device_(chosen_device()),
        context_(create(api()->create_context, api()->release_context, "opening a device", nullptr, 1,
                        &device_, nullptr, nullptr)),
        program_(build(name, source)) {}

  std::unique_ptr<Stream> open_stream() override;

  Address allocate(std::size_t bytes) override {
    if (const std::uint64_t most = number_of(device_, Property::largest_allocation); bytes > most) {
      throw MemoryError(concat("out of memory: the model needs a buffer of ", bytes,
                               " bytes, and the OpenCL device allows ", most));
    }
    Owned buffer = create(api()->create_buffer, api()->release_buffer, "a buffer", context_.get(), read_write,
                          bytes, nullptr);
    const std::scoped_lock lock(mutex_);
    Address number = 1;
    while (buffers_.contains(number)) ++number;
    buffers_.emplace(number, std::move(buffer));
    return number << offset_bits;
  }

  void release(Address memory) noexcept override {
    const std::scoped_lock lock(mutex_);
    buffers_.erase(memory >> offset_bits);
  }

  /// The buffer, which is null for no address, and the offset.
  std::pair<Handle, std::size_t> locate(Address address) {
    const std::scoped_lock lock(mutex_);
    const auto found = buffers_.find(address >> offset_bits);
    return {found != buffers_.end() ? found->second.get() : nullptr, address % (Address{1} << offset_bits)};
  }

  Owned create_kernel(std::int64_t number) const {
    return create(api()->create_kernel, api()->release_kernel, "loading a kernel", program_.get(),
                  concat("kernel", number).c_str());
  }

 private:
  Owned build(std::string_view name, std::string_view source) const {
    const char* text = source.data();
    const std::size_t length = source.size();
    Owned program = create(api()->create_program, api()->release_program, "reading the kernels",
                           context_.get(), 1, &text, &length);
    const bool can_round =
        (number_of(device_, Property::single_precision) & correctly_rounded_divide_sqrt) != 0;
    const char* const options = can_round ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    if (api()->build_program(program.get(), 1, &device_, options, nullptr, nullptr) != 0) {
      throw LoadError(concat(text_of(api()->get_device_info, device_, Property::name),
                             " cannot compile the kernels of ", name, ":\n",
                             text_of(api()->get_build_info, program.get(), device_, Property::build_log)));
    }
    return program;
  }

  Handle device_;
  Owned context_;
  Owned program_;
  std::mutex mutex_;
  std::map<Address, Owned> buffers_;
};

class OpenClStream final : public Stream {
 public:
  OpenClStream(OpenClDevice& device, Owned queue)
      : device_(device), queue_(std::move(queue)), failure_(device) {
    clear_failure();
  }
  OpenClStream(const OpenClStream&) = delete;
  OpenClStream& operator=(const OpenClStream&) = delete;
  ~OpenClStream() override { api()->finish(queue_.get()); }

  void upload(Address destination, std::span<const std::byte> source) override {
    if (source.empty()) return;
    const auto [buffer, offset] = device_.locate(destination);
    check(api()->write_buffer(queue_.get(), buffer, 1, offset, source.size(), source.data(), 0, nullptr,
                              nullptr),
          "an upload");
  }

  void download(std::span<std::byte> destination, Address source) override {
    if (destination.empty()) return;
    const auto [buffer, offset] = device_.locate(source);
    check(api()->read_buffer(queue_.get(), buffer, 1, offset, destination.size(), destination.data(), 0,
                             nullptr, nullptr),
          "a download");
  }

  void copy(Address destination, Address source, std::size_t bytes) override {
    if (bytes == 0 || destination == source) return;
    const auto [to, to_offset] = device_.locate(destination);
    const auto [from, from_offset] = device_.locate(source);
    check(api()->copy_buffer(queue_.get(), from, to, from_offset, to_offset, bytes, 0, nullptr, nullptr),
          "a copy");
  }

  void launch(const Dispatch& dispatch) override {
    if (!kernels_.contains(dispatch.kernel))
      kernels_.emplace(dispatch.kernel, device_.create_kernel(dispatch.kernel));
    Handle kernel = kernels_.at(dispatch.kernel).get();
    Count number = 0;
    const auto pass = [&](auto value) {
      static_assert(sizeof(decltype(value)) == sizeof(Address));
      check(api()->set_argument(kernel, number++, sizeof(Address), static_cast<const void*>(&value)),
            "passing an argument");
    };
    for (const Address address : dispatch.addresses) {
      const auto [buffer, offset] = device_.locate(address);
      pass(buffer);
      pass(offset);
    }
    std::ranges::for_each(dispatch.integers, pass);
    pass(dispatch.tasks);
    pass(dispatch.workers);
    pass(device_.locate(failure_.address()).first);
    pass(dispatch.earlier_failures);

    const std::size_t block = threads_in_block(dispatch.team);
    const std::size_t threads = dispatch.blocks() * block;
    check(api()->run_kernel(queue_.get(), kernel, 1, nullptr, &threads, &block, 0, nullptr, nullptr),
          "a launch");
  }

  void wait() override { check(api()->finish(queue_.get()), "a kernel or a copy"); }

  std::uint32_t take_failure() override {
    std::uint32_t number = 0;
    download(std::as_writable_bytes(std::span(&number, 1)), failure_.address());
    if (number != 0) clear_failure();
    return number;
  }

 private:
  void clear_failure() {
    static constexpr std::uint32_t none = 0;
    OpenClStream::upload(failure_.reserve(sizeof none), std::as_bytes(std::span(&none, 1)));
  }

  OpenClDevice& device_;
  Owned queue_;
  DeviceMemory failure_;
  /// A kernel holds its arguments, so streams cannot share one.
  std::map<std::int64_t, Owned> kernels_;
};

std::unique_ptr<Stream> OpenClDevice::open_stream() {
  return std::make_unique<OpenClStream>(*this, create(api()->create_queue, api()->release_queue,
                                                      "opening a queue", context_.get(), device_, 0));
}

}  // namespace

std::vector<DeviceDescription> list_devices() {
  std::vector<DeviceDescription> descriptions;
  for (Handle device : all_devices()) {
    const Flags type = number_of(device, Property::type);
    const char* const other = (type & cpu_type) != 0 ? "cpu" : "accelerator";
    descriptions.push_back({"opencl", std::ssize(descriptions),
                            text_of(api()->get_device_info, device, Property::name),
                            (type & gpu_type) != 0 ? "gpu" : other,
                            number_of(device, Property::global_memory), device == chosen_device()});
  }
  return descriptions;
}

void check_device(std::string_view name, const DeviceCode& /*code*/) {
  if (api() == nullptr)
    throw LoadError(concat(name, " is for OpenCL, and this machine has no libOpenCL.so.1"));
  if (all_devices().empty())
    throw LoadError(concat(name, " is for OpenCL, and this machine has no OpenCL device"));
  if (chosen_device() == nullptr) {
    throw LoadError(concat("INGOT_OPENCL_DEVICE is not the number of a device, from 0 to ",
                           all_devices().size() - 1, "; `ingot devices` lists them"));
  }
}

std::unique_ptr<Device> open_device(std::string_view name, const DeviceCode& code) {
  return std::make_unique<OpenClDevice>(name, code.kernels);
}

}  // namespace ingot::runtime::opencl
