// Forces each of Winograd's tiles through the chooser, and holds it to the accuracy in
// docs/reference/numerics.md.
#include <cmath>

#include "driver/pipeline.hpp"
#include "driver/targets/cpu_target.hpp"
#include "harness.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/contraction/windows.hpp"
#include "ir/ops/generators.hpp"

namespace ingot::testing {
namespace {

/// F(outputs, taps) along one axis.
struct WinogradAxis {
  std::int64_t outputs;
  std::int64_t taps;
};

Tensor normally_distributed(const Integers& shape, std::mt19937_64& random) {
  std::normal_distribution<double> normal;
  std::vector<double> values(product(to_shape(shape)).value());
  for (double& value : values) value = normal(random);
  return Tensor::of_reals(DType::f32, shape, values);
}

Tensor in_f64(const Tensor& tensor) { return Tensor::of_reals(DType::f64, tensor.shape(), tensor.reals()); }

double relative_l2_error(const std::vector<double>& got, const std::vector<double>& exact) {
  double error = 0;
  double size = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    error += (got[i] - exact[i]) * (got[i] - exact[i]);
    size += exact[i] * exact[i];
  }
  return std::sqrt(error / size);
}

void expect_accurate_tile(WinogradAxis down, WinogradAxis across, bool stores_transformed_weights) {
  constexpr std::int64_t images = 48;
  constexpr std::int64_t channels = 64;
  constexpr std::int64_t filters = 32;
  const std::string plan = fmt::format("winograd {}x{},", down.outputs, across.outputs);
  SCOPED_TRACE(
      fmt::format("{} taps {}x{}, stored: {}", plan, down.taps, across.taps, stores_transformed_weights));

  // The patches cover each image exactly, so the cost model offers this tile among its candidates.
  const auto extent = [](WinogradAxis axis) { return axis.taps == 1 ? 2 : axis.outputs + axis.taps - 1; };
  std::mt19937_64 random(0);
  const Tensor x = normally_distributed({images, extent(down), extent(across), channels}, random);
  const Tensor weights = normally_distributed({down.taps, across.taps, channels, filters}, random);
  const ops::Window window{{1, 1}, {1, 1}, {0, 0}, {0, 0}};
  graph::Function function;
  graph::Builder builder(*function.body);
  builder.yield(
      {ops::conv(builder.term(function.add_input("x", x.type())), ops::constant(builder, weights), window)});
  function.output_names = {"y"};

  // Transformed weights are stored only if they are small beside the cache.
  cpu::Target target = cpu::target_named("cpu");
  target.level2_bytes = stores_transformed_weights ? 1 << 20 : 4 << 10;
  bool is_forced = false;
  target.chooser = [&](const loops::Choice& choice) -> std::size_t {
    for (std::size_t i = 0; i < choice.candidates.size(); ++i) {
      if (!choice.candidates[i].name.starts_with(plan)) continue;
      is_forced = true;
      return i;
    }
    return 0;
  };
  const driver::Pipeline pipeline(std::make_shared<driver::CpuTarget>(target), {});
  const runtime::Module module(driver::compile(std::move(function), {{.verify = true}}, pipeline), 1);
  ASSERT_TRUE(is_forced);

  const Tensor exact =
      interpreter::apply_operator(std::make_shared<ops::Conv>(window), {in_f64(x), in_f64(weights)}).front();
  const Tensor got = Tensor::create(DType::f32, exact.shape(), [&](std::span<std::byte> result) {
    module.run(std::vector{runtime::Input{x.dtype(), x.shape(), x.data()}},
               [&](std::size_t, std::span<const std::int64_t>, std::size_t) { return result.data(); });
  });
  EXPECT_LT(relative_l2_error(got.reals(), exact.reals()), 1.5e-6);
}

TEST(Winograd, EveryTileIsAccurate) {
  if (std::getenv("INGOT_TEST_DEVICE") != nullptr) GTEST_SKIP() << "only a CPU uses Winograd's algorithm";
  for (const bool is_stored : {true, false}) {
    for (const WinogradAxis axis : {WinogradAxis{3, 2}, {5, 2}, {2, 3}, {4, 3}, {3, 4}, {2, 5}})
      expect_accurate_tile(axis, axis, is_stored);
    expect_accurate_tile({2, 3}, {4, 3}, is_stored);
    expect_accurate_tile({5, 2}, {3, 2}, is_stored);
    expect_accurate_tile({1, 1}, {4, 3}, is_stored);
  }
}

}  // namespace
}  // namespace ingot::testing
