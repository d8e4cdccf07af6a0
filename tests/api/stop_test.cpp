// A flag that raises itself at its n-th check stops work at a known place, so most tests need no clock.
#include <ingot/runtime.h>

#include <ctime>
#include <future>

#include "fixtures.hpp"

namespace ingot {
namespace {

/// Says whether `work` was stopped, which it is at check number `last` if it has so many.
bool is_stopped_at(int last, const std::function<void()>& work) {
  int checks = 0;
  StopFlag flag([&] { return ++checks == last; });
  const StopScope scope(flag);
  try {
    work();
  } catch (const Stopped&) {
    return true;
  }
  EXPECT_LT(checks, last) << "a stop was swallowed";
  return false;
}

/// Stops `work` at later and later checks, until it ends by itself. Returns how often it was stopped.
int stop_everywhere(const std::function<void()>& work, const std::function<void()>& after_stop = [] {}) {
  int stops = 0;
  for (int last = 1; is_stopped_at(last, work); last += 1 + (last / 4), ++stops) after_stop();
  return stops;
}

Program program_of(const std::string& text) { return Program::parse("ingot 1\n" + text); }

Array filled(const Array::Shape& shape, float value) {
  return Array::of<float>(shape, std::vector<float>(shape.at(0) * shape.at(1), value));
}

Array count(std::int64_t value) { return Array::of<std::int64_t>({}, {value}); }

const Array forever = count((std::int64_t{1} << 40) - 1);
const char* const counting_loop = "fn main(n: i64) { loop(n, 0.0, fn(total, i) => total + 1) }";

class Stopping : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, Stopping, testing::Values("cpu", "interpreter"), name_of_target);

TEST_P(Stopping, EndsLoopsTailCallsAndRecursion) {
  for (const char* text :
       {counting_loop,
        "fn down(n: i64, total: f32) -> f32 { if n == 0 { total } else { down(n - 1, total + 1) } }\n"
        "fn main(n: i64) { down(n, 0) }",
        "fn ping(n: i64, total: f32) -> f32 { if n == 0 { total } else { pong(n - 1, total + 1) } }\n"
        "fn pong(n: i64, total: f32) -> f32 { if n == 0 { total } else { ping(n - 1, total + 1) } }\n"
        "fn main(n: i64) { ping(n, 0) }",
        "fn tree(n: i64) -> f32 { if n == 0 { 0 } else { 1 + (tree(n - 1) + tree(n - 1)) / 2 } }\n"
        "fn main(n: i64) { tree(minimum(n, 60)) }"}) {
    const Model model = compile(program_of(text), {.target = GetParam()});
    EXPECT_TRUE(is_stopped_at(50, [&] { model(forever); })) << text;
    EXPECT_THAT(values_of(model(count(3))[0]), testing::ElementsAre(3)) << text;
  }
}

TEST(Stop, EndsALongKernelBetweenItsTasks) {
  const Array ones = filled({1100, 1100}, 1);
  for (const std::int64_t threads : {1, 2}) {
    const Model model =
        compile(program_of("fn main(a: f32[n, n]) { reduce_max(a @ a, axes = [1]) }"), {.threads = threads});
    EXPECT_THAT(values_of(model(ones)[0]), testing::Each(1100));
    // Another thread may take all the tasks, and then the calling thread has no occasion to poll.
    EXPECT_GT(stop_everywhere([&] { EXPECT_THAT(values_of(model(ones)[0]), testing::Each(1100)); }),
              threads == 1 ? 4 : 0);
  }
}

TEST(Stop, LeavesATrainerAsItWas) {
  const Program program =
      program_of("fn main(x: f32[n, 300], v: f32[300, 300], w: f32[300, 300]) { x @ v @ w }")
          .with_weights({{"v", filled({300, 300}, 0.01)}, {"w", filled({300, 300}, 0.02)}});
  Trainer trainer(program, {.optimizer = Adam{}, .loss = "mean_squared_error"});
  const Array x = filled({8, 300}, 1);
  const auto is_unchanged = [&](const char* name) {
    return std::ranges::equal(trainer.weights().at(name).bytes(), program.weights().at(name).bytes());
  };
  EXPECT_GE(stop_everywhere([&] { trainer.step({{"x", x}}, x); },
                            [&] { EXPECT_TRUE(is_unchanged("v") && is_unchanged("w")); }),
            2);
  EXPECT_FALSE(is_unchanged("v") || is_unchanged("w"));
}

TEST(Stop, LeavesAStatefulModelAsItWas) {
  const Model model =
      compile(program_of("fn main(past: f32[k], n: i64) { concat(past, reshape(loop(n, 0.0, fn(total, i) => "
                         "total + 1), [1]), axis = 0) }"));
  Stateful stateful = model.stateful({{model.outputs()[0].name, "past"}});
  stateful.run({{"n", count(1)}});
  EXPECT_TRUE(is_stopped_at(3, [&] { stateful.run({{"n", forever}}); }));
  stateful.run({{"n", count(2)}});
  EXPECT_THAT(values_of(stateful.state().at("past")), testing::ElementsAre(1, 2));
}

TEST(Stop, EndsACompileWithoutTraceAtAnyStep) {
  const std::string text =
      "fn main(x: f32[n, 8]) { loop(2, x, fn(y, i) => softmax(y @ exp(zeros([8, 8])), axis = 1)) @ "
      "exp(zeros([8, 8])) }";
  const std::vector<NamedArrays> samples{{{"x", filled({2, 8}, 1)}}};
  const Options options{.cache = false, .precision = "int8", .calibration = samples};
  const Model calm = compile(program_of(text), options);
  EXPECT_GT(stop_everywhere([&] {
              EXPECT_TRUE(std::ranges::equal(compile(program_of(text), options).bytes(), calm.bytes()));
            }),
            15);
}

TEST(Stop, EndsEveryPartOfAModelOverDevices) {
  const Model model = compile(program_of(counting_loop), {.devices = {{.threads = 1}, {.threads = 1}}});
  EXPECT_TRUE(is_stopped_at(1, [&] { model(forever); }));
  EXPECT_THAT(values_of(model(count(3))[0]), testing::ElementsAre(3));
}

TEST(Stop, CancelsWhatAClosingHostWaitsFor) {
  std::promise<std::exception_ptr> answer;
  Host host({.threads = 1});
  host.add("m", compile(program_of(counting_loop)));
  host.submit("m", {{"n", forever}},
              [&](const NamedArrays&, const std::exception_ptr& error) { answer.set_value(error); });
  EXPECT_TRUE(is_stopped_at(1, [&] { host.close(); }));
  EXPECT_THROW(std::rethrow_exception(answer.get_future().get()), CancelledError);
}

TEST(Stop, ReachesAContextInCFromAnotherThread) {
  const auto path = std::filesystem::path(testing::TempDir()) / (std::to_string(getpid()) + "loop.ingot");
  compile(program_of(counting_loop)).save(path);
  ingot_module* module = nullptr;
  ingot_context* context = nullptr;
  ASSERT_EQ(ingot_module_load(path.c_str(), 1, &module), INGOT_OK);
  ASSERT_EQ(ingot_context_create(module, &context), INGOT_OK);
  const auto run = [&](const Array& n) {
    const ingot_tensor input{INGOT_I64, 0, nullptr, n.bytes().data()};
    return ingot_run(context, &input, 1, nullptr, 0);
  };

  std::future<ingot_status> endless = std::async(std::launch::async, run, forever);
  // Only the run uses the processor, so it is under way once the process has computed for a while.
  for (const std::clock_t start = std::clock(); std::clock() - start < CLOCKS_PER_SEC / 20;)
    ASSERT_EQ(endless.wait_for(std::chrono::milliseconds(20)), std::future_status::timeout);
  ingot_context_stop(context);
  EXPECT_EQ(endless.get(), INGOT_ERROR_CANCELLED);
  EXPECT_EQ(run(count(3)), INGOT_ERROR_CANCELLED);
  ingot_context_resume(context);
  EXPECT_EQ(run(count(3)), INGOT_OK);

  ingot_context_free(context);
  ingot_module_free(module);
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace ingot
