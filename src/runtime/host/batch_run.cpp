#include "runtime/host/batch_run.hpp"

namespace ingot::runtime {
namespace {

HostTensors run_model(const Batch& batch, const HostTensors& inputs, StopFlag& stop, Trace& trace) {
  const Service& service = *batch.service;
  std::vector<Input> views;
  views.reserve(inputs.size());
  for (const HostTensor& input : inputs) views.push_back(input.view());
  const Signature& signature = service.executable->signature();
  HostTensors outputs(signature.outputs.size());
  const std::function<void(const Activity&)> observer = [&](const Activity& activity) {
    trace.note(service, activity);
  };
  service.executable->run(
      views, allocate_into(outputs, signature),
      {.is_serial = batch.is_serial, .observer = trace.is_on() ? &observer : nullptr, .stop = &stop});
  return outputs;
}

/// Runs the model once on the joined inputs of all the requests, and gives each its rows of the outputs.
void run_joined(Batch& batch, std::span<Answer> answers, Trace& trace) {
  const Batcher& batcher = *batch.service->batcher;
  std::vector<const HostTensors*> inputs;
  inputs.reserve(batch.requests.size());
  for (const auto& request : batch.requests) inputs.push_back(&request->inputs);
  const HostTensors outputs = run_model(batch, batcher.join(inputs), batch.abandoned, trace);
  std::int64_t first = 0;
  for (std::size_t index = 0; index < answers.size(); ++index) {
    const std::int64_t rows = batch.requests[index]->rows;
    answers[index].outputs = batcher.slice(outputs, first, rows);
    first += rows;
  }
}

}  // namespace

BatchResult run_batch(Batch& batch, Trace& trace, std::size_t worker) {
  using Requests = std::span<const std::shared_ptr<Request>>;
  const Requests all = batch.requests;
  BatchResult result{std::vector<Answer>(all.size())};
  // Calls `run` and records it in the trace. Returns the exception that it threw, or null.
  const auto attempt = [&](Requests requests, const auto& run) {
    const Moment begin = now();
    std::exception_ptr error;
    try {
      run();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    ++result.runs;
    trace.note(worker, batch, requests, begin);
    return error;
  };

  if (all.size() > 1 && !attempt(all, [&] { run_joined(batch, result.answers, trace); })) return result;
  for (std::size_t index = 0; index < all.size(); ++index) {
    Request& request = *all[index];
    if (request.answered.is_raised()) continue;
    Answer& answer = result.answers[index] = {};
    answer.error = attempt(all.subspan(index, 1), [&] {
      answer.outputs = run_model(batch, request.inputs, request.answered, trace);
    });
  }
  return result;
}

}  // namespace ingot::runtime
