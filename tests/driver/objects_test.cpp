// Native code for objects: that it agrees with the interpreter, and what it does with memory.
#include <gmock/gmock.h>

#include <future>

#include "driver/check.hpp"
#include "driver/pipeline.hpp"
#include "ir/graph/parser.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/registry.hpp"
#include "runtime/module/module.hpp"
#include "support/file.hpp"

namespace ingot::driver {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Tensors = std::vector<Tensor>;

/// A program of tests/driver/objects that takes a count and a vector.
class Compiled {
 public:
  explicit Compiled(const std::string& name)
      : program_(
            graph::parse(read_file("driver/objects/" + name + ".graph").text(), name, ops::all_operators())),
        module_(compile(program_, {{.disable = {"evaluate"}, .verify = true}}), 1),
        context_(module_) {}

  Tensors run(std::int64_t count) {
    const Tensors given = inputs(count);
    Tensors outputs(module_.signature().outputs.size());
    context_.run(
        mapped(given, [](const Tensor& x) { return runtime::Input{x.dtype(), x.shape(), x.data()}; }),
        [&](std::size_t index, std::span<const std::int64_t> shape, std::size_t /*bytes*/) {
          void* memory = nullptr;
          outputs[index] = Tensor::create(DType::f32, {shape.begin(), shape.end()},
                                          [&](std::span<std::byte> bytes) { memory = bytes.data(); });
          return memory;
        });
    return outputs;
  }

  Tensors interpret(std::int64_t count) const { return interpreter::run(program_.main(), inputs(count)); }
  runtime::Heap::Usage usage() const { return context_.heap_usage(); }

 private:
  static Tensors inputs(std::int64_t count) {
    return {Tensor::of_integers(DType::i64, {}, {count}), Tensor::of_reals(DType::f32, {4}, {1, -2, 3, 0.5})};
  }

  graph::Program program_;
  runtime::Module module_;
  runtime::Context context_;
};

TEST(Objects, AgreeWithTheInterpreterAndLeaveNothing) {
  for (const char* name : {"map_and_fold", "tail_calls", "loops_and_references", "failing"}) {
    Compiled compiled(name);
    for (const std::int64_t count : {0, 1, 4}) {
      SCOPED_TRACE(fmt::format("{}({})", name, count));
      const Tensors wanted = compiled.interpret(count);
      const Tensors got = compiled.run(count);
      for (std::size_t i = 0; i < wanted.size(); ++i) EXPECT_EQ(compare(got[i], wanted[i], {}), std::nullopt);
      EXPECT_EQ(compiled.usage().blocks, 0);
    }
  }
}

TEST(Objects, TailCallsTakeConstantStackAndMemory) {
  Compiled compiled("tail_calls");
  compiled.run(20);
  const std::size_t peak = compiled.usage().peak_bytes;
  EXPECT_THAT(compiled.run(3'000'001)[0].reals(), testing::ElementsAre(-1, 2, -3, -0.5));
  EXPECT_EQ(compiled.usage().peak_bytes, peak);
}

TEST(Objects, AListIsFreedAsItIsMapped) {
  constexpr std::int64_t items = 100'000;
  constexpr std::int64_t cell_and_item = 128;
  Compiled compiled("map_and_fold");
  EXPECT_EQ(compiled.run(items)[0].reals()[0], 1 + (2 * items));
  EXPECT_LT(compiled.usage().peak_bytes, (items + 10) * cell_and_item);
  EXPECT_EQ(compiled.usage().blocks, 0);
}

TEST(Objects, AFailureInsideARecursionLeavesTheContextUsable) {
  Compiled compiled("failing");
  EXPECT_THAT([&] { compiled.run(9); }, ThrowsMessage<Error>(HasSubstr("gather")));
  EXPECT_EQ(compiled.run(3)[0].reals()[0], 2);
  EXPECT_EQ(compiled.usage().blocks, 0);
}

TEST(Objects, EndlessRecursionIsAnErrorOnAnyThreadAndACycleGoesWithTheCall) {
  Compiled compiled("cycle");
  EXPECT_THAT([&] { std::async(std::launch::async, [&] { compiled.run(1); }).get(); },
              ThrowsMessage<Error>(HasSubstr("the recursion is too deep")));
  compiled.run(0);
  const std::size_t left = compiled.usage().blocks;
  EXPECT_EQ(compiled.run(0)[0].reals()[0], 1);
  EXPECT_EQ(compiled.usage().blocks, left);
}

}  // namespace
}  // namespace ingot::driver
