#include "driver/measure/timed_model.hpp"

#include "ir/graph/labels.hpp"

namespace ingot::measure {
namespace {

/// Replaces each node's origins with a unique number, its label. A model's own names will not do: they may be
/// missing or repeated, and earlier passes spread them over many nodes.
void label_nodes(graph::Function& function) {
  std::int64_t count = 0;
  for (graph::Node* node : all_nodes(*function.body)) node->origins = {std::to_string(count++)};
}

void check_typical(const graph::Function& function, Inputs inputs) {
  for (std::size_t i = 0; const graph::Value* input : function.body->arguments()) {
    for (std::size_t axis = 0; const std::int64_t given : inputs[i++].shape) {
      const Dim& dim = input->shape().at(axis++);
      if (typical_size(dim).value_or(given) == given) continue;
      fail("dim {} is {} in the inputs, and its typical size is {}; tune with inputs of the typical sizes",
           quote(graph::label_of(dim)), given, estimate(dim));
    }
  }
}

}  // namespace

Trial compile_trial(graph::Function specialized, const driver::Options& options,
                    const driver::Decisions& decisions, Inputs inputs, std::int64_t threads) {
  check_typical(specialized, inputs);

  Trial trial;
  bool is_timed = true;
  driver::Options steered = options;
  steered.chooser = [&](const loops::Choice& choice) {
    if (is_timed) trial.choices.push_back(choice);
    return driver::decided_candidate(decisions, choice);
  };
  driver::Pipeline pipeline(steered);
  pipeline.reuses_schedules = false;
  // A kernel's variants for other sizes do not run on these inputs, so their choices cannot be judged.
  pipeline.schedule = [&, schedule = std::move(pipeline.schedule)](const loops::Group& group) {
    is_timed = group.runs().are_typical;
    return schedule(group);
  };
  // All trials are the same until the first choice, so nodes keep the labels that they had just before it.
  for (driver::Phase& phase : pipeline.phases) {
    if (phase.name >= driver::PhaseName::fuse) break;
    for (driver::GraphPass& pass : phase.passes) {
      pass.run = [&, run = std::move(pass.run)](graph::Function& function) {
        if (trial.choices.empty()) label_nodes(function);
        run(function);
      };
    }
  }

  const auto model =
      std::make_shared<TimedModel>(std::move(specialized), options, std::move(pipeline), threads);
  model->run(inputs);  // The first run allocates memory and starts the threads.
  trial.kernels = mapped(model->sites(), [](const CallSite& site) { return site.row.origins; });
  trial.run = [=] {
    const TimedRun& run = model->run(inputs);
    return Timing{run.seconds, mapped(run.totals, std::mem_fn(&SiteTotals::seconds))};
  };
  return trial;
}

}  // namespace ingot::measure
