#include "runtime/system/deep_stack.hpp"

#include <ucontext.h>

#include <utility>

#include "runtime/errors.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace ingot::runtime {
namespace {

constexpr std::size_t shallow_bytes = std::size_t{1} << 20;
/// The headroom below the floor. It holds the frame that detects the overflow, and the kernels and host
/// functions that the previous frame calls.
constexpr std::size_t reserve_bytes = std::size_t{32} << 20;

struct StackSpan {
  const void* bottom = nullptr;
  std::size_t bytes = 0;
};

// AddressSanitizer must be told of each change of stack.
void announce_switch([[maybe_unused]] void** saved, [[maybe_unused]] StackSpan to) {
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_start_switch_fiber(saved, to.bottom, to.bytes);
#endif
}

StackSpan confirm_switch([[maybe_unused]] void* saved) {
  StackSpan from;
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_finish_switch_fiber(saved, &from.bottom, &from.bytes);
#endif
  return from;
}

void start(const std::function<void()>* body) {
  const StackSpan from = confirm_switch(nullptr);
  (*body)();
  announce_switch(nullptr, from);
}

}  // namespace

void DeepStack::run(const std::function<void()>& body) {
  if (pages_.bytes().empty()) pages_ = Mapping::anonymous(reserve_bytes + most_bytes, 0);
  ucontext_t caller;
  ucontext_t callee;
  getcontext(&callee);
  callee.uc_stack = {.ss_sp = pages_.bytes().data(), .ss_flags = 0, .ss_size = pages_.bytes().size()};
  callee.uc_link = &caller;
  makecontext(&callee, reinterpret_cast<void (*)()>(start), 1, &body);

  void* saved = nullptr;
  announce_switch(&saved, {pages_.bytes().data(), pages_.bytes().size()});
  swapcontext(&caller, &callee);
  confirm_switch(saved);
  if (std::exchange(went_deep_, false)) pages_ = {};
}

const std::byte* DeepStack::floor() const {
  return pages_.bytes().last(went_deep_ ? most_bytes : shallow_bytes).data();
}

const std::byte* DeepStack::lower_floor() {
  if (std::exchange(went_deep_, true)) {
    throw Error(concat("the recursion is too deep: its calls take more than the ", most_bytes >> 20,
                       " MiB of stack that a run has; a tail call takes none"));
  }
  return floor();
}

}  // namespace ingot::runtime
