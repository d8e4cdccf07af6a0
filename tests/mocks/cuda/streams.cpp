// Streams, their capture, and events.
#include "streams.hpp"

#include <cstdlib>
#include <list>
#include <optional>
#include <thread>
#include <utility>

#include "graphs.hpp"

namespace emulator {
namespace {

struct Capture {
  std::thread::id thread = std::this_thread::get_id();
  std::vector<Work> work;
  bool is_invalidated = false;
};

struct Stream {
  std::vector<Work> queue;
  std::optional<Capture> capture;
};

/// Time is simulated, so that a test can decide whether a kernel or a library is faster.
struct Clock {
  int kernels = 0;
  int library_time = 0;
};

struct Event {
  bool is_timed;
  bool is_recorded = false;
  std::optional<Clock> time;
};

struct Device {
  /// The first is the default stream.
  std::list<Stream> streams{1};
  Clock clock;
  std::map<std::string, int> counts;
};

Device& device() {
  static Device one;
  return one;
}

/// Returns null if there is no such stream.
Stream* stream_of(void* handle) {
  if (reinterpret_cast<std::uintptr_t>(handle) <= 1) return &device().streams.front();
  for (Stream& stream : device().streams) {
    if (&stream == handle) return &stream;
  }
  return nullptr;
}

Status invalidate(Stream& stream) {
  if (!stream.capture) return success;
  stream.capture->is_invalidated = true;
  return unsupported_in_capture;
}

}  // namespace

Status enqueue(void* handle, Work work) {
  Stream* stream = stream_of(handle);
  if (stream == nullptr) return invalid_handle;
  if (stream->capture && stream->capture->is_invalidated) return capture_invalidated;
  (stream->capture ? stream->capture->work : stream->queue).push_back(std::move(work));
  return success;
}

Status finish_stream(void* handle) {
  Stream* stream = stream_of(handle);
  if (stream == nullptr) return invalid_handle;
  if (stream->capture) return invalidate(*stream);
  for (const Work& work : std::exchange(stream->queue, {})) {
    if (const Status status = work.run(); status != success) return status;
  }
  return success;
}

Status finish_all_streams() {
  Status result = success;
  for (Stream& stream : device().streams) result = std::max(result, finish_stream(&stream));
  return result;
}

Status check_outside_capture() {
  for (Stream& stream : device().streams) {
    if (stream.capture && stream.capture->thread == std::this_thread::get_id()) return invalidate(stream);
  }
  return success;
}

Work kernel_work(const Function& function, unsigned blocks, unsigned threads, std::int64_t** arguments) {
  std::vector<std::int64_t> words(function.arguments);
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = *arguments[i];
  return {Work::Kind::kernel, [=] {
            ++device().clock.kernels;
            return run_kernel(function, blocks, threads, words);
          }};
}

Work library_work(int slowness, std::function<Status()> run) {
  return {Work::Kind::library, [slowness, run = std::move(run)] {
            device().clock.library_time += (has_quirk("slow-libraries") ? 20 : 1) + slowness;
            return run();
          }};
}

void tally(const std::string& name, int amount) { device().counts[name] += amount; }

bool has_quirk(std::string_view quirk) {
  const char* quirks = std::getenv("EMULATOR_QUIRKS");
  return quirks != nullptr && std::string_view(quirks).find(quirk) != std::string_view::npos;
}

}  // namespace emulator

using namespace emulator;

// NOLINTBEGIN(readability-identifier-naming, readability-named-parameter): the names are NVIDIA's
extern "C" {

/// Returns the counter with this name, and resets it.
int emulator_count(const char* name) {
  const std::scoped_lock lock(machine().mutex);
  return std::exchange(device().counts[name], 0);
}

int cuStreamCreate(void** stream, unsigned) {
  return in_context([&] { return give(stream, &device().streams.emplace_back()); });
}

int cuStreamDestroy_v2(void* stream) {
  return in_context([&] {
    const Status status = finish_stream(stream);
    device().streams.remove_if([&](const Stream& each) { return &each == stream; });
    return status;
  });
}

int cuStreamSynchronize(void* stream) {
  return in_context([&] {
    tally("waits");
    return finish_stream(stream);
  });
}

int cuLaunchKernel(Function* function, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned,
                   unsigned, unsigned, void* stream, std::int64_t** arguments, void**) {
  return in_context([&] {
    tally("kernel launches");
    if (has_quirk("failing-launches")) return launch_failed;
    return enqueue(stream, kernel_work(*function, blocks, threads, arguments));
  });
}

int cuStreamBeginCapture_v2(void* handle, int) {
  return in_context([&] {
    Stream* stream = stream_of(handle);
    if (stream == nullptr || stream == &device().streams.front() || stream->capture) return illegal_state;
    stream->capture.emplace().is_invalidated = has_quirk("invalidated-captures");
    return success;
  });
}

int cuStreamEndCapture(void* handle, Graph** graph) {
  return in_context([&] {
    Stream* stream = stream_of(handle);
    *graph = nullptr;
    if (stream == nullptr || !stream->capture || stream->capture->thread != std::this_thread::get_id())
      return illegal_state;
    Capture capture = std::move(*stream->capture);
    stream->capture.reset();
    if (capture.is_invalidated) return capture_invalidated;
    *graph = new Graph;
    for (Work& work : capture.work) (*graph)->append({std::move(work)});
    return success;
  });
}

int cuEventCreate(Event** event, unsigned flags) {
  constexpr unsigned untimed = 2;
  return in_context([&] { return give(event, new Event{(flags & untimed) == 0}); });
}

int cuEventDestroy_v2(Event* event) {
  return in_context([&] {
    // The driver keeps a pending event until its stream reaches it.
    if (event->is_recorded && !event->time) return success;
    delete event;
    return success;
  });
}

int cuEventRecord(Event* event, void* stream) {
  return in_context([&] {
    event->is_recorded = true;
    event->time.reset();
    return enqueue(stream, {Work::Kind::event, [event] {
                              event->time = device().clock;
                              return success;
                            }});
  });
}

/// A kernel takes 10 microseconds, but a library's helper kernels take none.
int cuEventElapsedTime(float* milliseconds, const Event* start, const Event* end) {
  return in_context([&]() -> int {
    if (!start->is_timed || !end->is_timed || !start->is_recorded || !end->is_recorded) return invalid_handle;
    if (!start->time || !end->time) return not_ready;
    tally("timings");
    const int library_time = end->time->library_time - start->time->library_time;
    const int time = library_time > 0 ? library_time : 10 * (end->time->kernels - start->time->kernels);
    return give(milliseconds, static_cast<float>(time) * (has_quirk("slow-device") ? 2 : 0.001F));
  });
}
}
// NOLINTEND(readability-identifier-naming, readability-named-parameter)
