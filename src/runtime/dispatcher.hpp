// The front of a model whose generated code cannot serve every caller directly. It has two jobs:
//
//   - It sends a call that gives one symbol different values to the model's general version (see
//     `graph::general_name`), which is loaded on first use.
//   - It gives each output whose rank varies its true rank, and hides the outputs that hold those ranks.
#pragma once

#include "runtime/executable.hpp"

namespace ingot::runtime {

class Dispatcher final : public Executable {
 public:
  static bool is_needed_by(const Executable& code);

  /// `code` must be a `Module` if its image has a general version.
  explicit Dispatcher(std::shared_ptr<const Executable> code);
  ~Dispatcher() override { delete general_.load(); }

  void run(std::span<const Input> inputs, OutputAllocator allocate_output,
           const RunSettings& settings = {}) const override;

  const Signature& signature() const override { return signature_; }
  KeySequence& key_sequence() const override { return code_->key_sequence(); }
  std::int64_t threads() const override { return code_->threads(); }
  std::int64_t concurrency() const override { return code_->concurrency(); }
  std::vector<DeviceStatus> devices() const override { return code_->devices(); }
  Place place() const override { return code_->place(); }
  DeviceBlock allocate_on_device(std::size_t bytes) const override {
    return code_->allocate_on_device(bytes);
  }
  std::unique_ptr<Stream> open_stream() const override { return code_->open_stream(); }

 private:
  const Executable& general() const;

  std::shared_ptr<const Executable> code_;
  Signature signature_;
  /// The general version, once it is loaded. No lock guards it, because a fork could leave one held.
  mutable std::atomic<const Executable*> general_ = nullptr;
};

}  // namespace ingot::runtime
