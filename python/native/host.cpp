#include "host.hpp"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <pthread.h>

#include <atomic>
#include <tuple>

#include "ports.hpp"

namespace ingot::python {
namespace {

/// The gate through which a host's threads call into Python. An interpreter that is shutting down ends any
/// thread that asks it for the GIL, which would abort the process, so the gate is closed before shutdown.
class Gate {
 public:
  static Gate& instance() {
    static Gate gate;
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { gate.inside_ = 0; });
    return gate;
  }

  bool is_closed() const { return is_closed_; }

  void enter(const auto& work) {
    ++inside_;
    if (!is_closed_) {
      const nb::gil_scoped_acquire acquired;
      work();
    }
    --inside_;
    inside_.notify_all();
  }

  /// Returns when no thread is inside. The caller must not hold the GIL.
  void close() {
    is_closed_ = true;
    for (int inside = inside_; inside > 0; inside = inside_) inside_.wait(inside);
  }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<bool> is_closed_ = false;
};

/// A request's result. Its `outputs` rethrows any error, so that nanobind translates it as it does any other.
struct BoundAnswer {
  Model model;
  NamedArrays outputs;
  std::exception_ptr error;

  nb::dict take() const {
    if (error) std::rethrow_exception(error);
    std::vector<Port> ports = model.outputs();
    for (const Port& variable : model.variables()) ports.push_back({variable.name + ".next"});
    return to_dict(ports, outputs);
  }
};

/// The GIL keeps `models_` in step with the host, which never waits for the GIL while it holds its own lock.
class BoundHost {
 public:
  BoundHost(std::optional<std::int64_t> threads, std::int64_t capacity, std::int64_t trace_events)
      : host_({threads, capacity, trace_events}) {}
  BoundHost(const BoundHost&) = delete;
  BoundHost& operator=(const BoundHost&) = delete;
  /// Ctrl-C cannot be raised from here, so it only cancels the requests that are left.
  ~BoundHost() {
    try {
      close();
    } catch (nb::python_error& raised) {
      raised.discard_as_unraisable("closing a host");
      const ReleasedGil released;
      const Host ended = std::move(host_);
    }
  }

  void add(const std::string& name, const Model& model,
           const std::optional<std::tuple<std::int64_t, double, std::string>>& batching) {
    const auto gather = [](const auto&... fields) { return std::optional(Batching{fields...}); };
    host_.add(name, model, batching ? std::apply(gather, *batching) : std::nullopt);
    models_.insert_or_assign(name, model);
  }

  void remove(const std::string& name) {
    host_.remove(name);
    models_.erase(name);
  }

  RequestId submit(const std::string& name, nb::handle inputs, nb::object deliver,
                   std::optional<double> timeout) {
    if (Gate::instance().is_closed()) throw Error("a host takes no requests once Python is exiting");
    if (!nb::hasattr(inputs, "keys")) throw Error("submit takes a dict of inputs");
    std::vector<nb::object> keepers;
    const NamedArrays arrays = from_dict(inputs_with_variables(named(name)), inputs, keepers);
    // Reading the inputs may have let another thread replace the model.
    const auto callback = [model = named(name), target = nb::handle(deliver)](NamedArrays outputs,
                                                                              std::exception_ptr error) {
      Gate::instance().enter([&] {
        try {
          nb::steal(target)(BoundAnswer{model, std::move(outputs), std::move(error)});
        } catch (nb::python_error& raised) {
          raised.discard_as_unraisable("the callback of a request");
        }
      });
    };
    const RequestId request = host_.submit(name, arrays, callback, timeout);
    deliver.release();
    return request;
  }

  bool cancel(RequestId request) { return host_.cancel(request); }

  nb::tuple counters(const std::optional<std::string>& name) const {
    const auto [accepted, refused, waiting, running, succeeded, failed, cancelled, expired, runs] =
        name ? host_.counters(*name) : host_.counters();
    return nb::make_tuple(accepted, refused, waiting, running, succeeded, failed, cancelled, expired, runs);
  }

  void save_trace(const std::filesystem::path& path) const {
    without_gil([&] { host_.save_trace(path); });
  }

  void close() {
    without_gil([&] { host_.close(); });
  }

 private:
  Model named(const std::string& name) const {
    if (!models_.contains(name)) host_.counters(name);  // This throws the host's own error.
    return models_.at(name);
  }

  Host host_;
  std::map<std::string, Model> models_;
};

}  // namespace

void bind_host(nb::module_& module) {
  using namespace nb::literals;
  const nb::class_<Model> compiled(module, "Compiled");
  nb::class_<BoundAnswer>(module, "Answer").def("outputs", &BoundAnswer::take);
  nb::class_<BoundHost>(module, "Host")
      .def(nb::init<std::optional<std::int64_t>, std::int64_t, std::int64_t>(), "threads"_a.none(),
           "capacity"_a, "trace_events"_a)
      .def("add", &BoundHost::add, "name"_a, "model"_a, "batching"_a.none())
      .def("remove", &BoundHost::remove)
      .def("submit", &BoundHost::submit, "name"_a, "inputs"_a, "deliver"_a, "timeout"_a.none())
      .def("cancel", &BoundHost::cancel)
      .def("counters", &BoundHost::counters, "name"_a.none())
      .def("save_trace", &BoundHost::save_trace)
      .def("close", &BoundHost::close);
  module.def("end_answers", [] { without_gil([] { Gate::instance().close(); }); });
}

}  // namespace ingot::python
