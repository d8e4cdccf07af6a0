#include "runtime/devices/executor.hpp"

#include <array>
#include <future>
#include <latch>

#include "fixtures.hpp"

namespace ingot::runtime {
namespace {

using Observer = std::function<void(const Activity&)>;

/// Returns two copies of the model, on two devices. The edges are x, y, extra and n, and then two outputs of
/// each part.
Partitioned two_stages(EdgeId second_x) {
  return {{.devices = {{.threads = 1}, {.threads = 1}},
           .parts = {{{0}, {0, 1, 2}}, {{1}, {second_x, 1, 2}}},
           .outputs = {6, 5}},
          {model_image(), model_image()}};
}

Image front_of(const Partitioned& model) { return join_parts(model_contents().signature, "{}", model); }

/// Returns the first output, for x = 6 and y = 4.
float run_stages(const Executable& model, const RunSettings& settings = {}) {
  const std::array<std::int64_t, 1> one{1};
  const std::array<std::int64_t, 1> three{3};
  const std::array<float, 2> numbers{6, 4};
  const std::array<std::int64_t, 3> extra{};
  std::array<float, 2> outputs{};
  model.run(
      std::array{Input{DType::f32, one, numbers.data()}, Input{DType::f32, one, &numbers[1]},
                 Input{DType::i64, three, extra.data()}},
      [&](std::size_t index, OutputAllocator::Shape, std::size_t) { return &outputs.at(index); }, settings);
  return outputs[0];
}

/// Holds up the lane of one activity until another has happened, which it cannot unless the two overlap.
class Rendezvous {
 public:
  void hold() {
    is_holding_.count_down();
    has_met_ = other_.get_future().wait_for(std::chrono::minutes(1)) == std::future_status::ready;
  }
  void wait_for_hold() const { is_holding_.wait(); }
  void arrive() { other_.set_value(); }
  bool has_met() const { return has_met_; }

 private:
  std::latch is_holding_{1};
  std::promise<void> other_;
  bool has_met_ = false;
};

Observer upon(std::string name, std::function<void()> action) {
  return [name = std::move(name), action = std::move(action)](const Activity& activity) {
    if (activity.name == name) action();
  };
}

/// Whether the activity `second` of one run takes place while `first` of an earlier run keeps its lane.
bool overlap(const std::string& first, const std::string& second,
             const std::function<void(const RunSettings&)>& run) {
  Rendezvous rendezvous;
  const Observer holding = upon(first, [&] { rendezvous.hold(); });
  const Observer arriving = upon(second, [&] { rendezvous.arrive(); });
  auto earlier = std::async(std::launch::async, [&] { run({.observer = &holding}); });
  rendezvous.wait_for_hold();
  run({.observer = &arriving});
  earlier.get();
  return rendezvous.has_met();
}

TEST(Executor, RunsPartsInDependencyOrder) { EXPECT_EQ(run_stages(*load(front_of(two_stages(4)))), 1.5); }

TEST(Executor, PipelinesRuns) {
  const auto model = load(front_of(two_stages(4)));
  EXPECT_TRUE(
      overlap("part 1", "part 0", [&](const RunSettings& settings) { run_stages(*model, settings); }));
}

TEST(Executor, RunsIndependentPartsAtOnce) {
  Rendezvous rendezvous;
  const Observer observer = [&](const Activity& activity) {
    activity.name == "part 0" ? rendezvous.hold() : rendezvous.arrive();
  };
  EXPECT_EQ(run_stages(*load(front_of(two_stages(0))), {.observer = &observer}), 3);
  EXPECT_TRUE(rendezvous.has_met());
}

TEST(Executor, StartsNoPartOfAStoppedRun) {
  const auto model = load(front_of(two_stages(4)));
  StopFlag stop;
  const Observer observer = upon("part 0", [&] { stop.raise(); });
  EXPECT_THROW(run_stages(*model, {.observer = &observer, .stop = &stop}), Stopped);
  EXPECT_EQ(model->devices()[1].runs, 0);
}

#ifdef __x86_64__
TEST(Executor, UploadsWhileAGpuComputes) {
  const Image part = Image::open("runtime/stored/version1-opencl.ingot");
  const Signature& signature = part.contents().signature;
  const EdgeId first = first_part_output_edge(signature);
  const auto model =
      load(join_parts(signature, "{}", {{{{"opencl"}}, {{{0}, {0, 1, 2}}}, {first, first + 1}}, {part}}));
  EXPECT_TRUE(overlap("part 0", "upload for part 0", [&](const RunSettings& settings) {
    const std::array<std::int64_t, 2> row{1, 2};
    const std::array<float, 2> x{0, 1};
    const std::int64_t column = 0;
    const bool flag = false;
    std::array<std::array<float, 2>, 2> outputs{};
    model->run(
        std::array{Input{DType::f32, row, x.data()}, Input{DType::i64, std::span(row).first(1), &column},
                   Input{DType::boolean, {}, &flag}},
        [&](std::size_t index, OutputAllocator::Shape, std::size_t) { return outputs.at(index).data(); },
        settings);
    EXPECT_EQ(outputs[0][0], 4);
  }));
}
#endif

TEST(PartitionPlan, IsRefusedIfItDoesNotFitItsParts) {
  const std::vector<void (*)(PartitionPlan&)> faults{
      [](PartitionPlan& plan) { plan.parts[1].inputs[0] = 6; },
      [](PartitionPlan& plan) { plan.parts[0].inputs.pop_back(); },
      [](PartitionPlan& plan) { plan.parts[0].devices = {2}; },
      [](PartitionPlan& plan) { plan.parts[0].devices.clear(); },
      [](PartitionPlan& plan) { plan.parts.pop_back(); },
      [](PartitionPlan& plan) { plan.outputs[0] = 8; },
      [](PartitionPlan& plan) { plan.outputs[0] = 0; },
      [](PartitionPlan& plan) { plan.outputs.pop_back(); }};
  for (const auto spoil : faults) {
    Partitioned model = two_stages(4);
    spoil(model.plan);
    EXPECT_THAT(error_of<LoadError>([&] { load(front_of(model)); }),
                testing::HasSubstr("does not fit its parts"));
  }
}

}  // namespace
}  // namespace ingot::runtime
