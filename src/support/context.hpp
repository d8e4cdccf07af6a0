// Adds context, such as a file or a node, to an error's message.
#pragma once

#include "support/error.hpp"
#include "support/function_ref.hpp"

namespace ingot {

/// Runs `action`, and puts `context()` in front of the message of any `Error` but an `InternalError`.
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
