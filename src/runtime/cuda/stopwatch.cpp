#include "runtime/cuda/stopwatch.hpp"

#include <limits>

#include "runtime/cuda/graph.hpp"

namespace ingot::runtime::cuda {
namespace {

constexpr std::string_view action = "timing a kernel";

Owned create_timed_event() { return create(api()->destroy_event, action, api()->create_event, 0); }

double microseconds_of(Handle stream, const auto& work) {
  const Owned start = create_timed_event();
  const Owned end = create_timed_event();
  check(api()->record_event(start.get(), stream), action);
  work();
  check(api()->record_event(end.get(), stream), action);
  check(api()->wait_for_stream(stream), action);
  float milliseconds = 0;
  check(api()->time_between(&milliseconds, start.get(), end.get()), action);
  return 1000.0 * milliseconds;
}

}  // namespace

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

}  // namespace ingot::runtime::cuda
