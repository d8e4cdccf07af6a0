// A non-owning reference to a callable, like `llvm::function_ref` or C++26's `std::function_ref`.
#pragma once

#include <concepts>
#include <utility>

namespace ingot {

template <class Signature>
class FunctionRef;

/// A callback parameter. It does not own its callable, so it must not outlive the call that takes it.
template <class Result, class... Parameters>
class FunctionRef<Result(Parameters...)> {
 public:
  template <std::invocable<Parameters...> Callable>
  FunctionRef(const Callable& callable)
      : callable_(&callable), call_([](const void* erased, Parameters... arguments) -> Result {
          return static_cast<Result>(
              (*static_cast<const Callable*>(erased))(std::forward<Parameters>(arguments)...));
        }) {}

  Result operator()(Parameters... arguments) const {
    return call_(callable_, std::forward<Parameters>(arguments)...);
  }

 private:
  const void* callable_;
  Result (*call_)(const void*, Parameters...);
};

}  // namespace ingot
