// Compiles a program to an engine, and implements `Model`, which forwards to that engine.
#include <algorithm>

#include "api/devices/backends.hpp"
#include "api/engine.hpp"
#include "api/internals.hpp"
#include "api/session.hpp"
#include "driver/call_signature.hpp"
#include "driver/pipeline.hpp"
#include "runtime/devices/device.hpp"
#include "runtime/errors.hpp"
#include "runtime/module/variants.hpp"
#include "runtime/system/thread_count.hpp"
#include "runtime/variables.hpp"
#include "support/file.hpp"

namespace ingot {

runtime::Signature api::signature_of(const Program& program, const Options& options) {
  return driver::signature_of(driver::specialize(Internals::unwrap(program), {options}));
}

runtime::Image api::compile_image(const Program& program, const Options& options, std::size_t overwritten) {
  // A partitioned model writes its outputs last, so any may have an input's memory.
  if (!options.devices.empty()) return provision(Internals::unwrap(program), options);
  driver::Options settings = resolve(options);
  settings.aliasing.overwritten = overwritten;
  return runtime::join_variants(mapped(driver::targets_in(options.target), [&](const std::string& target) {
    settings.target = target;
    return compile_native(Internals::unwrap(program), settings, driver::Pipeline(settings));
  }));
}

Model api::compile_overwriting(const Program& program, const Options& options, std::size_t overwritten) {
  const std::int64_t threads = runtime::choose_thread_count(options.threads);
  if (is_interpreter(options.target))
    return interpreted_model(Internals::unwrap(program), resolve(with_cpu_for_interpreter(options)));
  runtime::Image image = compile_image(program, options, overwritten);
  try {
    runtime::check_runnable(image);
  } catch (const runtime::LoadError&) {
    return foreign_model(std::move(image));
  }
  return native_model(std::move(image), threads);
}

inline namespace v1 {

struct Model::State {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Port> variables;
  DataTypes data_types;
  std::unique_ptr<const api::Engine> engine;
  /// The session holds the variables, and is null if there are none.
  std::unique_ptr<api::Session> session;
};

std::string type_of(const Port& port) {
  if (!port.data_type.empty()) return port.data_type;
  const auto dims = mapped(port.shape, [](const auto& dim) {
    return std::visit([](const auto& held) { return fmt::format("{}", held); }, dim);
  });
  return fmt::format("{}[{}]", name_of(port.dtype), join(dims));
}

Model Internals::wrap(std::unique_ptr<const api::Engine> engine) {
  const runtime::Signature& signature = engine->signature();
  DataTypes data_types;
  for (const auto& [name, constructors] : signature.data_types) {
    data_types[name] = mapped(constructors, [&](const runtime::Constructor& constructor) {
      return DataConstructor{constructor.name, api::publish(signature, constructor.fields)};
    });
  }
  const runtime::Signature visible = without_variables(signature);
  auto session = signature.variables.empty() ? nullptr : std::make_unique<api::Session>(*engine);
  return Model(std::make_shared<const Model::State>(
      Model::State{api::publish(signature, visible.inputs), api::publish(signature, visible.outputs),
                   api::publish(signature, variable_ports(signature)), std::move(data_types),
                   std::move(engine), std::move(session)}));
}

const api::Engine& Internals::unwrap(const Model& model) { return *model.state_->engine; }

Model compile(const Program& program, const Options& options) {
  const auto [source, remaining] = api::apply_quantization(program, options);
  Model model = api::compile_overwriting(source, remaining, 0);
  if (options.seed) model.reseed(*options.seed);
  return model;
}

void export_module(const Program& program, const std::filesystem::path& path, const Options& options) {
  const auto [source, remaining] = api::apply_quantization(program, options);
  write_file(path, api::compile_image(source, remaining).file_bytes());
}

std::vector<DeviceDescription> available_devices() { return runtime::list_devices(); }
std::int64_t available_threads() { return runtime::choose_thread_count(std::nullopt); }

Model Model::load(const std::filesystem::path& path, std::optional<std::int64_t> threads) {
  return api::native_model(runtime::open_best(path, threads), threads);
}

Model Model::from_bytes(std::span<const std::byte> bytes, std::optional<std::int64_t> threads) {
  if (bytes.empty()) fail("the model's data is empty");
  runtime::Mapping file = runtime::Mapping::anonymous(0, bytes.size());
  std::ranges::copy(bytes, file.bytes().begin());
  return api::native_model(runtime::open_best("the model's data", std::move(file)), threads);
}

void Model::save(const std::filesystem::path& path) const { write_file(path, bytes()); }
std::span<const std::byte> Model::bytes() const { return state_->engine->file(); }

const std::vector<Port>& Model::inputs() const { return state_->inputs; }
const std::vector<Port>& Model::outputs() const { return state_->outputs; }
const std::vector<Port>& Model::variables() const { return state_->variables; }
const DataTypes& Model::data_types() const { return state_->data_types; }
std::int64_t Model::threads() const { return state_->engine->threads(); }
Place Model::place() const { return state_->engine->place(); }

void Model::reseed(std::uint64_t seed) const { state_->engine->key_sequence().reseed(seed); }
std::optional<std::uint64_t> Model::next_seed() const { return state_->engine->key_sequence().next_seed(); }

std::vector<DeviceStatus> Model::devices() const {
  const auto executable = state_->engine->executable();
  return executable ? executable->devices() : std::vector<DeviceStatus>();
}

std::vector<Array> Model::operator()(std::span<const Array> arrays) const {
  if (state_->session) return state_->session->run(arrays);
  runtime::expect_tensors(state_->engine->signature());
  const Place device = api::device_among(arrays);
  const std::vector<Place> places(device.is_host() ? 0 : outputs().size(), device);
  const bool is_ready = std::ranges::equal(arrays, inputs(), {}, &Array::dtype, &Port::dtype);
  if (is_ready) return state_->engine->run(api::as_inputs(arrays), places);
  return state_->engine->run(api::as_inputs(api::converted(inputs(), arrays)), places);
}

std::vector<Data> Model::call(const std::vector<Data>& arguments) const {
  if (arguments.size() != inputs().size())
    runtime::check_count(without_variables(state_->engine->signature()), arguments.size());
  if (!data_types().empty()) return state_->engine->call(arguments);
  const std::vector<Array> results =
      (*this)(mapped(arguments, [](const Data& data) { return data.array(); }));
  return {results.begin(), results.end()};
}

NamedArrays Model::run(const NamedArrays& arrays) const {
  const std::vector<Array> results = (*this)(api::in_order(inputs(), arrays));
  NamedArrays named;
  for (std::size_t i = 0; i < results.size(); ++i) named.emplace(outputs()[i].name, results[i]);
  return named;
}

NamedArrays Model::state() const { return state_->session ? state_->session->state() : NamedArrays(); }

void Model::reset(const NamedArrays& state) const {
  if (state_->session) return state_->session->reset(state);
  if (!state.empty()) fail("the state has no {}; the model has no variables", quote(state.begin()->first));
}

}  // namespace v1
}  // namespace ingot
