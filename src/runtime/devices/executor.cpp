// Between parts, every tensor rests on the host. A run has no thread of its own: whichever device finishes a
// part hands on the parts that waited for it, and the caller sleeps until none is left running.
#include "runtime/devices/executor.hpp"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <set>
#include <tuple>

#include "runtime/bad_index.hpp"
#include "runtime/stopping.hpp"
#include "runtime/stretching.hpp"
#include "runtime/system/fork.hpp"

namespace ingot::runtime {
namespace {

bool is_device_error(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const DeviceError&) {
    return true;
  } catch (...) {
    return false;
  }
}

/// Gives each CPU device that has parts its threads, and returns how many they have in all.
std::int64_t deal_threads(Partitioned& model, std::int64_t threads) {
  std::set<std::size_t> processors;
  for (std::size_t part = 0; part < model.images.size(); ++part) {
    const std::vector<std::size_t>& devices = model.plan.parts[part].devices;
    if (model.images[part].contents().device.target.empty())
      processors.insert(devices.begin(), devices.end());
  }
  std::int64_t total = 0;
  for (const std::size_t position : processors) {
    std::optional<std::int64_t>& own = model.plan.devices[position].threads;
    own = own.value_or(std::max<std::int64_t>(threads / std::ssize(processors), 1));
    total += *own;
  }
  return std::max<std::int64_t>(total, 1);
}

}  // namespace

/// One run, on its way through the parts.
class Executor::Flight {
 public:
  Flight(const Executor& executor, std::span<const Input> inputs, std::span<const std::int64_t> dims,
         const RunSettings& settings)
      : executor_(executor),
        callers_stop_(settings.stop),
        stop_([this] { return callers_stop_ != nullptr && callers_stop_->is_raised(); }),
        settings_(settings),
        ticket_(executor.tickets_++),
        wires_(inputs.begin(), inputs.end()),
        made_(executor.readers_.size()),
        unread_(made_.size()),
        tasks_(executor.plan_.parts.size()) {
    settings_.stop = &stop_;
    // Parts compute copies of a random tensor, so they must all have the same keys.
    if (!settings_.random_keys) settings_.random_keys = executor.key_sequence().next();
    for (const std::int64_t dim : dims) {
      made_[wires_.size()] = {DType::u8, std::array<std::int64_t, 2>{0, dim}, 0};
      wires_.push_back(made_[wires_.size()].view());
    }
    wires_.resize(made_.size());
    for (Wire wire = 0; wire < unread_.size(); ++wire) unread_[wire] = executor.readers_[wire].size();
    for (const Wire wire : executor.plan_.outputs) ++unread_[wire];
  }

  /// Returns when no device has any work of this run. Throws the first error.
  void fly() {
    std::unique_lock lock(mutex_);
    guarded([&] {
      for (std::size_t part = 0; part < tasks_.size(); ++part) {
        const PlannedPart& planned = executor_.plan_.parts[part];
        tasks_[part].missing = planned.inputs.size();
        tasks_[part].untried = planned.devices;
        if (planned.inputs.empty()) start(part);
      }
      announce(0, executor_.first_outputs_.front());
    });
    const auto is_over = [&] { return running_ == 0; };
    try {
      wait_unless_stopped(has_landed_, lock, callers_stop_, is_over);
    } catch (...) {
      stop_.raise();
      lock.lock();
      has_landed_.wait(lock, is_over);
      throw;
    }
    if (error_) std::rethrow_exception(error_);
  }

  const HostTensor& operator[](Wire wire) const { return made_[wire]; }

 private:
  struct Task {
    std::size_t missing;
    std::vector<std::size_t> untried;
    std::vector<Input> inputs;
  };

  // All but `land` are called with the mutex held.

  template <class Action>
  void guarded(const Action& action) noexcept {
    try {
      if (!error_) action();
    } catch (...) {
      error_ = std::current_exception();
      stop_.raise();
    }
  }

  /// These wires have their tensors.
  void announce(Wire begin, Wire end) {
    for (Wire wire = begin; wire < end; ++wire) {
      for (const std::size_t reader : executor_.readers_[wire]) {
        if (--tasks_[reader].missing == 0) start(reader);
      }
    }
  }

  /// On the replica that has least to do, of those that have not failed it.
  void start(std::size_t part) {
    Task& task = tasks_[part];
    std::deque<DeviceManager>& managers = *executor_.managers_;
    const auto chosen = std::ranges::min_element(
        task.untried, {}, [&](std::size_t device) { return managers[device].backlog(); });
    DeviceManager& manager = managers[*chosen];
    task.untried.erase(chosen);
    task.inputs.clear();
    for (const Wire wire : executor_.plan_.parts[part].inputs) task.inputs.push_back(wires_[wire]);
    const auto [begin, end] = outputs_of(part);
    manager.submit({part, ticket_, task.inputs, std::span(made_).subspan(begin, end - begin), &settings_,
                    [this, part](std::exception_ptr error) { land(part, std::move(error)); }});
    ++running_;
  }

  void land(std::size_t part, std::exception_ptr outcome) {
    const std::scoped_lock lock(mutex_);
    // The device lets go of it before the caller wakes: a sanitizer cannot see how an exception is shared.
    const std::exception_ptr error = std::move(outcome);
    guarded([&] {
      if (!error) return hand_on(part);
      if (tasks_[part].untried.empty() || !is_device_error(error)) rethrow(part, error);
      start(part);
    });
    if (--running_ == 0) has_landed_.notify_one();
  }

  /// A part blames a bad index on its own inputs, and the caller knows only the model's.
  [[noreturn]] void rethrow(std::size_t part, const std::exception_ptr& error) const {
    try {
      std::rethrow_exception(error);
    } catch (const IndexError& of_part) {
      BadIndex fault = of_part.fault();
      for (std::size_t& input : fault.check.inputs) input = executor_.plan_.parts[part].inputs[input];
      const Signature& signature = executor_.signature();
      throw IndexError(fault, signature, std::span(wires_).first(signature.inputs.size()));
    }
  }

  void hand_on(std::size_t part) {
    for (const Wire wire : executor_.plan_.parts[part].inputs) {
      if (--unread_[wire] == 0) made_[wire] = {};
    }
    const auto [begin, end] = outputs_of(part);
    for (Wire wire = begin; wire < end; ++wire) wires_[wire] = made_[wire].view();
    announce(begin, end);
  }

  std::pair<Wire, Wire> outputs_of(std::size_t part) const {
    return {executor_.first_outputs_[part], executor_.first_outputs_[part + 1]};
  }

  const Executor& executor_;
  StopFlag* const callers_stop_;
  /// The parts check this one, since only the calling thread may poll the caller's. An error raises it too.
  StopFlag stop_;
  RunSettings settings_;
  const std::uint64_t ticket_;

  std::mutex mutex_;
  std::condition_variable has_landed_;
  std::vector<Input> wires_;
  /// What the wires refer to, but for the caller's inputs.
  std::vector<HostTensor> made_;
  std::vector<std::size_t> unread_;
  std::vector<Task> tasks_;
  std::size_t running_ = 0;
  std::exception_ptr error_;
};

Executor::Executor(Image front, std::int64_t threads)
    : Executable(std::move(front)),
      first_outputs_{first_wire_of_parts(signature())},
      fork_depth_(fork_depth()) {
  Partitioned model = read_parts(image());
  threads_ = deal_threads(model, threads);
  plan_ = std::move(model.plan);
  for (const ingot::Device& device : plan_.devices) managers_->emplace_back(managers_->size(), device);
  for (std::size_t part = 0; part < plan_.parts.size(); ++part) {
    for (const std::size_t device : plan_.parts[part].devices)
      (*managers_)[device].load(part, model.images[part]);
    first_outputs_.push_back(first_outputs_.back() + model.images[part].contents().signature.outputs.size());
    readers_.resize(first_outputs_.back());
    for (const Wire wire : plan_.parts[part].inputs) readers_[wire].push_back(part);
  }
  readers_.resize(first_outputs_.back());
}

Executor::~Executor() {
  // The child of a fork has none of their threads to wait for.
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
  bind_dims(signature(), inputs, dims);
  const StretchedInputs stretched(signature(), inputs, dims);
  Flight flight(*this, stretched.inputs(), dims, settings);
  flight.fly();
  for (std::size_t index = 0; index < plan_.outputs.size(); ++index) {
    const HostTensor& output = flight[plan_.outputs[index]];
    const std::span<const std::byte> bytes = output.bytes();
    auto* memory = static_cast<std::byte*>(allocate_output(index, output.shape(), bytes.size()).data);
    if (memory == nullptr && !bytes.empty()) throw std::bad_alloc();
    std::ranges::copy(bytes, memory);
  }
}

// A device that has a second job waiting never idles between two.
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
