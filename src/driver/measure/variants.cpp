#include "driver/measure/variants.hpp"

#include <utility>

namespace ingot::measure {
namespace {

/// A model's own names may be missing or repeated, and earlier passes spread them over many nodes.
void label_nodes(graph::Function& function) {
  std::int64_t count = 0;
  for_each_block(*function.body, [&](graph::Block& block) {
    for (graph::Node& node : block.nodes()) node.origins = {std::to_string(count++)};
  });
}

}  // namespace

Variant compile_variant(const graph::Program& program, const driver::Options& options,
                        const driver::Answers& answers, Inputs inputs, std::int64_t threads) {
  Variant variant;
  driver::Options advised = options;
  advised.advisor = [&](const cpu::Question& question) {
    variant.questions.push_back(question);
    return driver::choose(answers, question);
  };
  driver::Pipeline pipeline(advised);
  // All variants are the same until the first question, so nodes keep the labels that they had just before
  // it.
  for (driver::Phase& phase : pipeline.phases) {
    if (phase.name >= driver::PhaseName::fuse) break;
    for (driver::GraphPass& pass : phase.passes) {
      pass.run = [&, run = std::move(pass.run)](graph::Function& function) {
        if (variant.questions.empty()) label_nodes(function);
        run(function);
      };
    }
  }

  const auto model = std::make_shared<TimedModel>(driver::specialize(program, options), options,
                                                  std::move(pipeline), threads);
  model->run(inputs);  // which gets its memory and threads
  variant.kernels = mapped(model->sites(), [](const Site& site) { return site.origins; });
  variant.run = [=] {
    const Run& run = model->run(inputs);
    return Timing{run.seconds, mapped(run.tallies, [](const Tally& tally) { return tally.seconds; })};
  };
  return variant;
}

}  // namespace ingot::measure
