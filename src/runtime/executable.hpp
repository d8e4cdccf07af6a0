// A loaded model, whatever runs it.
#pragma once

#include <atomic>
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

class Courier;

/// Refers to, and does not own, a function `(index, shape, bytes) -> Destination` that says where an output
/// goes. It is called once for each output, in any order, on the calling thread; what it throws, the run
/// throws. Memory that is where the model runs, and aligned to `abi::alignment`, is written in place.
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

/// A stretch of work on behalf of a run. Those of one lane never overlap. The texts last only for the call.
struct Activity {
  using Clock = std::chrono::steady_clock;

  std::string_view lane;  ///< device 0 (opencl) transfers
  std::string_view name;  ///< upload for part 2
  Clock::time_point begin;
  Clock::time_point end;
};

/// What these point to must last until the run returns.
struct RunSettings {
  /// Carries the values of ports of data types, whose inputs only keep their places.
  Courier* courier = nullptr;
  /// Keeps a module's kernels on the calling thread, for a caller that has other runs for the other cores.
  bool is_serial = false;
  /// Takes the place of the next keys in the executable's own sequence.
  std::optional<abi::RandomKeys> random_keys{};
  /// Hears what the devices of a partitioned model do, on their threads.
  const std::function<void(const Activity&)>* observer = nullptr;
  /// The run throws what a check of this throws. It has then overwritten no input.
  StopFlag* stop = nullptr;
};

/// Any number of threads may run it at once.
class Executable {
 public:
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  virtual ~Executable() = default;

  const Image& image() const { return image_; }
  const Signature& signature() const { return image_.contents().signature; }

  /// Each run takes its random keys from here.
  KeySequence& key_sequence() const { return key_sequence_; }

  /// `inputs` are in signature order. Throws Error.
  virtual void run(std::span<const Input> inputs, OutputAllocator allocate_output,
                   const RunSettings& settings = {}) const = 0;

  /// The most that compute for it on the host.
  virtual std::int64_t threads() const { return 1; }
  /// How many runs at once keep all that it has busy, if each is serial.
  virtual std::int64_t concurrency() const { return 1; }
  /// Empty unless it is partitioned.
  virtual std::vector<DeviceStatus> devices() const { return {}; }

  /// Where inputs and outputs may be, besides the host.
  virtual Place place() const { return {}; }
  // These two give null if that is the host.
  /// Memory for an output that stays there. It may outlive the executable.
  virtual DeviceBlock allocate_on_device(std::size_t /*bytes*/) const { return nullptr; }
  /// For transfers that wait for no run. It must not outlive the executable.
  virtual std::unique_ptr<Stream> open_stream() const { return nullptr; }

 protected:
  explicit Executable(Image image) : image_(std::move(image)) {}

 private:
  Image image_;
  mutable KeySequence key_sequence_;
};

/// Throws LoadError if this machine lacks a processor, a device or a driver that an image needs.
void check_runnable(const Image& image);

/// Throws LoadError. `threads` is as for `choose_thread_count`.
std::shared_ptr<const Executable> load(Image image, std::optional<std::int64_t> threads = std::nullopt);

}  // namespace ingot::runtime
