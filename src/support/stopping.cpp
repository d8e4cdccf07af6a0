#include "support/stopping.hpp"

namespace ingot {
namespace {

thread_local StopFlag* flag_of_thread = nullptr;

}  // namespace

StopFlag* current_stop_flag() { return flag_of_thread; }
StopFlag* exchange_stop_flag(StopFlag* flag) { return std::exchange(flag_of_thread, flag); }

void check_stop() {
  if (flag_of_thread != nullptr) flag_of_thread->check();
}

}  // namespace ingot
