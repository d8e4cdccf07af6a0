// Differential testing of the back ends: compiles small random programs for each target, runs them between
// guard pages, and compares their results with the interpreter's (tolerance.hpp).
#pragma once

#include <gtest/gtest.h>

#include <map>
#include <random>

#include "backend/cpu/target.hpp"
#include "backend/gpu/target.hpp"
#include "ir/graph/builder.hpp"
#include "runtime/module/module.hpp"
#include "tolerance.hpp"

namespace ingot::testing {

using graph::Term;
using graph::Terms;

/// A program under construction, and the random choices that go into it.
class Trial {
 public:
  Trial(cpu::Target target, std::uint64_t seed);

  std::int64_t between(std::int64_t low, std::int64_t high);
  bool coin() { return between(0, 1) == 1; }
  template <class Item>
  Item one_of(const std::vector<Item>& items) {
    return items[between(0, std::ssize(items) - 1)];
  }

  /// 1, a prime, or a number at or next to a multiple of a vector's width.
  std::int64_t awkward(std::int64_t most);
  /// Sometimes `extent` itself, and sometimes a symbol that will have that value.
  Dim maybe_symbolic(std::int64_t extent);
  Dim symbolic(std::int64_t extent);

  /// Floats are in (-1, 1), and integers in [low, high].
  Term input(const Shape& shape, DType dtype = DType::f32, std::int64_t low = -9, std::int64_t high = 9);
  Term input(Tensor value);
  Term weight(const Integers& shape, DType dtype = DType::f32, std::int64_t low = -9, std::int64_t high = 9);

  graph::Builder& builder() { return builder_; }
  const graph::Function& function() const { return program_.main(); }

  /// Picks a precision, which may be lower than f32.
  void allow_rounding();
  /// Sometimes gives a CPU its optional dot-product instructions.
  void vary_dots();
  /// Compiled code must give the interpreter's results. Then one element of an input becomes a NaN, an
  /// infinity or 1e9, and each result that the interpreter leaves as it was must still agree.
  void expect_agreement(const Terms& results);
  /// The interpreter and the compiled code must both fail with an error that contains this text.
  void expect_failure(const Terms& results, const std::string& text);
  /// Compiles another function for this trial's target, for a test that runs it in its own way.
  runtime::Image compiled(const graph::Function& other) const;

 private:
  Tensor random_tensor(DType dtype, const Integers& shape, std::int64_t low, std::int64_t high);
  void finish(const Terms& results);
  runtime::Image compiled() const { return compiled(function()); }
  static std::vector<Tensor> run(const runtime::Module& module, const std::vector<Tensor>& arguments);
  /// Returns the dtype to which the products may round their f32 operands.
  DType product_dtype() const;
  void expect_containment(const runtime::Module& module, const std::vector<Reference>& wanted);

  cpu::Target target_;
  std::optional<gpu::Target> device_;
  std::mt19937_64 random_;
  graph::Program program_;
  graph::Builder builder_;
  std::map<std::string, std::int64_t> dims_;
  std::vector<Tensor> inputs_;
};

/// A test that runs for SSE, AVX2, AVX-512, NEON and Cortex-M. Where this machine lacks a target's
/// instructions, that target's passes and schedules still run. If `INGOT_TEST_DEVICE` names a GPU target, the
/// test runs for that alone.
class OnEachTarget : public ::testing::TestWithParam<const char*> {
 protected:
  /// `INGOT_TRIALS` in the environment multiplies the count.
  static void for_trials(int count, FunctionRef<void(Trial&)> body);
  /// Sets the count for a GPU too, which otherwise gets a small share of the trials.
  static void for_trials(int count, int on_device, FunctionRef<void(Trial&)> body);
};

}  // namespace ingot::testing
