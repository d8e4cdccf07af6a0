#include "runtime/host/batch_run.hpp"

namespace ingot::runtime {
namespace {

class BatchRun {
 public:
  BatchRun(Batch& batch, Trace& trace, std::size_t worker)
      : batch_(batch), service_(*batch.service), trace_(trace), worker_(worker) {}

  BatchResult finish() && {
    result_.answers.resize(batch_.requests.size());
    if (batch_.requests.size() == 1 || !attempt_together()) {
      for (std::size_t index = 0; index < batch_.requests.size(); ++index) attempt_alone(index);
    }
    return std::move(result_);
  }

 private:
  using Requests = std::span<const std::shared_ptr<Request>>;

  bool attempt_together() {
    return !attempt(batch_.requests, [&] {
      std::vector<const HostTensors*> parts;
      parts.reserve(batch_.requests.size());
      for (const auto& request : batch_.requests) parts.push_back(&request->inputs);
      const HostTensors outputs = run(service_.batcher->join(parts), batch_.abandoned);
      std::int64_t first = 0;
      for (std::size_t index = 0; index < parts.size(); ++index) {
        const std::int64_t rows = batch_.requests[index]->rows;
        result_.answers[index].outputs = service_.batcher->slice(outputs, first, rows);
        first += rows;
      }
    });
  }

  void attempt_alone(std::size_t index) {
    Request& request = *batch_.requests[index];
    if (request.answered.is_raised()) return;
    Answer& answer = result_.answers[index] = {};
    answer.error = attempt(Requests(batch_.requests).subspan(index, 1),
                           [&] { answer.outputs = run(request.inputs, request.answered); });
  }

  /// Runs `action` and records it in the trace. Returns the exception that it threw, or null.
  std::exception_ptr attempt(Requests requests, const auto& action) {
    const Moment begin = now();
    std::exception_ptr error;
    try {
      action();
    } catch (const std::exception&) {
      error = std::current_exception();
    }
    ++result_.runs;
    trace_.note(worker_, batch_, requests, begin);
    return error;
  }

  HostTensors run(const HostTensors& inputs, StopFlag& stop) const {
    std::vector<Input> views;
    views.reserve(inputs.size());
    for (const HostTensor& input : inputs) views.push_back(input.view());
    const Signature& signature = service_.executable->signature();
    HostTensors outputs(signature.outputs.size());
    const auto allocate = allocate_into(outputs, signature);
    const std::function<void(const Activity&)> observer = [this](const Activity& activity) {
      trace_.note(service_, activity);
    };
    service_.executable->run(
        views, allocate,
        {.is_serial = batch_.is_serial, .observer = trace_.is_on() ? &observer : nullptr, .stop = &stop});
    return outputs;
  }

  Batch& batch_;
  const Service& service_;
  Trace& trace_;
  std::size_t worker_;
  BatchResult result_;
};

}  // namespace

BatchResult run_batch(Batch& batch, Trace& trace, std::size_t worker) {
  return BatchRun(batch, trace, worker).finish();
}

}  // namespace ingot::runtime
