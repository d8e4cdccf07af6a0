#include "driver/measure/timed_model.hpp"

namespace ingot::measure {
namespace {

runtime::Image compile_marked(graph::Function function, const driver::Options& options,
                              driver::Pipeline pipeline, std::vector<CallSite>& sites) {
  const graph::Function* fused = nullptr;
  pipeline.phases.back().passes.push_back({"note", [&](graph::Function& result) { fused = &result; }});
  pipeline.memory.push_back(
      {"mark", [&](instr::Program& program) { sites = mark_call_sites(program, *fused); }});
  return driver::compile(std::move(function), options, pipeline);
}

}  // namespace

double median(std::vector<double> values) {
  const auto middle = values.begin() + ((std::ssize(values) - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

TimedModel::TimedModel(graph::Function function, const driver::Options& options, driver::Pipeline pipeline,
                       std::int64_t threads)
    : module_(compile_marked(std::move(function), options, std::move(pipeline), sites_), threads),
      context_(module_),
      outputs_(module_.signature().outputs.size()) {
  context_.on_mark = [this](std::int64_t number, const std::int64_t* values) { on_mark(number, values); };
}

const TimedRun& TimedModel::run(Inputs inputs) {
  run_.totals.assign(sites_.size(), {});
  run_.timeline.clear();
  start_ = Clock::now();
  const auto allocate = [&](std::size_t index, std::span<const std::int64_t> /*shape*/, std::size_t bytes) {
    return outputs_[index].reserve(bytes);
  };
  // Fixed keys give the trials that are compared the same work and the same results.
  context_.run(inputs, allocate, {.random_keys = abi::RandomKeys{}});
  run_.seconds = seconds_since(start_);
  return run_;
}

// The clock is read last before a site and first after it, so that bookkeeping is charged to no site.
void TimedModel::on_mark(std::int64_t number, const std::int64_t* values) {
  if (number == end_of_site) {
    call_.seconds = seconds_since(start_) - call_.start;
    run_.totals[call_.kernel].seconds += call_.seconds;
    if (run_.timeline.size() < TimedRun::most_calls) run_.timeline.push_back(call_);
    return;
  }
  const auto [operations, performed, weight_bytes, activation_bytes, live_bytes] =
      std::array{values[0], values[1], values[2], values[3], values[4]};
  SiteTotals& totals = run_.totals[number];
  ++totals.calls;
  totals.operations += static_cast<double>(operations);
  totals.performed_operations += static_cast<double>(performed);
  totals.weight_bytes += static_cast<double>(weight_bytes);
  totals.activation_bytes += static_cast<double>(activation_bytes);
  call_ = {.kernel = static_cast<std::size_t>(number),
           .flops = operations,
           .bytes = weight_bytes + activation_bytes,
           .live_bytes = live_bytes};
  call_.start = seconds_since(start_);
}

}  // namespace ingot::measure
