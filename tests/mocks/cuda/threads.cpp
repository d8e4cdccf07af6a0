// A block's threads are fibers. A warp runs as far ahead of the others as barriers let it, so a barrier that
// is missing changes the result.
#undef _FORTIFY_SOURCE  // which refuses a jump to another stack
#include "threads.hpp"

#include <ucontext.h>

#include <algorithm>
#include <csetjmp>
#include <iostream>
#include <utility>

#include "builtins.hpp"
#include "machine.hpp"

// NOLINTNEXTLINE(readability-identifier-naming, cppcoreguidelines-avoid-non-const-global-variables)
emulator::Place threadIdx, blockIdx, blockDim;

namespace emulator {
namespace {

constexpr unsigned largest_block = 1024;
/// A function may be given more than it takes.
constexpr std::size_t most_arguments = 128;
using Arguments = std::array<std::int64_t, most_arguments>;

enum class Stop : std::uint8_t { end, barrier, warp, failure };

/// A fiber runs one kernel after another. Making one takes system calls, and jumping between them takes none.
struct Fiber {
  std::vector<char> stack = std::vector<char>(std::size_t{1} << 17U);
  std::jmp_buf place{};
  bool is_made = false;
  Stop stop = Stop::end;
  const void* operation = nullptr;
  Thread thread;
};

struct Scheduler {
  std::deque<Fiber> fibers;
  Fiber* running = nullptr;
  std::jmp_buf place{};
  void* kernel = nullptr;
  Arguments arguments{};
};

Scheduler& scheduler() {
  static Scheduler one;
  return one;
}

// NOLINTBEGIN(modernize-avoid-setjmp-longjmp)
[[gnu::noinline]] void pause(Stop stop, const void* operation = nullptr) {
  Fiber& fiber = *scheduler().running;
  fiber.stop = stop;
  fiber.operation = operation;
  if (_setjmp(fiber.place) == 0) _longjmp(scheduler().place, 1);
}

template <std::size_t... number>
void call_kernel(std::index_sequence<number...> /*numbers*/) {
  reinterpret_cast<void (*)(std::tuple_element_t<number, Arguments>...)>(scheduler().kernel)(
      scheduler().arguments[number]...);
}

void run_kernels() {
  while (true) {
    this_thread().batches.resize(1);
    this_thread().batches.front().clear();
    this_thread().meetings = 0;
    call_kernel(std::make_index_sequence<most_arguments>());
    pause(Stop::end);
  }
}

[[gnu::noinline]] void start(Fiber& fiber) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_size = fiber.stack.size()};
  context.uc_link = nullptr;
  makecontext(&context, run_kernels, 0);
  setcontext(&context);
}

[[gnu::noinline]] void resume(unsigned thread) {
  threadIdx.x = thread;
  scheduler().running = &scheduler().fibers[thread];
  if (_setjmp(scheduler().place) != 0) return;
  if (std::exchange(scheduler().running->is_made, true)) _longjmp(scheduler().running->place, 1);
  start(*scheduler().running);
}
// NOLINTEND(modernize-avoid-setjmp-longjmp)

/// Runs a warp until its threads all end or all wait at a barrier.
Stop run_warp(unsigned first) {
  const Fiber& leader = scheduler().fibers[first];
  do {
    for (unsigned thread = first; thread < first + warp_size; ++thread) {
      resume(thread);
      const Fiber& fiber = *scheduler().running;
      if (fiber.stop == Stop::failure || fiber.stop != leader.stop || fiber.operation != leader.operation)
        return Stop::failure;
    }
  } while (leader.stop == Stop::warp);
  return leader.stop;
}

/// Returns false if a thread fails, or if the threads do not all reach the same barrier.
bool run_block(unsigned warps, bool backwards) {
  for (Stop stop = Stop::barrier; stop == Stop::barrier;) {
    for (unsigned i = 0; i < warps; ++i) {
      const Stop own = run_warp((backwards ? warps - 1 - i : i) * warp_size);
      if (own == Stop::failure || (i > 0 && own != stop)) return false;
      stop = own;
    }
  }
  return true;
}

}  // namespace

Thread& this_thread() { return scheduler().running->thread; }

void fail_launch(const char* reason) {
  std::cerr << "emulator: " << reason << '\n';
  while (true) pause(Stop::failure);
}

void wait_for_warp(const void* operation) { pause(Stop::warp, operation); }

Status run_kernel(const Function& function, unsigned blocks, unsigned threads,
                  std::span<const std::int64_t> arguments) {
  const bool is_block = threads != 0 && threads <= largest_block && threads % warp_size == 0;
  if (blocks == 0 || !is_block || arguments.size() > most_arguments) return invalid_value;
  Scheduler& the = scheduler();
  if (the.fibers.size() < threads) the.fibers.resize(threads);
  the.kernel = function.code;
  std::ranges::copy(arguments, the.arguments.begin());
  blockDim.x = threads;
  // The blocks run in reverse, to expose a kernel that relies on their order.
  for (blockIdx.x = blocks; blockIdx.x-- > 0;) {
    if (run_block(threads / warp_size, blockIdx.x % 2 == 1)) continue;
    the.fibers.clear();
    return launch_failed;
  }
  return success;
}

}  // namespace emulator

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
void __syncthreads() { emulator::pause(emulator::Stop::barrier); }
