// A memory budget for one device of a partitioned model (`Allowance`), and a buffer's share of it (`Charge`).
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "runtime/errors.hpp"

namespace ingot::runtime {

/// Counts the memory that a model holds on a device, against a limit. Any number of threads may use it.
class Allowance {
 public:
  /// `name` is the device's name in error messages.
  Allowance(std::string name, std::optional<std::int64_t> limit) : name_(std::move(name)), limit_(limit) {}

  std::int64_t used() const { return used_; }

 private:
  friend class Charge;

  void take(std::int64_t bytes) {
    const std::int64_t total = used_ += bytes;
    if (!limit_ || total <= *limit_) return;
    used_ -= bytes;
    throw MemoryError(concat("out of memory: these inputs need ", total, " bytes on ", name_,
                             ", whose limit is ", *limit_));
  }

  std::string name_;
  std::optional<std::int64_t> limit_;
  std::atomic<std::int64_t> used_ = 0;
};

/// The bytes that one growing buffer has taken from an allowance, which are returned on destruction. A null
/// allowance means no accounting.
class Charge {
 public:
  explicit Charge(Allowance* allowance) : allowance_(allowance) {}
  Charge(const Charge&) = delete;
  Charge& operator=(const Charge&) = delete;
  ~Charge() {
    if (allowance_ != nullptr) allowance_->used_ -= static_cast<std::int64_t>(bytes_);
  }

  /// Raises the charge to `bytes` if it is lower. Throws MemoryError if that exceeds the limit.
  void cover(std::size_t bytes) {
    if (allowance_ == nullptr || bytes <= bytes_) return;
    allowance_->take(static_cast<std::int64_t>(bytes - bytes_));
    bytes_ = bytes;
  }

 private:
  Allowance* allowance_;
  std::size_t bytes_ = 0;
};

}  // namespace ingot::runtime
