#include <gmock/gmock.h>

#include <array>

#include "driver/pipeline.hpp"
#include "ir/graph/parser.hpp"
#include "ir/ops/registry.hpp"
#include "runtime/module/module.hpp"

namespace ingot::driver {
namespace {

constexpr auto appending = R"(ingot 1
function main(past: i32[2, n], x: i32[2, 1]) {
  present: i32[2, n + 1] = concat(past, x, axis = 1)
  return present = present
})";

TEST(Append, WritesIntoTheRoomOfItsInputAndAsksForNoMemory) {
  const runtime::Module module(
      compile(graph::parse(appending, "<test>", ops::all_operators()), {{.verify = true}}));
  EXPECT_THAT(module.signature().growths, testing::ElementsAre(runtime::Growth{0, 0, 1, std::int64_t{1}}));

  alignas(64) std::array past{1, 2, -1, -1, 3, 4, -1, -1};
  const std::array x{5, 6};
  const Integers past_shape{2, 2};
  const Integers x_shape{2, 1};
  const std::array inputs{runtime::Input{DType::i32, past_shape, past.data(), 4},
                          runtime::Input{DType::i32, x_shape, x.data()}};
  module.run(inputs,
             [](std::size_t, std::span<const std::int64_t>, std::size_t) -> void* { return nullptr; });
  EXPECT_THAT(past, testing::ElementsAre(1, 2, 5, -1, 3, 4, 6, -1));
}

}  // namespace
}  // namespace ingot::driver
