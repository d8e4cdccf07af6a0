// A CPU or a plug-in's device reads and writes host memory, so its job is one step on the compute queue. A
// GPU's job has three steps: upload (transfer queue), compute (compute queue) and download (transfer queue).
// The job holds one of two buffer sets throughout. This is double buffering: one job transfers while another
// computes.
#include "runtime/devices/device_manager.hpp"

#include "runtime/module/plan.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::runtime {
namespace {

RunSettings settings_of_part(const Job& job) {
  return {.random_keys = job.settings->random_keys, .stop = job.settings->stop};
}

}  // namespace

void DeviceManager::check(const ingot::Device& device, const Image& part) {
  if (!is_for_plugin(part)) return check_module(part, device.number);
  driver_for(part.contents().device.target);
}

DeviceManager::DeviceManager(std::size_t position, ingot::Device device)
    : name_(concat("device ", position, " (", device.target, ")")),
      allowance_(name_, device.memory),
      pool_(std::make_shared<ThreadPool>(choose_thread_count(device.threads.value_or(1)))),
      status_{std::move(device)} {
  while (std::ssize(free_buffer_sets_) < buffer_sets) free_buffer_sets_.push_back(free_buffer_sets_.size());
}

void DeviceManager::load(std::size_t number, Image part) {
  const DeviceNumber unit = status_.device.number;
  Part& loaded = parts_[number];
  if (is_for_plugin(part)) {
    if (!plugin_) plugin_.emplace(part.contents().device.target, unit);
    loaded.executable = plugin_->load(std::move(part), allowance_);
  } else {
    loaded.executable =
        std::make_unique<const Module>(std::move(part), SharedResources{pool_, unit, &allowance_});
  }
  status_.parts.push_back(static_cast<std::int64_t>(number));
  if (!compute_queue_) compute_queue_.emplace();

  loaded.transfers = loaded.executable->open_stream();
  if (!loaded.transfers) return;
  while (std::ssize(loaded.staging) < buffer_sets)
    loaded.staging.emplace_back(*loaded.executable, *loaded.transfers, allowance_);
  if (!transfer_queue_) transfer_queue_.emplace();
}

void DeviceManager::submit(Job job) {
  ++backlog_;
  const std::uint64_t ticket = job.ticket;
  if (!transfer_queue_)
    return compute_queue_->push(ticket, [this, job = std::move(job)] { run_in_host_memory(job); });
  const std::scoped_lock lock(mutex_);
  waiting_.emplace(ticket, std::move(job));
  start_waiting_jobs();
}

void DeviceManager::run_in_host_memory(const Job& job) {
  const Executable& part = *parts_.at(job.part).executable;
  const auto allocate = allocate_into(job.outputs, part.signature());
  finish(job, attempt(job, "", [&] { part.run(job.inputs, allocate, settings_of_part(job)); }));
}

/// Starts waiting jobs while buffer sets are free. The caller must hold the mutex.
void DeviceManager::start_waiting_jobs() {
  for (; !waiting_.empty() && !free_buffer_sets_.empty(); free_buffer_sets_.pop_back())
    run_staged(waiting_.extract(waiting_.begin()).mapped(), free_buffer_sets_.back());
}

void DeviceManager::run_staged(const Job& job, std::size_t buffer_set) {
  Staging* staging = &parts_.at(job.part).staging[buffer_set];
  const auto release_and_finish = [this, job, buffer_set](std::exception_ptr error) {
    {
      const std::scoped_lock lock(mutex_);
      free_buffer_sets_.push_back(buffer_set);
      start_waiting_jobs();
    }
    finish(job, std::move(error));
  };
  const auto download = [=, this] {
    release_and_finish(attempt(job, "download", [&] { staging->download(job.outputs); }));
  };
  const auto compute = [=, this] {
    std::exception_ptr error =
        attempt(job, "", [&] { staging->compute(job.outputs, settings_of_part(job)); });
    error ? release_and_finish(std::move(error)) : transfer_queue_->push(job.ticket, download);
  };
  transfer_queue_->push(job.ticket, [=, this] {
    std::exception_ptr error = attempt(job, "upload", [&] { staging->upload(job.inputs); });
    error ? release_and_finish(std::move(error)) : compute_queue_->push(job.ticket, compute);
  });
}

std::exception_ptr DeviceManager::attempt(const Job& job, std::string_view transfer,
                                          const std::function<void()>& step) {
  const RunSettings& settings = *job.settings;
  try {
    if (settings.stop != nullptr) settings.stop->check();
    const auto begin = Activity::Clock::now();
    step();
    const auto end = Activity::Clock::now();
    if (settings.observer != nullptr) {
      (*settings.observer)({transfer.empty() ? name_ : name_ + " transfers",
                            concat(transfer, transfer.empty() ? "part " : " for part ", job.part), begin,
                            end});
    }
    if (!transfer.empty()) return nullptr;
    const std::scoped_lock lock(mutex_);
    ++status_.runs;
    status_.busy_seconds += std::chrono::duration<double>(end - begin).count();
    return nullptr;
  } catch (const DeviceError&) {
    const std::scoped_lock lock(mutex_);
    ++status_.faults;
    return std::current_exception();
  } catch (...) {
    return std::current_exception();
  }
}

void DeviceManager::finish(const Job& job, std::exception_ptr error) {
  --backlog_;
  job.done(std::move(error));
}

DeviceStatus DeviceManager::status() const {
  std::unique_lock lock(mutex_);
  DeviceStatus status = status_;
  lock.unlock();
  status.memory_bytes = allowance_.used();
  if (plugin_) status.counters = plugin_->counters();
  return status;
}

}  // namespace ingot::runtime
