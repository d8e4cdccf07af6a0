// Implements `Data`, the public value of a data type.
#include "ingot/data.hpp"

#include <atomic>
#include <optional>

#include "support/error.hpp"
#include "support/text.hpp"

namespace ingot::inline v1 {

struct Data::State {
  std::optional<Array> array;
  std::string constructor;
  std::vector<Data> fields;

  /// Takes over the fields of each field that is destroyed with this value, so a long list is freed without
  /// recursion.
  ~State() {
    while (!fields.empty()) {
      const Data last = std::move(fields.back());
      fields.pop_back();
      if (last.state_.use_count() != 1) continue;
      std::atomic_thread_fence(std::memory_order_acquire);  // other threads have finished reading it
      for (Data& field : last.state_->fields) fields.push_back(std::move(field));
    }
  }
};

Data::Data(Array array) : state_(std::make_shared<State>()) { state_->array = std::move(array); }

Data::Data(std::string constructor, std::vector<Data> fields) : state_(std::make_shared<State>()) {
  state_->constructor = std::move(constructor);
  state_->fields = std::move(fields);
}

bool Data::is_array() const { return state_->array.has_value(); }

const Array& Data::array() const {
  if (!is_array()) fail("a value with the constructor {} is read as an array", quote(constructor()));
  return *state_->array;
}

const std::string& Data::constructor() const { return state_->constructor; }
const std::vector<Data>& Data::fields() const { return state_->fields; }

}  // namespace ingot::inline v1
