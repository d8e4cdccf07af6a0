#include "ir/interpreter/datum.hpp"

namespace ingot::interpreter {

Object::~Object() {
  while (!parts.empty()) {
    const Datum last = std::move(parts.back());
    parts.pop_back();
    if (const auto* object = std::get_if<std::shared_ptr<Object>>(&last);
        object != nullptr && object->use_count() == 1) {
      std::ranges::move((*object)->parts, std::back_inserter(parts));
      (*object)->parts.clear();
    }
  }
}

}  // namespace ingot::interpreter
