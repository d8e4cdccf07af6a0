// The interface of a loaded model. `Module` implements it for one device, and `Executor` for a model that is
// partitioned over several.
#pragma once

#include <chrono>
#include <concepts>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "ingot/device.hpp"
#include "ingot/stop.hpp"
#include "runtime/devices/device_pool.hpp"
#include "runtime/module/image.hpp"
#include "runtime/random.hpp"

namespace ingot::runtime {

class Marshaller;

/// A non-owning reference to a function `(index, shape, bytes) -> Destination` that provides the memory for
/// an output. The function is called once for each output, in any order, on the calling thread, and its
/// exceptions propagate from the run. Memory that is on the model's device and aligned to `abi::alignment` is
/// written in place.
class OutputAllocator {
 public:
  using Shape = std::span<const std::int64_t>;

  template <std::invocable<std::size_t, Shape, std::size_t> Function>
  OutputAllocator(const Function& function)
      : function_(&function),
        call_([](const void* erased, std::size_t index, Shape shape, std::size_t bytes) -> Destination {
          return (*static_cast<const Function*>(erased))(index, shape, bytes);
        }) {}

  Destination operator()(std::size_t index, Shape shape, std::size_t bytes) const {
    return call_(function_, index, shape, bytes);
  }

 private:
  const void* function_;
  Destination (*call_)(const void*, std::size_t, Shape, std::size_t);
};

/// An interval of work for a run, as a trace shows it. Activities in one lane never overlap. The strings are
/// valid only during the observer's call.
struct Activity {
  using Clock = std::chrono::steady_clock;

  std::string_view lane;  ///< such as "device 0 (opencl) transfers"
  std::string_view name;  ///< such as "upload for part 2"
  Clock::time_point begin;
  Clock::time_point end;
};

/// The options of one run. The objects that they point to must live until the run returns.
struct RunSettings {
  /// Converts the inputs and outputs that have data types. The `Input`s at those positions are placeholders.
  Marshaller* marshaller = nullptr;
  /// Keeps a module's kernels on the calling thread, for a caller that has other runs for the other cores.
  bool is_serial = false;
  /// The keys to use instead of the next ones in the executable's own sequence.
  std::optional<abi::RandomKeys> random_keys{};
  /// Receives the activities of a partitioned model's devices, on their threads.
  const std::function<void(const Activity&)>* observer = nullptr;
  /// Stops the run, which then throws what `StopFlag::check` throws. A stopped run has overwritten no input.
  StopFlag* stop = nullptr;
};

/// A loaded model. Any number of threads may run it at once.
class Executable {
 public:
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  const Image& image() const { return image_; }
  virtual const Signature& signature() const { return image_.contents().signature; }

  /// Returns the sequence from which each run takes its random keys.
  virtual KeySequence& key_sequence() const { return key_sequence_; }

  /// Runs the model on `inputs`, which are in signature order. Throws Error.
  virtual void run(std::span<const Input> inputs, OutputAllocator allocate_output,
                   const RunSettings& settings = {}) const = 0;

  /// Returns the maximum number of CPU threads that compute for the model.
  virtual std::int64_t threads() const { return 1; }
  /// Returns how many concurrent serial runs it takes to keep all the model's threads or devices busy.
  virtual std::int64_t concurrency() const { return 1; }
  /// Returns the status of each device of a partitioned model, and nothing for any other model.
  virtual std::vector<DeviceStatus> devices() const { return {}; }

  /// Returns the device on which inputs and outputs may be, besides the host.
  virtual Place place() const { return {}; }
  /// Allocates memory at `place()` for an output, or returns null if that is the host. The memory may outlive
  /// the executable.
  virtual DeviceBlock allocate_on_device(std::size_t /*bytes*/) const { return nullptr; }
  /// Opens a stream for transfers that wait for no run, or returns null if `place()` is the host. The stream
  /// must not outlive the executable.
  virtual std::unique_ptr<Stream> open_stream() const { return nullptr; }

 protected:
  explicit Executable(Image image) : image_(std::move(image)) {}

 private:
  Image image_;
  mutable KeySequence key_sequence_;
};

/// Throws LoadError if this machine lacks a processor, a device or a driver that an image needs.
void check_runnable(const Image& image);

/// Loads an image. `threads` is passed to `choose_thread_count`. Throws LoadError.
std::shared_ptr<const Executable> load(Image image, std::optional<std::int64_t> threads = std::nullopt);

}  // namespace ingot::runtime
