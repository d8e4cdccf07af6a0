// The request that returns the logits after given tokens.
#pragma once

#include <algorithm>
#include <memory>

#include "generation/request.hpp"

namespace ingot::generation {

class Scoring final : public Request {
 public:
  /// Asks for the logits after each of the last `rows` tokens.
  Scoring(std::vector<Token> sequence, std::int64_t rows, std::int64_t vocabulary)
      : Request(std::move(sequence), 0),
        logits_(std::make_unique_for_overwrite<float[]>(rows * vocabulary)),
        unwritten_(logits_.get(), rows * vocabulary) {
    next_wanted = std::ssize(tokens) - rows;
  }

  /// Returns the logits of a request that is ready, or throws its error.
  std::unique_ptr<float[]> take() {
    if (error_) std::rethrow_exception(error_);
    return std::move(logits_);
  }

  bool is_ready() const override { return error_ || unwritten_.empty(); }
  bool may_be_continued() const override { return true; }

  bool consume(std::span<float> logits) override {
    std::ranges::copy(logits, unwritten_.begin());
    unwritten_ = unwritten_.subspan(logits.size());
    return !unwritten_.empty();
  }

  void end_step(const StepReport& report) override { error_ = report.error; }

 private:
  std::unique_ptr<float[]> logits_;
  std::span<float> unwritten_;
  std::exception_ptr error_;
};

}  // namespace ingot::generation
