#include "support/stopping.hpp"

namespace ingot {
namespace {

thread_local StopFlag* flag_of_thread = nullptr;

}  // namespace

StopFlag* current_stop_flag() { return flag_of_thread; }
StopScope::StopScope(StopFlag& flag) : outer_(std::exchange(flag_of_thread, &flag)) {}
StopScope::~StopScope() { flag_of_thread = outer_; }

void check_stop() {
  if (flag_of_thread != nullptr) flag_of_thread->check();
}

}  // namespace ingot
