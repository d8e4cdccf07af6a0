// Empirical autotuning. A launch is looked up in this stream's plans by its exact sizes, and then in the
// module's cache by its size class. If both miss, the generated kernel and up to four of the library's plans
// are timed, and the fastest is cached. For example, a matmul of 300 rows is benchmarked, one of 400 rows
// then reuses that choice (both are in 256..511), and one of 600 rows is benchmarked again.
//
// A library call replaces the generated kernel with up to three steps:
//   packer (a helper kernel that reorders the right operand)
//   -> the library's plan
//   -> epilogue (a helper kernel that computes the fused elementwise work from the sums)
#include "runtime/cuda/autotuner.hpp"

#include <bit>
#include <cstring>
#include <limits>
#include <utility>

#include "runtime/cuda/graph.hpp"
#include "runtime/errors.hpp"
#include "runtime/system/memory.hpp"

namespace ingot::runtime::cuda {
namespace {

struct Vendor {
  std::string_view name;
  std::unique_ptr<Library> (*open)(Handle stream);
};

/// Indexed by `abi::Problem::Kind`.
constexpr std::array vendors{Vendor{"cuBLASLt", open_cublas}, Vendor{"cuDNN", open_cudnn}};

/// Once a stream has this many choices, it runs the generated kernels for any new sizes.
constexpr std::size_t most_choices = 8192;
/// The alignment that the libraries require of a workspace.
constexpr std::size_t buffer_alignment = 256;

std::size_t kind_of(const Dispatch& dispatch) {
  return static_cast<std::size_t>(dispatch.contraction->problem.kind);
}

/// Returns the index of the result among a launch's addresses. Only the scratch memory comes after it.
std::size_t result_number(const Dispatch& dispatch) { return dispatch.addresses.size() - 2; }

/// The addresses of the library's operands and sums, if the autotuner's scratch memory starts at `memory`.
struct LibraryBuffers {
  LibraryBuffers(const Dispatch& dispatch, Address memory) : end(memory) {
    const auto& [problem, operands, result_bytes, packer, epilogue] = *dispatch.contraction;
    const auto given = [&](const abi::Contraction::Operand& operand) -> Address {
      return dispatch.addresses[operand.argument] + operand.offset;
    };
    const auto own = [&](std::size_t bytes) {
      return std::exchange(end, end + round_up(bytes, buffer_alignment));
    };
    left = given(operands[0]);
    right = packer.bytes != 0 ? own(packer.bytes) : given(operands[1]);
    sums = epilogue.bytes != 0 ? own(epilogue.bytes) : dispatch.addresses[result_number(dispatch)];
  }

  Address left;
  Address right;
  Address sums;
  /// The end of the buffers that the helper kernels use. The library's workspace starts here.
  Address end;
};

/// Returns the common alignment of the library's buffers, capped at 16 bytes. No kernel gains from more, and
/// a plan that relied on more might not suit the next call.
std::int64_t alignment_of(const Dispatch& dispatch) {
  const LibraryBuffers buffers(dispatch, 0);
  return std::int64_t{1} << std::countr_zero(buffers.left | buffers.right | buffers.sums | 16U);
}

ProblemKey key_of(const Dispatch& dispatch) {
  ProblemKey key{dispatch.kernel, alignment_of(dispatch)};
  std::memcpy(&key[2], &dispatch.contraction->problem, sizeof(abi::Problem));
  return key;
}

/// Replaces each word of the problem by its bit width. Words 0 and 1, the kernel and the alignment, stay
/// exact.
ProblemKey size_class_of(ProblemKey key) {
  for (std::int64_t& word : std::span(key).subspan(2))
    word = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(word)));
  return key;
}

std::string name_of(const Dispatch& dispatch) {
  return concat("kernel", dispatch.kernel, " at ", dispatch.contraction->problem.multiplications,
                " multiplications");
}

std::string nanoseconds(double microseconds) {
  return concat(static_cast<std::int64_t>(1000 * microseconds), " ns");
}

/// Times the work that `work` submits to a stream, with a pair of CUDA events.
double microseconds_of(Handle stream, const auto& work) {
  constexpr std::string_view action = "timing a kernel";
  const Owned start = create(api()->destroy_event, action, api()->create_event, 0);
  const Owned end = create(api()->destroy_event, action, api()->create_event, 0);
  check(api()->record_event(start.get(), stream), action);
  work();
  check(api()->record_event(end.get(), stream), action);
  check(api()->wait_for_stream(stream), action);
  float milliseconds = 0;
  check(api()->time_between(&milliseconds, start.get(), end.get()), action);
  return 1000.0 * milliseconds;
}

/// Returns the device's time for `steps` in microseconds. They must be safe to run repeatedly. If `as_graph`
/// is set, the CPU's launch overhead is excluded, as it will be when they are replayed. Throws Error.
double measure(const Steps& steps, Handle stream, bool as_graph) {
  // The first run loads the kernels. Brief ones are then repeated, to stand out from the cost of the events.
  steps.run(stream);
  const double once = microseconds_of(stream, [&] { steps.run(stream); });
  constexpr double enough_microseconds = 1000;
  if (once > enough_microseconds) return once;

  constexpr int repeats = 4;
  constexpr int trials = 3;
  Steps repeated;
  for (std::size_t i = 0; i < repeats * steps.size(); ++i) repeated.add(steps[i % steps.size()]);
  std::optional<Graph> graph;
  if (as_graph) graph.emplace(repeated, stream);
  double least = std::numeric_limits<double>::infinity();
  for (int trial = 0; trial < trials; ++trial)
    least = std::min(least, microseconds_of(stream, [&] { graph ? graph->launch() : repeated.run(stream); }));
  return least / repeats;
}

}  // namespace

bool Autotuner::try_library(const Dispatch& dispatch, Steps& steps) {
  using enum Settings::Libraries;
  const abi::Problem& problem = dispatch.contraction->problem;
  const Settings::Libraries use = state_.settings.libraries;
  if (use == never ||
      problem.multiplications < (use == always ? 1 : abi::fewest_multiplications(problem.kind)))
    return false;

  const ProblemKey key = key_of(dispatch);
  auto choice = choices_.find(key);
  if (choice == choices_.end()) {
    if (choices_.size() == most_choices) return false;
    choice = choices_.emplace(key, look_up_or_benchmark(dispatch, key)).first;
  }
  if (choice->second.plan == nullptr) return false;
  try {
    reserve_scratch(dispatch, choice->second);
  } catch (const MemoryError&) {
    return false;
  }
  add_steps(dispatch, choice->second, steps);
  return true;
}

Candidate Autotuner::look_up_or_benchmark(const Dispatch& dispatch, const ProblemKey& key) {
  const Context::Scope scope(state_.context);
  if (state_.settings.libraries == Settings::Libraries::always) return use_candidate(dispatch, 0);

  std::unique_lock lock(state_.choice_cache.mutex);
  const auto [entry, is_new] =
      state_.choice_cache.by_size_class.try_emplace(size_class_of(key), ChoiceCache::CachedChoice{key});
  ChoiceCache::CachedChoice& cached = entry->second;
  if (is_new) return benchmark(dispatch, cached.winner);
  lock.unlock();
  if (!cached.winner) return {};
  if (cached.timed == key) return use_candidate(dispatch, *cached.winner);
  // The library lists different candidates at other sizes, so the winner's number means nothing here. The
  // library's first suggestion is the best guess.
  return is_slow_to_plan(dispatch.contraction->problem) ? Candidate{} : use_candidate(dispatch, 0);
}

Candidate Autotuner::use_candidate(const Dispatch& dispatch, std::size_t number) {
  std::vector<Candidate> found = candidates(dispatch, number + 1);
  if (found.empty()) return {};
  const std::string_view vendor = vendors[kind_of(dispatch)].name;
  if (number >= found.size()) {
    // The plans that remain lost the benchmark, perhaps to the generated kernel too.
    state_.settings.log(
        concat(name_of(dispatch), " runs as generated: ", vendor, " no longer offers its fastest plan"));
    return {};
  }
  state_.settings.log(concat(name_of(dispatch), " runs on ", vendor));
  return std::move(found[number]);
}

Candidate Autotuner::benchmark(const Dispatch& dispatch, std::optional<std::size_t>& winner) {
  const Vendor& vendor = vendors[kind_of(dispatch)];
  std::vector<Candidate> found =
      candidates(dispatch, is_slow_to_plan(dispatch.contraction->problem) ? 1 : most_candidates);
  if (found.empty()) return {};
  stream_.wait();

  // The real result may share memory with an argument, so the trials write to a temporary buffer.
  DeviceMemory trial_result(state_.memory);
  std::vector<std::int64_t> addresses(dispatch.addresses.begin(), dispatch.addresses.end());
  Dispatch trial = dispatch;
  trial.addresses = addresses;
  std::string report = name_of(dispatch);
  try {
    std::int64_t& result = addresses[result_number(dispatch)];
    const std::size_t skew = result % buffer_alignment;
    result =
        static_cast<std::int64_t>(trial_result.reserve(skew + dispatch.contraction->result_bytes) + skew);

    Steps steps;
    steps.add(kernels_.launch(trial));
    double least = measure(steps, handle_, state_.settings.replays_graphs);
    report += concat(" takes ", nanoseconds(least), "; ", vendor.name, " takes");
    for (std::size_t number = 0; number < found.size(); ++number) {
      steps.clear();
      reserve_scratch(trial, found[number]);
      add_steps(trial, found[number], steps);
      const double time = measure(steps, handle_, state_.settings.replays_graphs);
      report += concat(number == 0 ? " " : ", ", nanoseconds(time));
      if (time < least) winner = number;
      least = std::min(least, time);
    }
  } catch (const Error& error) {
    report += concat("; ", error.what());
  }
  state_.settings.log(concat(report, "; it runs ", winner ? concat("on ", vendor.name) : "as generated"));
  return winner ? std::move(found[*winner]) : Candidate{};
}

std::vector<Candidate> Autotuner::candidates(const Dispatch& dispatch, std::size_t count) {
  const Vendor& vendor = vendors[kind_of(dispatch)];
  try {
    std::unique_ptr<Library>& library = libraries_[kind_of(dispatch)];
    if (library == nullptr) library = vendor.open(handle_);
    std::vector<Candidate> found =
        library->plan(dispatch.contraction->problem, alignment_of(dispatch), count);
    if (found.empty()) throw Error(concat(vendor.name, " has no algorithm that is accurate enough"));
    return found;
  } catch (const Error& error) {
    state_.settings.log(concat(name_of(dispatch), " runs as generated: ", error.what()));
    return {};
  }
}

void Autotuner::reserve_scratch(const Dispatch& dispatch, const Candidate& candidate) {
  const std::size_t bytes =
      LibraryBuffers(dispatch, 0).end + std::max<std::size_t>(candidate.workspace_bytes, 1);
  if (memory_.has_room_for(bytes)) return;
  stream_.submit();
  memory_.reserve(bytes);
}

void Autotuner::add_steps(const Dispatch& dispatch, const Candidate& candidate, Steps& steps) {
  const LibraryBuffers buffers(dispatch, memory_.address());
  const auto addresses = std::bit_cast<std::array<std::int64_t, 4>>(
      std::array{buffers.left, buffers.right, buffers.sums, buffers.end});
  add_helper_kernel(dispatch, dispatch.contraction->packer, buffers.right, steps);
  steps.add({.plan = candidate.plan.get(), .arguments = addresses});
  add_helper_kernel(dispatch, dispatch.contraction->epilogue, buffers.sums, steps);
}

void Autotuner::add_helper_kernel(const Dispatch& dispatch, const abi::HelperKernel& helper, Address memory,
                                  Steps& steps) {
  if (helper.bytes == 0) return;
  // The last address is the scratch memory, and the last integer is the stride between the workers' parts of
  // it. A helper kernel's workers share one buffer.
  addresses_.assign(dispatch.addresses.begin(), dispatch.addresses.end());
  integers_.assign(dispatch.integers.begin(), dispatch.integers.end());
  addresses_.back() = static_cast<std::int64_t>(memory);
  integers_.back() = 0;
  steps.add(kernels_.launch({.kernel = helper.kernel,
                             .threads_per_task = 1,
                             .addresses = addresses_,
                             .integers = integers_,
                             .tasks = helper.tasks,
                             .workers = helper.workers}));
}

}  // namespace ingot::runtime::cuda
