#include "runtime/cuda/autotuner.hpp"

#include <bit>
#include <cstring>
#include <utility>

#include "runtime/cuda/stopwatch.hpp"
#include "runtime/errors.hpp"
#include "runtime/system/memory.hpp"

namespace ingot::runtime::cuda {
namespace {

struct Vendor {
  std::string_view name;
  std::unique_ptr<Library> (*open)(Handle stream);
};

/// By the kind of problem.
constexpr std::array vendors{Vendor{"cuBLASLt", open_cublas}, Vendor{"cuDNN", open_cudnn}};

constexpr std::size_t most_candidates = 4;
/// After this many, a stream leaves new sizes to the generated kernels.
constexpr std::size_t most_choices = 8192;
/// What the libraries ask of a workspace.
constexpr std::size_t part_alignment = 256;

std::size_t kind_of(const Dispatch& dispatch) {
  return static_cast<std::size_t>(dispatch.contraction->problem.kind);
}

/// The result is the last address but for that of the scratch memory.
std::size_t result_number(const Dispatch& dispatch) { return dispatch.addresses.size() - 2; }

/// Where the library finds and leaves things, if the contractor's own memory is at `memory`.
struct Places {
  Places(const Dispatch& dispatch, Address memory) : end(memory) {
    const auto& [problem, operands, result_bytes, packer, epilogue] = *dispatch.contraction;
    const auto given = [&](const abi::Contraction::Operand& operand) -> Address {
      return dispatch.addresses[operand.argument] + operand.offset;
    };
    const auto own = [&](std::size_t bytes) {
      return std::exchange(end, end + round_up(bytes, part_alignment));
    };
    left = given(operands[0]);
    right = packer.bytes != 0 ? own(packer.bytes) : given(operands[1]);
    sums = epilogue.bytes != 0 ? own(epilogue.bytes) : dispatch.addresses[result_number(dispatch)];
  }

  Address left;
  Address right;
  Address sums;
  /// Of what the assistants use. The workspace follows.
  Address end;
};

/// No kernel gains from more than 16 bytes, and a plan that counted on more would not suit the next call.
std::int64_t alignment_of(const Dispatch& dispatch) {
  const Places places(dispatch, 0);
  return std::int64_t{1} << std::countr_zero(places.left | places.right | places.sums | 16U);
}

Task task_of(const Dispatch& dispatch) {
  Task task{dispatch.kernel, alignment_of(dispatch)};
  std::memcpy(&task[2], &dispatch.contraction->problem, sizeof(abi::Problem));
  return task;
}

Task magnitude_of(Task task) {
  for (std::int64_t& word : std::span(task).subspan(2))
    word = static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(word)));
  return task;
}

std::string name_of(const Dispatch& dispatch) {
  return concat("kernel", dispatch.kernel, " at ", dispatch.contraction->problem.multiplications,
                " multiplications");
}

std::string nanoseconds(double microseconds) {
  return concat(static_cast<std::int64_t>(1000 * microseconds), " ns");
}

}  // namespace

bool Autotuner::take_over(const Dispatch& dispatch, Steps& steps) {
  using enum Settings::Libraries;
  const abi::Problem& problem = dispatch.contraction->problem;
  const Settings::Libraries use = shared_.settings.libraries;
  if (use == never ||
      problem.multiplications < (use == always ? 1 : abi::fewest_multiplications(problem.kind)))
    return false;

  const Task task = task_of(dispatch);
  auto choice = choices_.find(task);
  if (choice == choices_.end()) {
    if (choices_.size() == most_choices) return false;
    choice = choices_.emplace(task, choose(dispatch, task)).first;
  }
  if (choice->second.plan == nullptr) return false;
  try {
    make_room(dispatch, choice->second);
  } catch (const MemoryError&) {
    return false;
  }
  add_steps(dispatch, choice->second, steps);
  return true;
}

Candidate Autotuner::choose(const Dispatch& dispatch, const Task& task) {
  const Context::Scope scope(shared_.context);
  if (shared_.settings.libraries == Settings::Libraries::always) return follow(dispatch, 0);

  std::unique_lock lock(shared_.verdicts.mutex);
  const auto [entry, is_new] =
      shared_.verdicts.by_magnitude.try_emplace(magnitude_of(task), Verdicts::Verdict{task});
  Verdicts::Verdict& verdict = entry->second;
  if (is_new) return race(dispatch, verdict.winner);
  lock.unlock();
  if (!verdict.winner) return {};
  if (verdict.timed == task) return follow(dispatch, *verdict.winner);
  // At other sizes the candidates are others too, and the library's own favourite is the best guess.
  return is_slow_to_plan(dispatch.contraction->problem) ? Candidate{} : follow(dispatch, 0);
}

Candidate Autotuner::follow(const Dispatch& dispatch, std::size_t number) {
  std::vector<Candidate> found = candidates(dispatch, number + 1);
  if (found.empty()) return {};
  shared_.settings.log(concat(name_of(dispatch), " runs on ", vendors[kind_of(dispatch)].name));
  return std::move(found.back());
}

Candidate Autotuner::race(const Dispatch& dispatch, std::optional<std::size_t>& winner) {
  const Vendor& vendor = vendors[kind_of(dispatch)];
  std::vector<Candidate> found =
      candidates(dispatch, is_slow_to_plan(dispatch.contraction->problem) ? 1 : most_candidates);
  if (found.empty()) return {};
  stream_.wait();

  // The real result may be in the place of an argument, so the trials write elsewhere.
  DeviceMemory elsewhere(shared_.device);
  std::vector<std::int64_t> addresses(dispatch.addresses.begin(), dispatch.addresses.end());
  Dispatch trial = dispatch;
  trial.addresses = addresses;
  std::string report = name_of(dispatch);
  try {
    std::int64_t& result = addresses[result_number(dispatch)];
    const std::size_t skew = result % part_alignment;
    result = static_cast<std::int64_t>(elsewhere.reserve(skew + dispatch.contraction->result_bytes) + skew);

    Steps steps;
    steps.add(kernels_.launch(trial));
    double least = measure(steps, handle_, shared_.settings.replays_graphs);
    report += concat(" takes ", nanoseconds(least), "; ", vendor.name, " takes");
    for (std::size_t number = 0; number < found.size(); ++number) {
      steps.clear();
      make_room(trial, found[number]);
      add_steps(trial, found[number], steps);
      const double time = measure(steps, handle_, shared_.settings.replays_graphs);
      report += concat(number == 0 ? " " : ", ", nanoseconds(time));
      if (time < least) winner = number;
      least = std::min(least, time);
    }
  } catch (const Error& error) {
    report += concat("; ", error.what());
  }
  shared_.settings.log(concat(report, "; it runs ", winner ? concat("on ", vendor.name) : "as generated"));
  return winner ? std::move(found[*winner]) : Candidate{};
}

std::vector<Candidate> Autotuner::candidates(const Dispatch& dispatch, std::size_t count) {
  const Vendor& vendor = vendors[kind_of(dispatch)];
  try {
    std::unique_ptr<Library>& library = libraries_[kind_of(dispatch)];
    if (library == nullptr) library = vendor.open(handle_);
    std::vector<Candidate> found =
        library->plan(dispatch.contraction->problem, alignment_of(dispatch), count);
    if (found.empty()) throw Error(concat(vendor.name, " has no way that is exact enough"));
    return found;
  } catch (const Error& error) {
    shared_.settings.log(concat(name_of(dispatch), " runs as generated: ", error.what()));
    return {};
  }
}

void Autotuner::make_room(const Dispatch& dispatch, const Candidate& candidate) {
  const std::size_t bytes = Places(dispatch, 0).end + std::max<std::size_t>(candidate.workspace_bytes, 1);
  if (bytes <= room_) return;
  stream_.submit();
  room_ = 0;
  memory_.reserve(bytes);
  room_ = bytes;
}

void Autotuner::add_steps(const Dispatch& dispatch, const Candidate& candidate, Steps& steps) {
  const Places places(dispatch, memory_.address());
  const auto addresses = std::bit_cast<std::array<std::int64_t, 4>>(
      std::array{places.left, places.right, places.sums, places.end});
  add_assistant(dispatch, dispatch.contraction->packer, places.right, steps);
  steps.add({.plan = candidate.plan.get(), .arguments = addresses});
  add_assistant(dispatch, dispatch.contraction->epilogue, places.sums, steps);
}

void Autotuner::add_assistant(const Dispatch& dispatch, const abi::HelperKernel& assistant, Address memory,
                              Steps& steps) {
  if (assistant.bytes == 0) return;
  // The last of each are the scratch memory, and the distance between the workers' parts of it.
  addresses_.assign(dispatch.addresses.begin(), dispatch.addresses.end());
  integers_.assign(dispatch.integers.begin(), dispatch.integers.end());
  addresses_.back() = static_cast<std::int64_t>(memory);
  integers_.back() = 0;
  steps.add(kernels_.launch({.kernel = assistant.kernel,
                             .threads_per_task = 1,
                             .addresses = addresses_,
                             .integers = integers_,
                             .tasks = assistant.tasks,
                             .workers = assistant.workers}));
}

}  // namespace ingot::runtime::cuda
