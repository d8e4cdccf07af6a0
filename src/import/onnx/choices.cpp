#include "import/onnx/choices.hpp"

#include <utility>

#include "interpreter/interpreter.hpp"

namespace ingot::onnx {

bool Choices::prefers_true(graph::Term condition) {
  if (made_ == is_reversed_.size()) is_reversed_.push_back(false);
  return guess(condition) != is_reversed_[made_++];
}

bool Choices::revise() {
  constexpr int most_attempts = 32;
  is_reversed_.resize(std::exchange(made_, 0));
  while (!is_reversed_.empty() && is_reversed_.back()) is_reversed_.pop_back();
  if (is_reversed_.empty() || ++attempts_ == most_attempts) return false;
  is_reversed_.back() = true;
  return true;
}

bool Choices::guess(graph::Term condition) const try {
  const auto intended = [&](const Atom& symbol) {
    const auto found = intended_dims.find(symbol.name);
    return found != intended_dims.end() ? std::optional<Dim>(found->second) : std::nullopt;
  };
  const auto value = interpreter::evaluate_constant(
      condition.value(), [&](const Dim& dim) -> Dim { return estimate(substitute(dim, intended)); });
  return !value || value->integers().front() != 0;
} catch (const InternalError&) {
  throw;
} catch (const Error&) {
  return true;  // typical dims need not suit the model
}

}  // namespace ingot::onnx
