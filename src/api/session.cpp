// A carried output is kept, on the model's device, as the input of the next run. If the model only appends to
// that input, as it does to a key-value cache, the input is kept in a buffer with spare capacity that grows
// by doubling, and the model writes only the new part.
#include "api/session.hpp"

#include "api/internals.hpp"
#include "runtime/variables.hpp"

namespace ingot::api {
namespace {

using runtime::Growth;

bool can_feed(const Port& output, const Port& input) {
  const auto may_be_equal = [](const auto& left, const auto& right) {
    return left == right || std::holds_alternative<std::string>(left) ||
           std::holds_alternative<std::string>(right);
  };
  return output.dtype == input.dtype && std::ranges::equal(output.shape, input.shape, may_be_equal);
}

std::int64_t added_by(const Growth& growth, const Integers& dims) {
  const auto* symbol = std::get_if<runtime::SymbolIndex>(&growth.added);
  return symbol != nullptr ? dims[symbol->value] : std::get<std::int64_t>(growth.added);
}

Array host_copy(const Array& array) { return own_copy(Internals::unwrap(array)); }

/// Copies to the host the part of `memory` that is in use, which has `shape`.
Array without_spare_capacity(const Array& memory, const Array::Shape& shape, const Growth& growth) {
  return with_extent(memory.to({}), growth.axis, shape[growth.axis], shape[growth.axis]);
}

}  // namespace

Session::Session(const Engine& engine, const std::map<std::string, std::string>& carry)
    : engine_(engine),
      signature_(engine.signature()),
      inputs_(publish(signature_, signature_.inputs)),
      outputs_(publish(signature_, signature_.outputs)),
      kept_(inputs_.size()) {
  runtime::expect_tensors(signature_);
  for (const runtime::Variable& variable : signature_.variables)
    add_link(variable.output, variable.input, &variable);
  for (const auto& [from, to] : carry)
    add_link(find_output(outputs_, from), find_input(inputs_, to), nullptr);
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (std::ranges::count(links_, i, &Link::input) == 0) free_inputs_.push_back(i);
  }
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    if (std::ranges::count(links_, i, &Link::output) == 0) free_outputs_.push_back(i);
  }
}

void Session::add_link(std::size_t output, std::size_t input, const runtime::Variable* variable) {
  const Port& from = outputs_[output];
  const Port& to = inputs_[input];
  if (!can_feed(from, to)) {
    fail("output {} is {}, and cannot be carried to input {}, which is {}", quote(from.name), type_of(from),
         quote(to.name), type_of(to));
  }
  if (const auto earlier = std::ranges::find(links_, input, &Link::input); earlier != links_.end()) {
    if (earlier->output != output) fail("two outputs are carried to input {}", quote(to.name));
    return;
  }
  Link& link = links_.emplace_back(Link{output, input, variable});
  for (const Growth& growth : signature_.growths) {
    if (growth.input == input && growth.output == output) link.growth = &growth;
  }
}

std::vector<Array> Session::run(std::span<const Array> arrays) {
  if (arrays.size() != free_inputs_.size())
    runtime::check_count(without_variables(signature_), arrays.size());
  const std::scoped_lock lock(mutex_);
  mutex_.refuse_reentry("run a stateful model");
  Inputs inputs = kept_;
  for (std::size_t i = 0; i < arrays.size(); ++i)
    inputs[free_inputs_[i]].emplace(converted(inputs_[free_inputs_[i]], arrays[i]));
  return step(std::move(inputs), device_among(arrays));
}

NamedArrays Session::run(const NamedArrays& arrays) {
  const std::scoped_lock lock(mutex_);
  mutex_.refuse_reentry("run a stateful model");
  Inputs inputs = kept_;
  Place place;
  for (const auto& [name, array] : arrays) {
    const std::size_t index = find_input(inputs_, name);
    inputs[index].emplace(converted(inputs_[index], array));
    if (!array.place().is_host()) place = array.place();
  }
  NamedArrays outputs;
  for (const Array& result : step(std::move(inputs), place))
    outputs.emplace(outputs_[free_outputs_[outputs.size()]].name, result);
  return outputs;
}

/// Runs once, and puts the outputs that are not kept at `place`. The model writes only past the end of the
/// kept values, so the state does not change until the run has succeeded.
std::vector<Array> Session::step(Inputs inputs, Place place) {
  add_missing(inputs);
  Integers dims(signature_.symbols.size());
  const bool dims_agree = runtime::bind_dims(signature_, as_arguments(inputs), dims, engine_.place());
  std::vector<Place> places(outputs_.size(), place);
  for (const auto& [output, input, variable, growth] : links_) {
    places[output] = engine_.place();
    if (growth == nullptr) continue;
    Held& held = inputs[input].value();
    // The general version does not append in place.
    if (!dims_agree) {
      held = Held(without_spare_capacity(held.memory, held.shape, *growth));
    } else {
      make_room(held, *growth, added_by(*growth, dims));
    }
  }

  const std::vector<Array> results = engine_.run(as_arguments(inputs), places);
  Inputs next(inputs.size());
  for (const auto& [output, input, variable, growth] : links_) {
    const bool has_appended = growth != nullptr && inputs[input].value().has_room();
    Held& held = next[input].emplace(has_appended ? inputs[input].value() : Held(results[output]));
    if (has_appended) held.shape[growth->axis] += added_by(*growth, dims);
  }
  kept_ = std::move(next);
  return mapped(free_outputs_, [&](std::size_t output) { return results[output]; });
}

NamedArrays Session::state() const {
  const std::scoped_lock lock(mutex_);
  NamedArrays copies;
  for (const Link& link : links_) {
    const std::string& name = inputs_[link.input].name;
    const std::optional<Held>& held = kept_[link.input];
    if (!held) {
      if (link.variable != nullptr && has_initial_shape(signature_, *link.variable))
        copies[name] = first_value(link, {});
    } else if (link.growth == nullptr) {
      copies[name] = host_copy(held->memory);
    } else {
      copies[name] = without_spare_capacity(held->memory, held->shape, *link.growth);
    }
  }
  return copies;
}

void Session::reset(const NamedArrays& state) {
  Inputs next(inputs_.size());
  for (const auto& [name, array] : state) {
    const auto name_of = [&](const Link& link) { return inputs_[link.input].name; };
    const auto link = std::ranges::find(links_, name, name_of);
    if (link == links_.end()) {
      fail("the state has no {}; it has {}", quote(name),
           links_.empty() ? "nothing" : join(mapped(mapped(links_, name_of), quote)));
    }
    const Array copy = host_copy(converted(inputs_[link->input], array));
    runtime::check_input(signature_, signature_.inputs[link->input], as_inputs({&copy, 1}).front());
    next[link->input].emplace(copy);
  }
  const std::scoped_lock lock(mutex_);
  mutex_.refuse_reentry("reset a stateful model");
  kept_ = std::move(next);
}

void Session::add_missing(Inputs& inputs) const {
  for (const std::size_t index : free_inputs_) {
    if (!inputs[index]) refuse_missing(inputs_[index]);
  }
  for (const Link& link : links_) {
    if (!inputs[link.input]) inputs[link.input].emplace(first_value(link, as_arguments(inputs)));
  }
}

/// Returns a variable's initial value. A carried input starts like a variable that is filled with zeros.
Array Session::first_value(const Link& link, std::span<const runtime::Input> others) const {
  const DType dtype = inputs_[link.input].dtype;
  const runtime::Variable zeros{link.input, link.output, {}, std::string(size_of(dtype), '\0')};
  return Internals::wrap(
      initial_value(signature_, link.variable != nullptr ? *link.variable : zeros, others));
}

/// Reserves capacity for `added` more positions, in amortized constant time. A caller's array never has spare
/// capacity, so memory that has some belongs to this session and may be written.
void Session::make_room(Held& held, const Growth& growth, std::int64_t added) const {
  constexpr std::int64_t least_capacity = 16;
  const std::int64_t needed = held.shape[growth.axis] + added;
  if (held.has_room() && needed <= held.memory.shape()[growth.axis]) return;
  held.memory = with_extent(held.memory.to(engine_.place()), growth.axis, held.shape[growth.axis],
                            std::max(2 * needed, least_capacity));
}

std::vector<runtime::Input> Session::as_arguments(const Inputs& inputs) const {
  std::vector<runtime::Input> arguments = mapped(inputs, [](const std::optional<Held>& held) {
    if (!held) return runtime::Input{.dtype = DType::f32};
    return runtime::Input{held->memory.dtype(), held->shape, Internals::data_of(held->memory), 0,
                          held->memory.place()};
  });
  for (const auto& [output, input, variable, growth] : links_) {
    const std::optional<Held>& held = inputs[input];
    if (growth != nullptr && held && held->has_room())
      arguments[input].capacity = held->memory.shape()[growth->axis];
  }
  return arguments;
}

}  // namespace ingot::api
