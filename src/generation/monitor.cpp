#include "generation/monitor.hpp"

#include <pthread.h>

#include <memory>
#include <vector>

namespace ingot::generation {
namespace {

/// The monitors of this process. It is never destroyed, since a static object may own a model.
class MonitorRegistry {
 public:
  static MonitorRegistry& instance() {
    static auto* const registry = new MonitorRegistry;
    return *registry;
  }

  void add(Monitor& monitor) {
    const std::scoped_lock lock(mutex_);
    monitors_.push_back(&monitor);
  }

  void remove(Monitor& monitor) {
    const std::scoped_lock lock(mutex_);
    std::erase(monitors_, &monitor);
  }

 private:
  MonitorRegistry() {
    pthread_atfork([] { instance().lock_all(); }, [] { instance().unlock_all(); },
                   [] { instance().resume_in_child(); });
  }

  void lock_all() {
    mutex_.lock();
    for (Monitor* monitor : monitors_) monitor->mutex.lock();
  }

  void unlock_all() {
    for (Monitor* monitor : monitors_) monitor->mutex.unlock();
    mutex_.unlock();
  }

  void resume_in_child() {
    for (Monitor* monitor : monitors_) {
      // Notifying or destroying the old variable could wait for threads that no longer exist.
      std::construct_at(&monitor->has_changed);
      if (monitor->stepper != std::this_thread::get_id()) monitor->stepper.reset();
    }
    unlock_all();
  }

  std::mutex mutex_;
  std::vector<Monitor*> monitors_;
};

}  // namespace

Monitor::Monitor() { MonitorRegistry::instance().add(*this); }
Monitor::~Monitor() { MonitorRegistry::instance().remove(*this); }

}  // namespace ingot::generation
