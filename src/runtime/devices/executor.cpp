// Parts form a DAG whose edges are tensors in host memory. Each part counts its missing inputs, and is
// submitted to a device when the count reaches zero. A run has no thread of its own: the device thread that
// finishes a part starts the parts that waited for it, and the caller sleeps until none is running. If a
// device fails, the part is retried on another replica.
#include "runtime/devices/executor.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <set>
#include <tuple>

#include "runtime/bad_index.hpp"
#include "runtime/stopping.hpp"
#include "runtime/system/fork.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::runtime {
namespace {

/// Sets the thread count of each CPU device that runs a part, and returns the total.
std::int64_t distribute_threads(Partitioned& model, std::int64_t threads) {
  std::set<std::size_t> cpu_devices;
  for (std::size_t part = 0; part < model.images.size(); ++part) {
    const std::vector<std::size_t>& devices = model.plan.parts[part].devices;
    if (model.images[part].contents().device.target.empty())
      cpu_devices.insert(devices.begin(), devices.end());
  }
  std::int64_t total = 0;
  for (const std::size_t position : cpu_devices) {
    std::optional<std::int64_t>& own = model.plan.devices[position].threads;
    own = threads_of_device(own, threads, std::ssize(cpu_devices));
    total += *own;
  }
  return std::max<std::int64_t>(total, 1);
}

}  // namespace

/// The state of one run while its parts execute.
class Executor::ActiveRun {
 public:
  ActiveRun(const Executor& executor, std::span<const Input> inputs, std::span<const std::int64_t> dims,
            const RunSettings& settings)
      : executor_(executor),
        callers_stop_(settings.stop),
        stop_([this] { return callers_stop_ != nullptr && callers_stop_->is_raised(); }),
        settings_(settings),
        ticket_(executor.tickets_++),
        edges_(inputs.begin(), inputs.end()),
        tensors_(executor.readers_.size()),
        unread_(tensors_.size()),
        parts_(executor.plan_.parts.size()) {
    settings_.stop = &stop_;
    // Parts compute copies of a random tensor, so they must all have the same keys.
    if (!settings_.random_keys) settings_.random_keys = executor.key_sequence().next();
    // Each symbol's value reaches the parts as the second extent of an empty tensor (see `EdgeId`).
    for (const std::int64_t dim : dims) {
      tensors_[edges_.size()] = {DType::u8, std::array<std::int64_t, 2>{0, dim}, 0};
      edges_.push_back(tensors_[edges_.size()].view());
    }
    edges_.resize(tensors_.size());
    for (EdgeId edge = 0; edge < unread_.size(); ++edge) unread_[edge] = executor.readers_[edge].size();
    for (const EdgeId edge : executor.plan_.outputs) ++unread_[edge];
  }

  /// Runs all parts, and returns when no device has any work of this run. Throws the first error.
  void execute() {
    std::unique_lock lock(mutex_);
    guarded([&] {
      for (std::size_t part = 0; part < parts_.size(); ++part) {
        const PlannedPart& planned = executor_.plan_.parts[part];
        parts_[part].missing = planned.inputs.size();
        parts_[part].untried = planned.devices;
        if (planned.inputs.empty()) start(part);
      }
      mark_ready(0, executor_.first_outputs_.front());
    });
    const auto is_over = [&] { return running_ == 0; };
    try {
      wait_unless_stopped(all_done_, lock, callers_stop_, is_over);
    } catch (...) {
      stop_.raise();
      lock.lock();
      all_done_.wait(lock, is_over);
      throw;
    }
    if (error_) std::rethrow_exception(error_);
  }

  const HostTensor& operator[](EdgeId edge) const { return tensors_[edge]; }

 private:
  struct PartState {
    /// The number of inputs that are not ready.
    std::size_t missing;
    /// The devices with a replica of the part on which this run has not tried it.
    std::vector<std::size_t> untried;
    std::vector<Input> inputs;
  };

  // The methods below, except `on_part_done`, are called with the mutex held.

  template <class Action>
  void guarded(const Action& action) noexcept {
    try {
      if (!error_) action();
    } catch (...) {
      error_ = std::current_exception();
      stop_.raise();
    }
  }

  /// Records that these edges have their tensors, and starts the parts that now have all their inputs.
  void mark_ready(EdgeId begin, EdgeId end) {
    for (EdgeId edge = begin; edge < end; ++edge) {
      for (const std::size_t reader : executor_.readers_[edge]) {
        if (--parts_[reader].missing == 0) start(reader);
      }
    }
  }

  /// Submits a part to the replica with the shortest backlog, among those that this run has not tried.
  void start(std::size_t part) {
    PartState& state = parts_[part];
    std::deque<DeviceManager>& managers = *executor_.managers_;
    const auto chosen = std::ranges::min_element(
        state.untried, {}, [&](std::size_t device) { return managers[device].backlog(); });
    DeviceManager& manager = managers[*chosen];
    state.untried.erase(chosen);
    state.inputs.clear();
    for (const EdgeId edge : executor_.plan_.parts[part].inputs) state.inputs.push_back(edges_[edge]);
    const auto [begin, end] = outputs_of(part);
    manager.submit({part, ticket_, state.inputs, std::span(tensors_).subspan(begin, end - begin), &settings_,
                    [this, part](std::exception_ptr error) { on_part_done(part, std::move(error)); }});
    ++running_;
  }

  void on_part_done(std::size_t part, std::exception_ptr outcome) {
    const std::scoped_lock lock(mutex_);
    // The device thread drops its reference before the caller wakes, since a sanitizer cannot see the
    // reference counting of an exception.
    const std::exception_ptr error = std::move(outcome);
    guarded([&] { error ? retry_or_rethrow(part, error) : publish_outputs(part); });
    if (--running_ == 0) all_done_.notify_one();
  }

  /// Retries a part on another replica if its device failed, and otherwise rethrows its error. An IndexError
  /// names the part's inputs, so it is translated to the model's, which are all that the caller knows.
  void retry_or_rethrow(std::size_t part, const std::exception_ptr& error) {
    try {
      std::rethrow_exception(error);
    } catch (const DeviceError&) {
      if (parts_[part].untried.empty()) throw;
      start(part);
    } catch (const IndexError& of_part) {
      BadIndex fault = of_part.fault();
      for (std::size_t& input : fault.check.inputs) input = executor_.plan_.parts[part].inputs[input];
      const Signature& signature = executor_.signature();
      throw IndexError(fault, signature, std::span(edges_).first(signature.inputs.size()));
    }
  }

  /// Frees the inputs that a finished part was the last to read, and passes on its outputs.
  void publish_outputs(std::size_t part) {
    for (const EdgeId edge : executor_.plan_.parts[part].inputs) {
      if (--unread_[edge] == 0) tensors_[edge] = {};
    }
    const auto [begin, end] = outputs_of(part);
    for (EdgeId edge = begin; edge < end; ++edge) edges_[edge] = tensors_[edge].view();
    mark_ready(begin, end);
  }

  std::pair<EdgeId, EdgeId> outputs_of(std::size_t part) const {
    return {executor_.first_outputs_[part], executor_.first_outputs_[part + 1]};
  }

  const Executor& executor_;
  StopFlag* const callers_stop_;
  /// The flag that the parts check, since only the calling thread may poll the caller's. An error raises it
  /// too.
  StopFlag stop_;
  RunSettings settings_;
  const std::uint64_t ticket_;

  std::mutex mutex_;
  std::condition_variable all_done_;
  std::vector<Input> edges_;
  /// The tensor that each edge refers to. Those of the caller's inputs stay empty.
  std::vector<HostTensor> tensors_;
  /// The number of remaining readers of each edge.
  std::vector<std::size_t> unread_;
  std::vector<PartState> parts_;
  std::size_t running_ = 0;
  std::exception_ptr error_;
};

Executor::Executor(Image front, std::int64_t threads)
    : Executable(std::move(front)),
      first_outputs_{first_part_output_edge(signature())},
      fork_depth_(fork_depth()) {
  Partitioned model = read_parts(image());
  threads_ = distribute_threads(model, threads);
  plan_ = std::move(model.plan);
  for (const ingot::Device& device : plan_.devices) managers_->emplace_back(managers_->size(), device);
  for (std::size_t part = 0; part < plan_.parts.size(); ++part) {
    for (const std::size_t device : plan_.parts[part].devices)
      (*managers_)[device].load(part, model.images[part]);
    first_outputs_.push_back(first_outputs_.back() + model.images[part].contents().signature.outputs.size());
    readers_.resize(first_outputs_.back());
    for (const EdgeId edge : plan_.parts[part].inputs) readers_[edge].push_back(part);
  }
  readers_.resize(first_outputs_.back());
}

Executor::~Executor() {
  // The child of a fork has none of the managers' threads to join, so it leaks the managers.
  if (fork_depth_ != fork_depth()) std::ignore = managers_.release();
}

void Executor::expect_same_process() const {
  if (fork_depth_ != fork_depth())
    throw Error("a model that is spread over devices does not survive a fork; load it again in the child");
}

void Executor::run(std::span<const Input> inputs, OutputAllocator allocate_output,
                   const RunSettings& settings) const {
  expect_same_process();
  std::vector<std::int64_t> dims(signature().symbols.size());
  bind_dims(signature(), inputs, dims, {},
            "; if an ONNX model broadcasts these dims, compile it for its devices with share-dims disabled");
  ActiveRun active(*this, inputs, dims, settings);
  active.execute();
  for (std::size_t index = 0; index < plan_.outputs.size(); ++index) {
    const HostTensor& output = active[plan_.outputs[index]];
    const std::span<const std::byte> bytes = output.bytes();
    auto* memory = static_cast<std::byte*>(allocate_output(index, output.shape(), bytes.size()).data);
    if (memory == nullptr && !bytes.empty()) throw std::bad_alloc();
    std::ranges::copy(bytes, memory);
  }
}

// Two runs for each device suffice: a device with a second job waiting never idles between jobs.
std::int64_t Executor::concurrency() const {
  std::set<std::size_t> used;
  for (const PlannedPart& part : plan_.parts) used.insert(part.devices.begin(), part.devices.end());
  return std::max<std::int64_t>(2 * std::ssize(used), 1);
}

std::vector<DeviceStatus> Executor::devices() const {
  expect_same_process();
  std::vector<DeviceStatus> statuses;
  for (const DeviceManager& manager : *managers_) statuses.push_back(manager.status());
  return statuses;
}

}  // namespace ingot::runtime
