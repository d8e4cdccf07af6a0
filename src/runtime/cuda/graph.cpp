#include "runtime/cuda/graph.hpp"

#include "runtime/cuda/context.hpp"
#include "runtime/errors.hpp"

namespace ingot::runtime::cuda {
namespace {

/// Launching a graph costs about as much as launching a few kernels.
constexpr std::size_t fewest_steps = 4;
constexpr std::size_t most_sequences = 64;
constexpr int runs_before_retry = 100;

/// Records a library plan's kernels as a graph by stream capture, which is the only way to see them. Ingot's
/// own kernels are added directly, since other threads can invalidate a capture.
Owned capture(const Step& step, Handle stream) {
  const std::scoped_lock lock(capture_mutex());
  check(api()->begin_capture(stream, capture_in_this_thread), "capturing a library's kernels");
  const auto end = [&] {
    return create(api()->destroy_graph, "capturing a library's kernels",
                  [&](Handle* graph) { return api()->end_capture(stream, graph); });
  };
  try {
    step.plan->run(stream, step.arguments);
  } catch (...) {
    end();
    throw;
  }
  return end();
}

}  // namespace

Graph::Graph(Steps steps, Handle stream)
    : steps_(std::move(steps)),
      stream_(stream),
      source_(create(api()->destroy_graph, "making a graph", api()->create_graph, 0)),
      nodes_(steps_.size()) {
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const Step step = steps_[i];
    const Handle* before = i > 0 ? &nodes_[i - 1] : nullptr;
    const std::size_t count = i > 0 ? 1 : 0;
    check(step.plan != nullptr
              ? api()->add_child_node(&nodes_[i], source_.get(), before, count, capture(step, stream_).get())
              : api()->add_kernel_node(&nodes_[i], source_.get(), before, count, &call_.describe(step)),
          "making a graph");
  }
  executable_ = create(api()->destroy_executable, "making a graph", api()->instantiate, source_.get(), 0);
}

void Graph::update(const Steps& steps) {
  bool has_changed = false;
  for (std::size_t i = 0; i < nodes_.size(); ++i) {
    const Step step = steps[i];
    if (step == steps_[i]) continue;
    has_changed = true;
    check(step.plan != nullptr
              ? api()->set_child_node(executable_.get(), nodes_[i], capture(step, stream_).get())
              : api()->set_kernel_node(executable_.get(), nodes_[i], &call_.describe(step)),
          "updating a graph");
  }
  if (has_changed) steps_ = steps;
}

void Graph::launch() const { check(api()->launch_graph(executable_.get(), stream_), "launching a graph"); }

void Replayer::run(const Steps& steps) {
  const Graph* graph =
      settings_.replays_graphs && steps.size() >= fewest_steps ? build_or_update_graph(steps) : nullptr;
  graph != nullptr ? graph->launch() : steps.run(stream_);
}

Replayer::Sequence& Replayer::find_or_add_sequence(const Steps& steps) {
  identities_.clear();
  for (std::size_t i = 0; i < steps.size(); ++i) identities_.push_back(steps[i].identity());
  Sequence& sequence = sequences_[identities_];
  sequence.last_use = ++uses_;
  // An evicted sequence loses its countdown too. So if more sequences are in use than fit, no graphs are
  // built, instead of being rebuilt endlessly.
  if (sequences_.size() > most_sequences)
    sequences_.erase(
        std::ranges::min_element(sequences_, {}, [](const auto& entry) { return entry.second.last_use; }));
  return sequence;
}

const Graph* Replayer::build_or_update_graph(const Steps& steps) {
  auto& [runs_before_graph, last_use, graph] = find_or_add_sequence(steps);
  if (runs_before_graph > 0) {
    --runs_before_graph;
    return nullptr;
  }
  try {
    if (graph) {
      graph->update(steps);
    } else {
      graph.emplace(steps, stream_);
      settings_.log(concat("made a graph of ", steps.size(), " steps"));
    }
    return &*graph;
  } catch (const Error& error) {
    // If the graph did not cause the error, running the steps one at a time raises it again.
    settings_.log(concat("gave up a graph of ", steps.size(), " steps: ", error.what()));
    graph.reset();
    runs_before_graph = runs_before_retry;
    return nullptr;
  }
}

}  // namespace ingot::runtime::cuda
