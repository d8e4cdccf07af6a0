// Implements the C API of the serving host (ingot/host.h) on top of `runtime::Host`.
#include "ingot/host.h"
#include "runtime/c/c_boundary.hpp"
#include "runtime/host/host.hpp"

namespace ingot::runtime {
namespace {

/// An `ingot_answer`, and the storage that it points to.
class OwnedAnswer {
 public:
  OwnedAnswer(RequestId request, Answer answer) : outputs_(std::move(answer.outputs)) {
    ingot_status status = INGOT_OK;
    if (answer.error) {
      status = status_of([&] { std::rethrow_exception(answer.error); });
      message_ = ingot_last_error();
    }
    for (const HostTensor& output : outputs_) tensors_.push_back(to_c(output.view()));
    answer_ = {request, status, message_.c_str(), tensors_.data(), tensors_.size()};
  }
  OwnedAnswer(const OwnedAnswer&) = delete;
  OwnedAnswer& operator=(const OwnedAnswer&) = delete;

  const ingot_answer* get() const { return &answer_; }

 private:
  HostTensors outputs_;
  std::string message_;
  std::vector<ingot_tensor> tensors_;
  ingot_answer answer_;
};

/// The state that a future shares with the callback that fulfils it.
class FutureState {
 public:
  void put(RequestId request, Answer answer) {
    const std::scoped_lock lock(mutex_);
    answer_.emplace(request, std::move(answer));
    has_answer_.notify_all();
  }

  const ingot_answer* wait(Moment limit) {
    std::unique_lock lock(mutex_);
    while (!answer_ && now() < limit) sleep_until(limit, has_answer_, lock);
    return answer_ ? answer_->get() : nullptr;
  }

 private:
  std::mutex mutex_;
  std::condition_variable has_answer_;
  std::optional<OwnedAnswer> answer_;
};

void submit_from_c(Host& host, const char* name, const ingot_tensor* tensors, std::size_t count,
                   double timeout_seconds, AnswerCallback callback, ingot_request* request) {
  std::vector<Input> inputs;
  for (const ingot_tensor& tensor : required(tensors, count, "inputs")) inputs.push_back(from_c(tensor));
  const RequestId id =
      host.submit(host.find(required_text(name, "name")), inputs, std::move(callback), timeout_seconds);
  if (request != nullptr) *request = id;
}

}  // namespace
}  // namespace ingot::runtime

namespace runtime = ingot::runtime;

struct ingot_host {
  runtime::Host host;
};

struct ingot_future {
  std::shared_ptr<runtime::FutureState> state = std::make_shared<runtime::FutureState>();
};

ingot_status ingot_host_create(const ingot_host_options* options, ingot_host** host) {
  return runtime::status_of([&] {
    runtime::required(host, "host") = nullptr;
    ingot::HostOptions chosen;
    if (options != nullptr) {
      const auto& [size, threads, capacity, trace_events] = runtime::sized(options, "options");
      if (threads != 0) chosen.threads = threads;
      if (capacity != 0) chosen.capacity = capacity;
      chosen.trace_events = trace_events;
    }
    *host = new ingot_host{runtime::Host(chosen)};
  });
}

void ingot_host_free(ingot_host* host) {
  if (host != nullptr) host->host.close();
  delete host;
}

ingot_status ingot_host_add(ingot_host* host, const char* name, const ingot_module* module,
                            const ingot_batching* batching) {
  return runtime::status_of([&] {
    std::optional<ingot::Batching> chosen;
    if (batching != nullptr) {
      const auto& [size, rows, wait_seconds, dim] = runtime::sized(batching, "batching");
      chosen = {rows, wait_seconds, dim != nullptr ? dim : ""};
    }
    runtime::required(host, "host")
        .host.add(std::string(runtime::required_text(name, "name")),
                  runtime::executable_of(runtime::required(module, "module")), chosen);
  });
}

ingot_status ingot_host_remove(ingot_host* host, const char* name) {
  return runtime::status_of(
      [&] { runtime::required(host, "host").host.remove(runtime::required_text(name, "name")); });
}

ingot_status ingot_host_submit(ingot_host* host, const char* name, const ingot_tensor* inputs,
                               size_t input_count, double timeout_seconds, ingot_callback callback,
                               void* user, ingot_request* request) {
  return runtime::status_of([&] {
    runtime::required(callback, "callback");
    const auto call = [callback, user](ingot::RequestId id, runtime::Answer answer) {
      callback(user, runtime::OwnedAnswer(id, std::move(answer)).get());
    };
    runtime::submit_from_c(runtime::required(host, "host").host, name, inputs, input_count, timeout_seconds,
                           call, request);
  });
}

int ingot_host_cancel(ingot_host* host, ingot_request request) {
  bool was_in_time = false;
  runtime::status_of([&] { was_in_time = runtime::required(host, "host").host.cancel(request); });
  return was_in_time ? 1 : 0;
}

ingot_status ingot_host_submit_future(ingot_host* host, const char* name, const ingot_tensor* inputs,
                                      size_t input_count, double timeout_seconds, ingot_future** future,
                                      ingot_request* request) {
  return runtime::status_of([&] {
    runtime::required(future, "future") = nullptr;
    auto fresh = std::make_unique<ingot_future>();
    runtime::submit_from_c(runtime::required(host, "host").host, name, inputs, input_count, timeout_seconds,
                           std::bind_front(&runtime::FutureState::put, fresh->state), request);
    *future = fresh.release();
  });
}

const ingot_answer* ingot_future_wait(ingot_future* future, double seconds) {
  return future != nullptr ? future->state->wait(runtime::after(runtime::now(), seconds)) : nullptr;
}

void ingot_future_free(ingot_future* future) { delete future; }

ingot_status ingot_host_read_counters(const ingot_host* host, const char* name,
                                      ingot_host_counters* counters) {
  return runtime::status_of([&] {
    const std::size_t size = runtime::sized(counters, "counters").size;
    const auto model = name != nullptr ? std::optional<std::string_view>(name) : std::nullopt;
    const auto [accepted, refused, waiting, running, succeeded, failed, cancelled, expired, runs] =
        runtime::required(host, "host").host.counters(model);
    *counters = {size, accepted, refused, waiting, running, succeeded, failed, cancelled, expired, runs};
  });
}

ingot_status ingot_host_save_trace(const ingot_host* host, const char* path) {
  return runtime::status_of(
      [&] { runtime::required(host, "host").host.save_trace(runtime::required_text(path, "path")); });
}
