#include "frontend/language/arguments.hpp"

#include "frontend/lowerings/basics.hpp"
#include "ir/interpreter/interpreter.hpp"

namespace ingot::language {

Arguments::Arguments(Elaborator& elaborator, std::string function, const Invocation& call)
    : elaborator(elaborator), site(call.site), function_(std::move(function)) {
  for (std::size_t i = 0; i < call.arguments.size(); ++i) {
    if (i < call.labels.size() && !call.labels[i].empty()) {
      named_[call.labels[i]] = call.arguments[i];
    } else {
      unnamed_.push_back(call.arguments[i]);
    }
  }
}

std::optional<Value> Arguments::take_named(std::string_view name) {
  known_.emplace_back(name);
  const auto found = named_.find(name);
  return found != named_.end() ? std::optional(named_.extract(found).mapped()) : std::nullopt;
}

std::optional<Value> Arguments::take_optional(std::string_view name) {
  if (auto value = take_named(name); value || unnamed_.empty()) return value;
  Value value = unnamed_.front();
  unnamed_.pop_front();
  return value;
}

Value Arguments::take(std::string_view name) {
  const auto value = take_optional(name);
  if (!value) fail("{} needs the argument {}", function_, name);
  return *value;
}

Values Arguments::take_rest() {
  Values rest(unnamed_.begin(), unnamed_.end());
  unnamed_.clear();
  return rest;
}

void Arguments::finish() const {
  if (!unnamed_.empty()) fail("{} is given {} too many", function_, counted(unnamed_.size(), "argument"));
  if (named_.empty()) return;
  fail("{} has no argument {}; it has {}", function_, spell_name(named_.begin()->first),
       known_.empty() ? "none" : join(known_));
}

std::int64_t Arguments::constant(const Value& value) const {
  const Dim dim = elaborator.dim(value);
  if (!dim.is_constant())
    elaborator.refuse_unknown(function_ + " needs an integer that is known while compiling");
  return dim.value();
}

Integers Arguments::constants(const Value& value) const {
  if (value.as<RowValue>() == nullptr) return {constant(value)};
  return mapped(*value.as<RowValue>()->items, [&](const Value& item) { return constant(item); });
}

double Arguments::real(const Value& value) const {
  const Term scalar = elaborator.tensor(value, DType::f64);
  const auto known = scalar.rank() == 0 ? interpreter::evaluate_constant(scalar.value()) : std::nullopt;
  if (!known) elaborator.refuse_unknown(function_ + " needs a scalar that is known while compiling");
  return known->reals().front();
}

DType Arguments::dtype(std::string_view name, std::optional<DType> otherwise) {
  const auto value = otherwise ? take_optional(name) : take(name);
  if (!value) return *otherwise;
  if (value->as<DType>() == nullptr) fail("expected a dtype, but found {}", elaborator.describe(*value));
  return *value->as<DType>();
}

std::string Arguments::text(std::string_view name) {
  const Value value = take(name);
  if (value.as<Text>() == nullptr) fail("expected a string, but found {}", elaborator.describe(value));
  return std::string(*value.as<Text>());
}

bool Arguments::truth(std::string_view name, bool otherwise) {
  const auto value = take_named(name);
  if (value && elaborator.tensor(*value).dtype() != DType::boolean)
    fail("expected true or false, but found {}", elaborator.describe(*value));
  return value ? real(*value) != 0 : otherwise;
}

std::int64_t Arguments::axis(std::int64_t rank, std::int64_t otherwise) {
  const auto value = take_optional("axis");
  return lowerings::normalize_axis(value ? constant(*value) : otherwise, rank);
}

void Arguments::take_attributes(graph::Operator& op, std::int64_t rank) {
  for (const auto& [name, field, is_implicit_default] : op.attributes()) {
    if (!named_.contains(name)) {
      known_.emplace_back(name);
      continue;
    }
    const auto from_end = [&](std::int64_t axis) {
      return name == "axis" || name == "axes" ? lowerings::normalize_axis(axis, rank) : axis;
    };
    std::visit(Overloaded{[&](bool* value) { *value = truth(name, *value); },
                          [&](std::int64_t* value) { *value = from_end(constant(take(name))); },
                          [&](double* value) { *value = real(take(name)); },
                          [&](DType* value) { *value = dtype(name); },
                          [&](Dim* value) { *value = elaborator.dim(take(name)); },
                          [&](Integers* value) { *value = mapped(constants(take(name)), from_end); },
                          [&](Shape* value) { *value = elaborator.dims(take(name)); },
                          [&](auto*) { fail("the attribute {} cannot be set", name); }},
               field);
  }
}

}  // namespace ingot::language
