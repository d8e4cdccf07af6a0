// Implements the public `Host` on top of the runtime's, which takes inputs by position.
#include "runtime/host/host.hpp"

#include "api/engine.hpp"
#include "api/internals.hpp"
#include "support/stopping.hpp"

namespace ingot::inline v1 {
namespace {

NamedArrays named_outputs(const runtime::Signature& signature, runtime::HostTensors outputs) {
  NamedArrays named;
  for (std::size_t index = 0; index < outputs.size(); ++index)
    named.emplace(signature.outputs[index].name, Internals::wrap(std::move(outputs[index])));
  return named;
}

}  // namespace

struct Host::State {
  runtime::Host host;
};

Host::Host(const HostOptions& options) : state_(new State{runtime::Host(options)}) {}
Host::Host(Host&& other) noexcept = default;
Host& Host::operator=(Host&& other) noexcept = default;

// Callbacks may use the host until it is closed, so it is closed before its state is destroyed.
Host::~Host() {
  if (state_) state_->host.close();
}

void Host::add(const std::string& name, const Model& model, const std::optional<Batching>& batching) {
  auto executable = Internals::unwrap(model).executable();
  if (!executable) fail("a model for the interpreter cannot be served; compile it for a CPU or a GPU");
  state_->host.add(name, std::move(executable), batching);
}

void Host::remove(std::string_view name) { state_->host.remove(name); }

RequestId Host::submit(std::string_view name, const NamedArrays& inputs, Callback callback,
                       std::optional<double> timeout_seconds) {
  if (!callback) fail("the callback is empty");
  const std::shared_ptr<runtime::Service> service = state_->host.find(name);
  const runtime::Signature& signature = service->executable->signature();
  const std::vector<Port> ports = api::publish(signature, signature.inputs);
  for (const runtime::Variable& variable : signature.variables) {
    if (const std::string& kept = ports[variable.input].name; !inputs.contains(kept)) {
      fail(
          "variable {} is missing; a host keeps no state, so a request gives each variable, and its answer "
          "has {}",
          quote(kept), quote(signature.outputs[variable.output].name));
    }
  }
  const std::vector<Array> arrays = api::converted(ports, api::in_order(ports, inputs));
  auto call = [model = service->executable, callback = std::move(callback)](RequestId,
                                                                            runtime::Answer answer) {
    callback(named_outputs(model->signature(), std::move(answer.outputs)), std::move(answer.error));
  };
  return state_->host.submit(service, api::as_inputs(arrays), std::move(call), timeout_seconds);
}

bool Host::cancel(RequestId request) { return state_->host.cancel(request); }

HostCounters Host::counters() const { return state_->host.counters(); }
HostCounters Host::counters(std::string_view name) const { return state_->host.counters(name); }
void Host::save_trace(const std::filesystem::path& path) const { state_->host.save_trace(path); }

void Host::close() { state_->host.close(current_stop_flag()); }

}  // namespace ingot::inline v1
