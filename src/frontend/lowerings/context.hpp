#pragma once

#include "support/error.hpp"
#include "support/function_ref.hpp"

namespace ingot {

/// Runs `action`, and puts `context()` in front of any fault that it finds in the model.
template <class Action>
auto in_context(FunctionRef<std::string()> context, const Action& action) {
  try {
    return action();
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    fail("{}: {}", context(), error.what());
  }
}

}  // namespace ingot
