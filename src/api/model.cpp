#include <algorithm>
#include <cstdlib>

#include "api/engine.hpp"
#include "api/internals.hpp"
#include "driver/pipeline.hpp"
#include "ops/generators.hpp"
#include "runtime/errors.hpp"
#include "runtime/thread_count.hpp"
#include "support/file.hpp"

namespace ingot {
namespace {

std::vector<Port> publish(const runtime::Signature& signature, const std::vector<runtime::Port>& ports) {
  const auto publish_dim = [&](const runtime::Extent& dim) -> decltype(Port::shape)::value_type {
    if (const auto* number = std::get_if<std::int64_t>(&dim)) return *number;
    return describe(signature, dim);
  };
  return mapped(ports, [&](const runtime::Port& port) {
    return Port{port.name, port.dtype, mapped(port.dims, publish_dim)};
  });
}

/// The one rule for an input of another dtype. What it leaves as it is, the engine refuses.
Array convert(const Array& array, const Port& port) {
  const DType from = array.dtype();
  const DType to = port.dtype;
  if (from == to) return array;
  if (is_float(from) && is_float(to)) {
    return Internals::wrap(Tensor::of_reals(to, array.shape(), Internals::unwrap(array).reals()));
  }
  if (!is_integer(from) || !is_integer(to)) return array;

  const Integers values = Internals::unwrap(array).integers();
  for (const std::int64_t value : values) {
    const bool has_wrapped = from == DType::u64 && value < 0;
    if (has_wrapped || !ops::fits(value, to)) {
      fail("input {} holds the {} value {}; the model takes {}", quote(port.name), name_of(from),
           has_wrapped ? std::to_string(static_cast<std::uint64_t>(value)) : std::to_string(value),
           type_of(port));
    }
  }
  return Internals::wrap(Tensor::of_integers(to, array.shape(), values));
}

bool runs_here(const runtime::Image& image) {
  try {
    runtime::check_cpu(image.name(), image.contents().cpu, runtime::host_cpu());
    return true;
  } catch (const runtime::LoadError&) {
    return false;
  }
}

}  // namespace

std::size_t api::find_input(const std::vector<Port>& inputs, std::string_view name) {
  const auto found = std::ranges::find(inputs, name, &Port::name);
  if (found != inputs.end()) return found - inputs.begin();
  const auto names = mapped(inputs, [](const Port& port) { return quote(port.name); });
  fail("the model has no input {}; it takes {}", quote(name), names.empty() ? "none" : join(names));
}

std::vector<Array> api::in_order(const std::vector<Port>& inputs, const NamedArrays& arrays) {
  for (const auto& [name, array] : arrays) find_input(inputs, name);
  return mapped(inputs, [&](const Port& port) {
    const auto found = arrays.find(port.name);
    if (found == arrays.end())
      fail("input {} is missing; the model takes {}", quote(port.name), type_of(port));
    return found->second;
  });
}

inline namespace v1 {

struct Model::State {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::unique_ptr<const api::Engine> engine;
};

std::string type_of(const Port& port) {
  const auto dims = mapped(port.shape, [](const auto& dim) {
    return std::visit([](const auto& held) { return fmt::format("{}", held); }, dim);
  });
  return fmt::format("{}[{}]", name_of(port.dtype), join(dims));
}

Model Internals::wrap(std::unique_ptr<const api::Engine> engine) {
  const runtime::Signature& signature = engine->signature();
  return Model(std::make_shared<const Model::State>(Model::State{
      publish(signature, signature.inputs), publish(signature, signature.outputs), std::move(engine)}));
}

driver::Options Internals::unwrap(const Options& options) {
  const char* verify = std::getenv("INGOT_VERIFY");
  driver::Options result;
  result.target = options.target;
  result.shapes = options.shapes;
  result.dims = options.dims;
  result.disabled = options.disable;
  result.verify = options.verify || (verify != nullptr && std::string_view(verify) == "1");
  result.progress = options.progress;
  return result;
}

Model compile(const Program& program, const Options& options) {
  const std::int64_t threads = runtime::choose_thread_count(options.threads);
  const graph::Program& source = Internals::unwrap(program);
  if (options.target == "interpreter") {
    return Internals::wrap(api::interpreting_engine(driver::specialize(source, Internals::unwrap(options))));
  }
  runtime::Image image = driver::compile(source, Internals::unwrap(options));
  if (!runs_here(image)) return Internals::wrap(api::foreign_engine(std::move(image)));
  return Internals::wrap(api::native_engine(std::move(image), threads));
}

Model Model::load(const std::filesystem::path& path, std::optional<std::int64_t> threads) {
  return Internals::wrap(api::native_engine(runtime::Image::open(path), threads));
}

void Model::save(const std::filesystem::path& path) const { write_file(path, state_->engine->file()); }

const std::vector<Port>& Model::inputs() const { return state_->inputs; }
const std::vector<Port>& Model::outputs() const { return state_->outputs; }
std::int64_t Model::threads() const { return state_->engine->threads(); }

std::vector<Array> Model::operator()(std::span<const Array> arrays) const {
  const std::vector<Port>& ports = inputs();
  if (arrays.size() != ports.size() || std::ranges::equal(arrays, ports, {}, &Array::dtype, &Port::dtype)) {
    return state_->engine->run(arrays);
  }
  std::vector<Array> converted(arrays.size());
  std::ranges::transform(arrays, ports, converted.begin(), convert);
  return state_->engine->run(converted);
}

NamedArrays Model::run(const NamedArrays& arrays) const {
  const std::vector<Array> results = (*this)(api::in_order(inputs(), arrays));
  NamedArrays named;
  for (std::size_t i = 0; i < results.size(); ++i) named.emplace(outputs()[i].name, results[i]);
  return named;
}

}  // namespace v1
}  // namespace ingot
