// Dynamic batching with first-come, first-served dispatch. A batch is ready once it is full or due. Ready
// batches start oldest first, and none takes cores ahead of an older one that is waiting for them, so no
// model starves.
//
// Serial runs, on one core each, give the most throughput, since no core waits for another. A parallel run,
// on all of a model's threads, gives the least latency. So a run is parallel only if there are too few
// batches to keep that many cores busy with serial runs. For example, on 4 idle cores, a model with 4 threads
// runs a single ready batch in parallel, and of 4 ready batches it starts each serially.
#include "runtime/host/scheduler.hpp"

#include <algorithm>

namespace ingot::runtime {

void Scheduler::enqueue(const std::shared_ptr<Request>& request, std::string key) {
  Batch& batch = find_or_open_batch(*request, std::move(key));
  batch.requests.push_back(request);
  batch.rows += request->rows;
  request->batch = &batch;

  const std::optional<Batcher>& batcher = request->service->batcher;
  if (!batcher || batch.rows >= batcher->most_rows()) {
    seal(batch);
    return make_ready(batch);
  }
  // A request waits for others for at most half of its timeout, so that it has time left to run.
  const Moment halfway =
      request->deadline == never ? never : request->arrival + (request->deadline - request->arrival) / 2;
  advance_due_time(batch, std::min(after(request->arrival, batcher->wait_seconds()), halfway));
}

Batch& Scheduler::find_or_open_batch(const Request& request, std::string key) {
  ServiceQueue& queue = queues_[request.service.get()];
  if (const auto found = queue.open.find(key); found != queue.open.end()) {
    Batch& open = *found->second;
    if (open.rows + request.rows <= request.service->batcher->most_rows()) return open;
    seal(open);
    make_ready(open);
  }
  const auto batch = std::make_shared<Batch>();
  batch->number = request.id;
  batch->service = request.service;
  batch->key = std::move(key);
  queue.open.emplace(batch->key, batch.get());
  waiting_.emplace(std::pair(batch->due, batch->number), batch);
  return *batch;
}

/// Moves the due time of a waiting batch to `due`, if that is earlier.
void Scheduler::advance_due_time(Batch& batch, Moment due) {
  if (due >= batch.due) return;
  auto entry = waiting_.extract({batch.due, batch.number});
  if (!entry) return;
  entry.key().first = batch.due = due;
  waiting_.insert(std::move(entry));
}

void Scheduler::make_ready(Batch& batch) {
  if (auto entry = waiting_.extract({batch.due, batch.number}))
    queues_[batch.service.get()].ready.emplace(batch.number, std::move(entry.mapped()));
}

void Scheduler::make_ready(Moment moment) {
  while (!waiting_.empty() && next_due() <= moment) make_ready(*waiting_.begin()->second);
}

void Scheduler::make_ready(const Service& service) {
  const auto found = queues_.find(&service);
  if (found == queues_.end()) return;
  for (const auto& [key, batch] : found->second.open) make_ready(*batch);
}

/// Closes a batch to further requests.
void Scheduler::seal(const Batch& batch) {
  auto& open = queues_[batch.service.get()].open;
  if (const auto found = open.find(batch.key); found != open.end() && found->second == &batch)
    open.erase(found);
}

void Scheduler::withdraw(Request& request) {
  Batch& batch = *request.batch;
  if (batch.start) {
    if (--batch.unanswered == 0) batch.abandoned.raise();
    return;
  }
  batch.rows -= request.rows;
  std::erase_if(batch.requests, [&](const auto& member) { return member.get() == &request; });
  if (!batch.requests.empty()) return;
  seal(batch);
  make_ready(batch);
  queues_[request.service.get()].ready.erase(RequestId(batch.number));
  erase_queue_if_idle(*request.service);
}

void Scheduler::erase_queue_if_idle(const Service& service) {
  const ServiceQueue& queue = queues_[&service];
  if (queue.ready.empty() && queue.open.empty() && queue.running == 0) queues_.erase(&service);
}

/// Returns the cores that a service's own devices occupy. Their threads serve any number of runs, and a GPU
/// takes no core.
std::int64_t Scheduler::cores_of_devices(const Service& service) const {
  const Executable& model = *service.executable;
  return model.place().is_host() ? std::min(model.threads(), cores_) : 0;
}

/// Updates the counts of runs and cores. `change` is 1 for a run that starts, and -1 for one that ends.
void Scheduler::update_usage(ServiceQueue& queue, const Batch& batch, std::int64_t change) {
  const Service& service = *batch.service;
  free_cores_ += queue.cores;
  queue.running += change;
  if (service.has_devices) {
    queue.cores = queue.running > 0 ? cores_of_devices(service) : 0;
  } else {
    queue.cores += change * (batch.is_serial ? 1 : service.executable->threads());
  }
  free_cores_ -= queue.cores;
}

Scheduler::Decision Scheduler::decide(const Service& service, const ServiceQueue& queue,
                                      bool is_older_waiting) const {
  const std::int64_t available_cores = is_older_waiting ? 0 : free_cores_ + queue.cores;
  if (service.has_devices) {
    if (queue.running >= service.executable->concurrency()) return Decision::wait_for_own_runs;
    return cores_of_devices(service) <= available_cores ? Decision::run_serially : Decision::wait_for_cores;
  }
  if (is_older_waiting || free_cores_ == 0) return Decision::wait_for_cores;
  std::int64_t work = queue.running;
  for (const auto& [other, theirs] : queues_) work += other->has_devices ? 0 : std::ssize(theirs.ready);
  const std::int64_t threads = service.executable->threads();
  if (work >= threads || available_cores < threads) return Decision::run_serially;
  // Waits for the service's running batches, which end no later than this one would on one core. Otherwise a
  // few callers could keep each other's runs serial forever.
  return queue.running > 0 ? Decision::wait_for_own_runs : Decision::run_parallel;
}

std::shared_ptr<Batch> Scheduler::start(Moment moment) {
  std::vector<ServiceQueue*> candidates;
  for (auto& [service, queue] : queues_) {
    if (!queue.ready.empty()) candidates.push_back(&queue);
  }
  std::ranges::sort(candidates, {}, [](const ServiceQueue* queue) { return queue->ready.begin()->first; });

  bool is_older_waiting = false;
  for (ServiceQueue* queue : candidates) {
    const Service& service = *queue->ready.begin()->second->service;
    const Decision decision = decide(service, *queue, is_older_waiting);
    is_older_waiting |= decision == Decision::wait_for_cores;
    if (decision != Decision::run_serially && decision != Decision::run_parallel) continue;

    std::shared_ptr<Batch> batch = std::move(queue->ready.extract(queue->ready.begin()).mapped());
    seal(*batch);
    batch->start = moment;
    batch->is_serial = decision == Decision::run_serially;
    batch->unanswered = batch->requests.size();
    update_usage(*queue, *batch, 1);
    return batch;
  }
  return nullptr;
}

void Scheduler::finish(const Batch& batch) {
  update_usage(queues_[batch.service.get()], batch, -1);
  erase_queue_if_idle(*batch.service);
}

}  // namespace ingot::runtime
