// Implements `StopScope`.
#include "support/stopping.hpp"

namespace ingot::inline v1 {

StopScope::StopScope(StopFlag& flag) : outer_(exchange_stop_flag(&flag)) {}
StopScope::~StopScope() { exchange_stop_flag(outer_); }

}  // namespace ingot::inline v1
