#include "runtime/cuda/device.hpp"

#include <array>
#include <charconv>
#include <map>

#include "runtime/cuda/api.hpp"
#include "runtime/errors.hpp"

namespace ingot::runtime::cuda {
namespace {

constexpr std::string_view target_prefix = "cuda:sm_";

int device_numbered(int number) {
  int device = 0;
  check(api()->get_device(&device, number), "finding a device");
  return device;
}

/// 90 for sm_90.
int architecture_of(int device) {
  int major = 0;
  int minor = 0;
  check(api()->get_attribute(&major, major_capability, device), "describing a device");
  check(api()->get_attribute(&minor, minor_capability, device), "describing a device");
  return (10 * major) + minor;
}

/// The device's primary context, which other libraries in the process share.
class Context {
 public:
  /// Makes it the calling thread's for a while, and then restores whichever that had.
  class Scope {
   public:
    explicit Scope(const Context& context) : is_pushed_(api()->push_context(context.handle_) == 0) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (Handle popped = nullptr; is_pushed_) api()->pop_context(&popped);
    }

   private:
    bool is_pushed_;
  };

  explicit Context(int device) : device_(device) {
    check(api()->retain_context(&handle_, device), "opening a device");
  }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { api()->release_context(device_); }

 private:
  int device_;
  Handle handle_ = nullptr;
};

class CudaStream final : public Stream {
 public:
  CudaStream(const Context& context, Handle module) : context_(context), module_(module) {
    const Context::Scope scope(context_);
    check(api()->create_stream(&stream_, independent_of_default_stream), "opening a stream");
  }
  CudaStream(const CudaStream&) = delete;
  CudaStream& operator=(const CudaStream&) = delete;
  ~CudaStream() override {
    const Context::Scope scope(context_);
    api()->destroy_stream(stream_);
  }

  void upload(Address destination, std::span<const std::byte> source) override {
    const Context::Scope scope(context_);
    if (!source.empty())
      check(api()->upload(destination, source.data(), source.size(), stream_), "an upload");
    check(api()->wait_for_stream(stream_), "an upload");
  }

  void download(std::span<std::byte> destination, Address source) override {
    const Context::Scope scope(context_);
    if (!destination.empty())
      check(api()->download(destination.data(), source, destination.size(), stream_), "a download");
    check(api()->wait_for_stream(stream_), "a kernel or a download");
  }

  void copy(Address destination, Address source, std::size_t bytes) override {
    const Context::Scope scope(context_);
    if (bytes != 0 && destination != source)
      check(api()->copy(destination, source, bytes, stream_), "a copy");
  }

  void launch(const Dispatch& dispatch) override {
    const Context::Scope scope(context_);
    Handle& function = functions_[dispatch.kernel];
    if (function == nullptr)
      check(api()->get_function(&function, module_, concat("kernel", dispatch.kernel).c_str()),
            "loading a kernel");

    words_.clear();
    for (const std::int64_t address : dispatch.addresses) words_.insert(words_.end(), {address, 0});
    words_.insert(words_.end(), dispatch.integers.begin(), dispatch.integers.end());
    words_.insert(words_.end(), {dispatch.tasks, dispatch.workers,
                                 static_cast<std::int64_t>(dispatch.failure), dispatch.earlier_failures});
    arguments_.clear();
    for (std::int64_t& word : words_) arguments_.push_back(&word);
    check(api()->launch(function, dispatch.blocks(), 1, 1, threads_in_block(dispatch.team), 1, 1, 0, stream_,
                        arguments_.data(), nullptr),
          "a launch");
  }

 private:
  const Context& context_;
  Handle module_;
  Handle stream_ = nullptr;
  std::map<std::int64_t, Handle> functions_;
  std::vector<std::int64_t> words_;
  std::vector<void*> arguments_;
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(std::string_view code) : context_(device_numbered(0)) {
    const Context::Scope scope(context_);
    // A copy is aligned as the driver's reader of ELF wants.
    check(api()->load_module(&module_, std::string(code).c_str()), "loading the kernels");
  }
  CudaDevice(const CudaDevice&) = delete;
  CudaDevice& operator=(const CudaDevice&) = delete;
  ~CudaDevice() override {
    const Context::Scope scope(context_);
    api()->unload_module(module_);
  }

  std::unique_ptr<Stream> open_stream() override { return std::make_unique<CudaStream>(context_, module_); }

  Address allocate(std::size_t bytes) override {
    const Context::Scope scope(context_);
    Pointer memory = 0;
    check(api()->allocate(&memory, bytes), concat("a buffer of ", bytes, " bytes"));
    return memory;
  }

  void release(Address memory) noexcept override {
    const Context::Scope scope(context_);
    api()->wait_for_context();
    api()->free(memory);
  }

 private:
  Context context_;
  Handle module_ = nullptr;
};

}  // namespace

std::vector<DeviceDescription> list_devices() {
  int count = 0;
  if (api() != nullptr) check(api()->count_devices(&count), "counting devices");
  std::vector<DeviceDescription> descriptions;
  for (int number = 0; number < count; ++number) {
    const int device = device_numbered(number);
    std::array<char, 256> name{};
    std::size_t bytes = 0;
    check(api()->get_name(name.data(), name.size() - 1, device), "describing a device");
    check(api()->get_memory(&bytes, device), "describing a device");
    descriptions.push_back(
        {concat(target_prefix, architecture_of(device)), number, name.data(), "gpu", bytes, number == 0});
  }
  return descriptions;
}

void check_device(std::string_view name, const DeviceCode& code) {
  const std::vector<DeviceDescription> devices = list_devices();
  if (devices.empty())
    throw LoadError(concat(name, " is for CUDA, and this machine has no CUDA driver and device"));
  // Machine code runs on the later members of its own family.
  int wanted = 0;
  if (code.target.starts_with(target_prefix))
    std::from_chars(code.target.data() + target_prefix.size(), code.target.data() + code.target.size(),
                    wanted);
  if (const int present = architecture_of(device_numbered(0));
      present / 10 != wanted / 10 || present < wanted) {
    throw LoadError(concat(name, " is for ", code.target, ", and this machine's ", devices.front().name,
                           " needs ", devices.front().target));
  }
}

std::unique_ptr<Device> open_device(std::string_view /*name*/, const DeviceCode& code) {
  return std::make_unique<CudaDevice>(code.kernels);
}

}  // namespace ingot::runtime::cuda
