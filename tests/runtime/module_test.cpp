#include "runtime/module/module.hpp"

#include <array>
#include <list>
#include <numeric>
#include <stdexcept>
#include <thread>
#include <vector>

#include "fixtures.hpp"
#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Floats = std::vector<float>;
using Extra = std::array<std::int64_t, 3>;
using ShapeView = std::span<const std::int64_t>;

void run_into(OutputAllocator allocate, const Module& module, const Floats& x, const Floats& y,
              const Extra& extra = {}) {
  const std::array shape{std::ssize(x)};
  const std::array extra_shape{std::ssize(extra)};
  module.run(std::array{Input{DType::f32, shape, x.data()}, Input{DType::f32, shape, y.data()},
                        Input{DType::i64, extra_shape, extra.data()}},
             allocate);
}

std::array<Floats, 2> run(const Module& module, const Floats& x, const Floats& y, const Extra& extra = {}) {
  std::array<Floats, 2> outputs;
  const auto allocate = [&](std::size_t index, ShapeView shape, std::size_t /*bytes*/) {
    outputs[index].resize(shape[0]);
    return outputs[index].data();
  };
  run_into(allocate, module, x, y, extra);
  return outputs;
}

void expect_to_work(const Module& module) {
  EXPECT_THAT(run(module, {1, -2, 6}, {1, 1, 4}), ElementsAre(ElementsAre(2, -4, 3), ElementsAre(2, 3)));
}

using ModuleTest = WithFolder;

TEST_F(ModuleTest, RunsFromMemoryAndFromAFileThatIsThenRemoved) {
  const Module fresh(model_image());
  expect_to_work(fresh);
  const auto path = write("m.ingot", as_text(fresh.image().bytes()));
  const Module loaded(Image::open(path));
  std::filesystem::remove(path);
  expect_to_work(loaded);
}

#ifdef __x86_64__
TEST_F(ModuleTest, RunsAStoredFileOfVersion1) {
  const Module module(Image::open("runtime/stored/version1.ingot"));
  EXPECT_EQ(module.signature(), model_contents().signature);
  EXPECT_EQ(module.image().contents().cpu, (CpuRequirements{"x86_64", {"sse2"}}));
  expect_to_work(module);
}
#endif

TEST_F(ModuleTest, RunsOnEmptyTensors) {
  EXPECT_THAT(run(Module(model_image()), {}, {}), ElementsAre(IsEmpty(), IsEmpty()));
}

TEST_F(ModuleTest, WritesOutputsAtAnyAlignment) {
  const Module module(model_image());
  for (const int offset : {0, 1, 0}) {
    alignas(abi::alignment) std::array<std::array<float, 16>, 2> outputs{};
    run_into([&](std::size_t index, ShapeView, std::size_t) { return &outputs[index][offset]; }, module,
             {1, 2}, {1, 1});
    EXPECT_THAT(std::span(outputs[0]).subspan(offset, 3), ElementsAre(2, 4, 0));
  }
}

TEST_F(ModuleTest, RegrowsItsArena) {
  const Module module(model_image());
  for (const std::int64_t bytes : {0, 5000, 5 << 20, 0}) {
    EXPECT_THAT(run(module, {1}, {1}, {bytes, 0, 0})[0], ElementsAre(2));
  }
}

TEST_F(ModuleTest, ReportsEachFailureAndWorksAfterwards) {
  const Module module(model_image(), 2);
  EXPECT_EQ(error_of([&] { run(module, {1, 1, 1}, {1, 1, 0}); }), "division by zero (n = 3)");
  expect_to_work(module);

  constexpr std::int64_t vast = std::int64_t{1} << 62;
  const std::vector<std::pair<Extra, std::string>> cases{
      {{vast, 0, 0}, "cannot allocate"},
      {{-vast, 0, 0}, "overflows"},
      {{0, vast, 0}, "cannot allocate"},
      {{0, -vast, 0}, "overflows"},
      {{0, 0, vast}, "output \"positives\" would have shape"},
  };
  for (const auto& [extra, message] : cases) {
    EXPECT_THAT(error_of<MemoryError>([&] { run(module, {1}, {1}, extra); }), HasSubstr(message));
    expect_to_work(module);
  }

  EXPECT_THROW(run_into([](auto...) { return nullptr; }, module, {1}, {1}), MemoryError);
  EXPECT_THROW(run_into([](auto...) -> void* { throw std::range_error(""); }, module, {1}, {1}),
               std::range_error);
  expect_to_work(module);
}

TEST_F(ModuleTest, ServesManyThreadsAtOnce) {
  const Module module(model_image(), 3);
  std::vector<std::jthread> callers(4);
  for (int caller = 0; caller < std::ssize(callers); ++caller) {
    callers[caller] = std::jthread([&module, caller] {
      Floats x(100 + caller);
      std::iota(x.begin(), x.end(), static_cast<float>(1 + caller));
      const Floats y(x.size(), 2);
      for (int iteration = 0; iteration < 300; ++iteration) ASSERT_EQ(run(module, x, y), (std::array{x, x}));
    });
  }
}

TEST_F(ModuleTest, KeepsTheCodeOfEachModuleApart) {
  std::list<Module> modules;
  for (const std::string message : {"division by nil!", "division by zilt", "division by zero"}) {
    Contents contents = model_contents();
    std::string code(as_text(contents.code));
    code.replace(code.find("division by zero"), message.size(), message);
    contents.code = std::as_bytes(std::span(code));
    modules.emplace_back(model_image(contents));
    EXPECT_THAT(error_of([&] { run(modules.back(), {1}, {0}); }), HasSubstr(message));
  }
}

TEST_F(ModuleTest, RefusesWhatCannotRunHere) {
  const auto refusal = [](const Contents& contents) {
    return error_of<LoadError>([&] { const Module module(model_image(contents)); });
  };
  Contents contents = model_contents();
  contents.cpu.features = {"warp"};
  EXPECT_THAT(refusal(contents), HasSubstr("warp"));
  contents = model_contents();
  contents.code = contents.code.subspan(1);
  EXPECT_EQ(refusal(contents), "cannot load the code of the compiled model: invalid ELF header");
}

}  // namespace
}  // namespace ingot::runtime
