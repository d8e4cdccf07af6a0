// One mutex guards the queue, and whichever thread changes the queue starts every batch that the scheduler
// then allows. Worker threads run the batches. One more thread, the callback thread, handles timers and calls
// the callbacks, so a slow callback takes no core from a model. All threads sleep until there is work.
//
// A request is answered by whichever event removes it from `unanswered_`: the end of its run, its deadline or
// a cancellation. Its inputs are copies, so the last two need not wait for the run, which stops once no
// request needs it.
//
// Destroying a model is slow, and destroying a callback may run any code, so neither happens under the mutex.
#include "runtime/host/host.hpp"

#include <cmath>
#include <set>
#include <thread>

#include "runtime/errors.hpp"
#include "runtime/host/batch_run.hpp"
#include "runtime/host/scheduler.hpp"
#include "runtime/stopping.hpp"
#include "runtime/system/fork.hpp"
#include "runtime/system/output_file.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::runtime {
namespace {

using Counter = std::int64_t HostCounters::*;

struct RequestOutcome {
  std::string_view name;
  Counter counter;
};

constexpr RequestOutcome success{"succeeded", &HostCounters::succeeded};
constexpr RequestOutcome failure{"failed", &HostCounters::failed};
constexpr RequestOutcome cancellation{"cancelled", &HostCounters::cancelled};
constexpr RequestOutcome expiry{"expired", &HostCounters::expired};

std::int64_t at_least(std::int64_t least, std::int64_t value, std::string_view name) {
  if (value < least) throw ArgumentError(concat("a host's ", name, " is ", least, " or more, not ", value));
  return value;
}

}  // namespace

class Host::Core {
 public:
  explicit Core(const HostOptions& options)
      : cores_(choose_thread_count(options.threads)),
        capacity_(at_least(1, options.capacity, "capacity")),
        trace_(static_cast<std::size_t>(at_least(0, options.trace_events, "number of trace events"))),
        scheduler_(cores_) {}

  static std::shared_ptr<Core> open(const HostOptions& options) {
    auto core = std::make_shared<Core>(options);
    core->callback_thread_ = std::thread([core] { core->run_callback_loop(); });
    return core;
  }

  void add(std::shared_ptr<Service> service) {
    std::shared_ptr<Service> replaced;
    const std::scoped_lock lock(mutex_);
    expect_open();
    start_workers(*service);
    trace_.note("added", *service);
    std::shared_ptr<Service>& entry = services_[service->name];
    replaced = std::exchange(entry, std::move(service));
    if (replaced) retire(*replaced);
  }

  void remove(std::string_view name) {
    std::shared_ptr<Service> removed;
    const std::scoped_lock lock(mutex_);
    removed = service_named(name);
    services_.erase(removed->name);
    trace_.note("removed", *removed);
    retire(*removed);
  }

  std::shared_ptr<Service> find(std::string_view name) const {
    const std::scoped_lock lock(mutex_);
    return service_named(name);
  }

  /// Throws if the queue is full, so that the inputs of a request that would be refused are not copied.
  void check_room(Service& service) {
    const std::scoped_lock lock(mutex_);
    expect_room(service);
  }

  RequestId enqueue(const std::shared_ptr<Request>& request, std::string key) {
    const std::scoped_lock lock(mutex_);
    expect_room(*request->service);
    const RequestId id = request->id = ++latest_request_;
    unanswered_.emplace(id, request);
    if (request->deadline != never) deadlines_.emplace(request->deadline, id);
    scheduler_.enqueue(request, std::move(key));
    add_to_counter(*request->service, &HostCounters::accepted);
    add_to_counter(*request->service, &HostCounters::waiting);
    advance();
    return id;
  }

  bool cancel(RequestId id) {
    const std::scoped_lock lock(mutex_);
    if (!unanswered_.contains(id)) return false;
    complete_as_cancelled(id);
    advance();
    return true;
  }

  HostCounters counters(std::optional<std::string_view> name) const {
    const std::scoped_lock lock(mutex_);
    return name ? service_named(*name)->counters : totals_;
  }

  const Trace& trace() const { return trace_; }

  void close(StopFlag* stop) {
    std::unique_lock lock(mutex_);
    if (!std::exchange(is_closed_, true)) {
      scheduler_.make_ready(never);
      advance();
    }
    if (is_on_callback_thread()) return;
    try {
      wait_unless_stopped(has_ended_, lock, stop, [this] { return is_finished_; });
    } catch (...) {
      lock.lock();
      while (!unanswered_.empty()) complete_as_cancelled(unanswered_.begin()->first);
      advance();
      throw;
    }
  }

  void release_callback_thread() {
    is_on_callback_thread() ? callback_thread_.detach() : callback_thread_.join();
  }

 private:
  /// An answer that is waiting for its callback to be called.
  struct Completion {
    RequestId request;
    AnswerCallback callback;
    Answer answer;
    /// The request may hold the last reference to its service, so it is destroyed with this, outside the
    /// mutex.
    std::shared_ptr<Request> keep_alive;
  };

  bool is_on_callback_thread() const { return std::this_thread::get_id() == callback_thread_.get_id(); }

  void work(std::size_t worker) {
    std::unique_lock lock(mutex_);
    while (true) {
      has_work_.wait(lock, [this] { return !started_.empty() || is_drained(); });
      if (started_.empty()) return;
      std::shared_ptr<Batch> batch = std::move(started_.front());
      started_.pop_front();
      if (!started_.empty()) has_work_.notify_one();

      lock.unlock();
      BatchResult result = run_batch(*batch, trace_, worker);
      lock.lock();
      finish(*batch, std::move(result));
      lock.unlock();
      batch.reset();
      lock.lock();
    }
  }

  void run_callback_loop() {
    std::unique_lock lock(mutex_);
    while (!is_drained()) {
      if (completions_.empty()) {
        alarm_ = next_alarm();
        sleep_until(alarm_, callback_wakeup_, lock);
      } else {
        deliver(lock);
      }
      advance();
    }
    has_work_.notify_all();
    lock.unlock();
    for (std::thread& worker : workers_) worker.join();
    lock.lock();
    is_finished_ = true;
    has_ended_.notify_all();
  }

  // The remaining methods are called with the mutex held.

  void deliver(std::unique_lock<std::mutex>& lock) {
    {
      Completion completion = std::move(completions_.front());
      completions_.pop_front();
      lock.unlock();
      completion.callback(completion.request, std::move(completion.answer));
    }
    lock.lock();
  }

  void expect_open() const {
    if (is_closed_) throw ArgumentError("the host is closed");
  }

  void expect_room(Service& service) {
    expect_open();
    if (std::ssize(unanswered_) + std::ssize(completions_) < capacity_) return;
    add_to_counter(service, &HostCounters::refused);
    trace_.note("refused a request for", service);
    throw QueueFullError(concat("the host's queue is full: its capacity is ", capacity_));
  }

  const std::shared_ptr<Service>& service_named(std::string_view name) const {
    if (const auto found = services_.find(name); found != services_.end()) return found->second;
    const std::string names =
        comma_separated(services_, [](const auto& entry) { return concat("\"", entry.first, "\""); });
    throw ArgumentError(
        concat("the host has no model \"", name, "\"; it has ", names.empty() ? "none" : names));
  }

  /// Starts workers until there is one for each core, and one for each run that only waits for devices.
  void start_workers(const Service& added) {
    const auto waiters = [](const Service& service) {
      return service.has_devices ? service.executable->concurrency() : 0;
    };
    std::int64_t needed = cores_ + waiters(added);
    for (const auto& [name, service] : services_) needed += waiters(*service);
    while (std::ssize(workers_) < needed)
      workers_.emplace_back([this, worker = workers_.size()] { work(worker); });
  }

  /// Makes the pending batches of a removed or replaced service ready, since no more requests will fill them.
  void retire(const Service& service) {
    scheduler_.make_ready(service);
    advance();
  }

  void add_to_counter(Service& service, Counter counter, std::int64_t change = 1) {
    totals_.*counter += change;
    service.counters.*counter += change;
  }

  /// Answers a request: updates the counters and the trace, and queues its callback.
  void complete_request(RequestId id, const RequestOutcome& outcome, Answer answer) {
    std::shared_ptr<Request> request = std::move(unanswered_.extract(id).mapped());
    const std::optional<Moment> start = request->batch->start;
    request->answered.raise();
    deadlines_.erase({request->deadline, id});
    scheduler_.withdraw(*request);
    add_to_counter(*request->service, start ? &HostCounters::running : &HostCounters::waiting, -1);
    add_to_counter(*request->service, outcome.counter);
    trace_.note(*request, start, outcome.name);
    completions_.push_back(
        {id, std::exchange(request->callback, nullptr), std::move(answer), std::move(request)});
  }

  void complete_as_cancelled(RequestId id) {
    complete_request(id, cancellation,
                     {.error = std::make_exception_ptr(CancelledError("the request was cancelled"))});
  }

  void expire(Moment moment) {
    while (!deadlines_.empty() && deadlines_.begin()->first <= moment) {
      complete_request(
          deadlines_.begin()->second, expiry,
          {.error = std::make_exception_ptr(DeadlineError("the request's deadline has passed"))});
    }
  }

  void finish(const Batch& batch, BatchResult result) {
    expire(now());
    for (std::size_t index = 0; index < batch.requests.size(); ++index) {
      Answer& answer = result.answers[index];
      const RequestOutcome& outcome = answer.error ? failure : success;
      if (!batch.requests[index]->answered.is_raised())
        complete_request(batch.requests[index]->id, outcome, std::move(answer));
    }
    add_to_counter(*batch.service, &HostCounters::runs, result.runs);
    scheduler_.finish(batch);
    --unfinished_batches_;
    advance(1);
  }

  /// Expires requests, starts every batch that may start, and wakes the threads that have work.
  /// `awake_workers` workers are about to look for work anyway.
  void advance(std::size_t awake_workers = 0) {
    const Moment moment = now();
    expire(moment);
    scheduler_.make_ready(moment);
    const std::size_t earlier = started_.size();
    while (std::shared_ptr<Batch> batch = scheduler_.start(moment)) {
      add_to_counter(*batch->service, &HostCounters::waiting, -std::ssize(batch->requests));
      add_to_counter(*batch->service, &HostCounters::running, std::ssize(batch->requests));
      ++unfinished_batches_;
      started_.push_back(std::move(batch));
    }
    if (started_.size() > earlier + awake_workers) has_work_.notify_one();
    if (!completions_.empty() || next_alarm() < alarm_ || is_drained()) callback_wakeup_.notify_one();
  }

  Moment next_alarm() const {
    return std::min(scheduler_.next_due(), deadlines_.empty() ? never : deadlines_.begin()->first);
  }

  bool is_drained() const {
    return is_closed_ && unanswered_.empty() && completions_.empty() && unfinished_batches_ == 0;
  }

  const std::int64_t cores_;
  const std::int64_t capacity_;
  Trace trace_;
  std::thread callback_thread_;

  mutable std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable callback_wakeup_;
  std::condition_variable has_ended_;
  std::vector<std::thread> workers_;
  std::map<std::string, std::shared_ptr<Service>, std::less<>> services_;
  Scheduler scheduler_;
  std::map<RequestId, std::shared_ptr<Request>> unanswered_;
  std::set<std::pair<Moment, RequestId>> deadlines_;
  /// Batches that no worker has taken yet.
  std::deque<std::shared_ptr<Batch>> started_;
  std::deque<Completion> completions_;
  RequestId latest_request_ = 0;
  std::int64_t unfinished_batches_ = 0;
  HostCounters totals_;
  /// The time at which the callback thread wakes if nothing notifies it.
  Moment alarm_ = never;
  bool is_closed_ = false;
  bool is_finished_ = false;
};

Host::Host(const HostOptions& options) : fork_depth_(fork_depth()), core_(Core::open(options)) {}

// In the child of a fork, the missing callback thread's reference keeps the core from being destroyed.
Host::~Host() {
  close();
  if (fork_depth_ == fork_depth()) core_->release_callback_thread();
}

void Host::close(StopFlag* stop) {
  if (fork_depth_ == fork_depth()) core()->close(stop);
}

std::shared_ptr<Host::Core> Host::core() const {
  if (fork_depth_ != fork_depth())
    throw ArgumentError("a host does not survive a fork; make another in the child");
  return core_;
}

void Host::add(const std::string& name, std::shared_ptr<const Executable> executable,
               const std::optional<Batching>& batching) {
  const Signature& signature = executable->signature();
  expect_tensors(signature);
  auto batcher = batching ? std::optional(Batcher(signature, *batching)) : std::nullopt;
  const bool has_devices = !executable->place().is_host() || !executable->devices().empty();
  core()->add(
      std::make_shared<Service>(Service{name, std::move(executable), std::move(batcher), has_devices}));
}

void Host::remove(std::string_view name) { core()->remove(name); }

std::shared_ptr<Service> Host::find(std::string_view name) const { return core()->find(name); }

RequestId Host::submit(std::shared_ptr<Service> service, std::span<const Input> inputs,
                       AnswerCallback callback, std::optional<double> timeout_seconds) {
  const Moment arrival = now();
  if (timeout_seconds && std::isnan(*timeout_seconds)) throw ArgumentError("the timeout is not a number");
  for (const Input& input : inputs) {
    if (!input.place.is_host())
      throw ArgumentError(
          concat("a request has an input on ", describe(input.place), "; copy it from there"));
  }
  const bool is_general = !dims_agree(service->executable->signature(), inputs);
  const std::shared_ptr<Core> shared_core = core();
  shared_core->check_room(*service);

  const auto request = std::make_shared<Request>();
  for (const Input& input : inputs) request->inputs.push_back(copy_of(input));
  const std::optional<Batcher>& batcher = service->batcher;
  request->rows = 1;
  // The signature does not say where the general version's rows are, so its requests count as full batches.
  if (batcher) request->rows = is_general ? batcher->most_rows() : batcher->rows_of(request->inputs);
  request->arrival = arrival;
  request->deadline = timeout_seconds ? after(arrival, *timeout_seconds) : never;
  request->callback = std::move(callback);
  request->service = std::move(service);
  return shared_core->enqueue(request, batcher ? batcher->batch_key(request->inputs) : "");
}

bool Host::cancel(RequestId request) { return fork_depth_ == fork_depth() && core()->cancel(request); }

HostCounters Host::counters(std::optional<std::string_view> name) const { return core()->counters(name); }

void Host::save_trace(const std::filesystem::path& path) const {
  const Trace& trace = core()->trace();
  if (!trace.is_on()) throw ArgumentError("the host keeps no trace; give it a number of trace events");
  const std::string json = trace.json();
  OutputFile file(path);
  file.write(std::as_bytes(std::span(json)));
  file.commit();
}

}  // namespace ingot::runtime
