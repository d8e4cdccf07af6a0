// A batch is ripe once it is full or due. Ripe batches start oldest first, and none takes cores ahead of an
// older one that lacks them, so no model starves.
//
// Runs on one core each give the most throughput, since no core waits for another, and a run on all of a
// model's threads gives the least latency. So a run is wide only if there is too little work to keep that
// many cores busy one by one.
#include "runtime/host/scheduler.hpp"

#include <algorithm>

namespace ingot::runtime {

void Scheduler::enqueue(const std::shared_ptr<Request>& request, std::string kind) {
  Batch& batch = batch_for(*request, std::move(kind));
  batch.requests.push_back(request);
  batch.rows += request->rows;
  request->batch = &batch;

  const std::optional<Batcher>& batcher = request->service->batcher;
  if (!batcher || batch.rows >= batcher->most_rows()) {
    seal(batch);
    return ripen(batch);
  }
  // A request that spent all its time waiting for company would have none left to run.
  const Moment halfway =
      request->deadline == never ? never : request->arrival + (request->deadline - request->arrival) / 2;
  hurry(batch, std::min(after(request->arrival, batcher->wait_seconds()), halfway));
}

Batch& Scheduler::batch_for(const Request& request, std::string kind) {
  Line& line = lines_[request.service.get()];
  if (const auto found = line.open.find(kind); found != line.open.end()) {
    Batch& open = *found->second;
    if (open.rows + request.rows <= request.service->batcher->most_rows()) return open;
    seal(open);
    ripen(open);
  }
  const auto batch = std::make_shared<Batch>();
  batch->number = request.id;
  batch->service = request.service;
  batch->kind = std::move(kind);
  line.open.emplace(batch->kind, batch.get());
  waiting_.emplace(std::pair(batch->due, batch->number), batch);
  return *batch;
}

void Scheduler::hurry(Batch& batch, Moment due) {
  if (due >= batch.due) return;
  auto entry = waiting_.extract({batch.due, batch.number});
  if (!entry) return;
  entry.key().first = batch.due = due;
  waiting_.insert(std::move(entry));
}

void Scheduler::ripen(Batch& batch) {
  if (auto entry = waiting_.extract({batch.due, batch.number}))
    lines_[batch.service.get()].ripe.emplace(batch.number, std::move(entry.mapped()));
}

void Scheduler::ripen(Moment moment) {
  while (!waiting_.empty() && next_due() <= moment) ripen(*waiting_.begin()->second);
}

void Scheduler::ripen(const Service& service) {
  const auto found = lines_.find(&service);
  if (found == lines_.end()) return;
  for (const auto& [kind, batch] : found->second.open) ripen(*batch);
}

/// It takes no more requests.
void Scheduler::seal(const Batch& batch) {
  auto& open = lines_[batch.service.get()].open;
  if (const auto found = open.find(batch.kind); found != open.end() && found->second == &batch)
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
  ripen(batch);
  lines_[request.service.get()].ripe.erase(RequestId(batch.number));
  forget_if_idle(*request.service);
}

void Scheduler::forget_if_idle(const Service& service) {
  const Line& line = lines_[&service];
  if (line.ripe.empty() && line.open.empty() && line.running == 0) lines_.erase(&service);
}

/// The threads of a service's own devices serve any number of runs, and a GPU takes no core.
std::int64_t Scheduler::cores_of_devices(const Service& service) const {
  const Executable& model = *service.executable;
  return model.place().is_host() ? std::min(model.threads(), cores_) : 0;
}

/// `change` is 1 for a run that starts, and -1 for one that ends.
void Scheduler::account(Line& line, const Batch& batch, std::int64_t change) {
  const Service& service = *batch.service;
  free_cores_ += line.cores;
  line.running += change;
  if (service.has_devices) {
    line.cores = line.running > 0 ? cores_of_devices(service) : 0;
  } else {
    line.cores += change * (batch.is_serial ? 1 : service.executable->threads());
  }
  free_cores_ -= line.cores;
}

Scheduler::Verdict Scheduler::judge(const Service& service, const Line& line, bool is_elder_waiting) const {
  const std::int64_t within_reach = is_elder_waiting ? 0 : free_cores_ + line.cores;
  if (service.has_devices) {
    if (line.running >= service.executable->concurrency()) return Verdict::wait_for_own_runs;
    return cores_of_devices(service) <= within_reach ? Verdict::run_serially : Verdict::wait_for_cores;
  }
  if (is_elder_waiting || free_cores_ == 0) return Verdict::wait_for_cores;
  std::int64_t work = line.running;
  for (const auto& [other, its_line] : lines_) work += other->has_devices ? 0 : std::ssize(its_line.ripe);
  const std::int64_t threads = service.executable->threads();
  if (work >= threads || within_reach < threads) return Verdict::run_serially;
  // Those end no later than this would on one core. Else a few callers could keep each other narrow for good.
  return line.running > 0 ? Verdict::wait_for_own_runs : Verdict::run_wide;
}

std::shared_ptr<Batch> Scheduler::start(Moment moment) {
  std::vector<Line*> candidates;
  for (auto& [service, line] : lines_) {
    if (!line.ripe.empty()) candidates.push_back(&line);
  }
  std::ranges::sort(candidates, {}, [](const Line* line) { return line->ripe.begin()->first; });

  bool is_elder_waiting = false;
  for (Line* line : candidates) {
    const Service& service = *line->ripe.begin()->second->service;
    const Verdict verdict = judge(service, *line, is_elder_waiting);
    is_elder_waiting |= verdict == Verdict::wait_for_cores;
    if (verdict != Verdict::run_serially && verdict != Verdict::run_wide) continue;

    std::shared_ptr<Batch> batch = std::move(line->ripe.extract(line->ripe.begin()).mapped());
    seal(*batch);
    batch->start = moment;
    batch->is_serial = verdict == Verdict::run_serially;
    batch->unanswered = batch->requests.size();
    account(*line, *batch, 1);
    return batch;
  }
  return nullptr;
}

void Scheduler::finish(const Batch& batch) {
  account(lines_[batch.service.get()], batch, -1);
  forget_if_idle(*batch.service);
}

}  // namespace ingot::runtime
