#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "lanewise.hpp"

namespace ingot::kernel {
namespace {

TEST(NarrowFloats, WidenAsTheHostDoes) {
  const auto bits =
      mapped(count_from(0, 1 << 16), [](auto word) { return static_cast<std::uint16_t>(word); });
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const auto wide = lanewise<float>(DType::f32, dtype, [](Val x, Val) { return x; }, bits, bits);
    for (const std::uint16_t word : bits) {
      const auto expected = static_cast<float>(decode_narrow(dtype, word));
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(wide[word])
                                       : std::bit_cast<int>(wide[word]) == std::bit_cast<int>(expected))
          << word;
    }
  }
}

TEST(NarrowFloats, RoundAsTheHostDoes) {
  // Every value of both formats, every tie between two of them, and the floats on either side.
  std::vector<float> values;
  for (std::uint32_t high = 0; high < 1 << 20; ++high) {
    for (const int step : {-1, 0, 1}) values.push_back(std::bit_cast<float>((high << 12) + step));
  }
  for (const DType dtype : {DType::f16, DType::bf16}) {
    const auto bits =
        lanewise<std::uint16_t>(dtype, DType::f32, [](Val x, Val) { return x; }, values, values);
    for (std::size_t i = 0; i < values.size(); ++i) {
      const int significant = std::isnan(values[i]) ? 0x7fff : 0xffff;
      if ((bits[i] & significant) != encode_narrow(dtype, values[i])) FAIL() << values[i];
    }
  }
}

TEST(Val, IntegerDivisionNeverTraps) {
  constexpr int least = std::numeric_limits<int>::min();
  EXPECT_THAT((lanewise<int, int>(DType::i32, DType::i32, [](Val x, Val y) { return x / y; }, {-7, 5, least},
                                  {2, 0, -1})),
              testing::ElementsAre(-3, 5, least));
}

TEST(Val, BroadcastingSeveralLanesRepeatsThemAll) {
  const std::vector<int> pair{7, 9};
  std::vector<int> repeated(8);
  Builder code;
  const Val from = code.parameter(pointer_to(DType::i32));
  const Val to = code.parameter(pointer_to(DType::i32));
  Val both;
  code.lanes(2, [&](const Dim& lane) { both = code.load(from, lane); });
  code.lanes(8, [&](const Dim& lane) { code.store(to, lane, code.across_lanes(both)); });
  const Function function = std::move(code).finish();
  verify(function);
  interpreter::evaluate(function, Integers{address_of(pair), address_of(repeated)});
  EXPECT_THAT(repeated, testing::ElementsAre(7, 9, 7, 9, 7, 9, 7, 9));
}

TEST(Builder, ComputesEachValueOnceAndAsEarlyAsItCan) {
  Builder code;
  const Val data = code.parameter(pointer_to(DType::f32));
  const Val scale = code.parameter({DType::f32});
  code.loop(8, [&](const Dim& i) {
    const Val square = scale * scale;
    const Val scaled = code.load(data, i) * square;
    code.store(data, i, scaled + scale * scale);
  });
  const Function function = std::move(code).finish();
  verify(function);
  EXPECT_EQ(to_string(function), R"((%0: f32*, %1: f32) {
  %2: f32 = %1 * %1
  %3: i64 = for(0, 8) {
    %4: f32* = %0 + %3
    %5: f32 = load(%4, 1, true)
    %6: f32 = %5 * %2
    %7: f32 = %6 + %2
    store(%4, 1, true, %7)
  }
}
)");
}

TEST(Builder, AFailedCheckEndsTheKernel) {
  Builder code;
  const Val data = code.parameter(pointer_to(DType::i64));
  code.loop(4, [&](const Dim& i) {
    code.check(code.load(data, i) != 0, "a zero");
    code.store(data, i, code.value(i));
  });
  const Function function = std::move(code).finish();
  const Integers numbers{7, 7, 0, 7};
  EXPECT_EQ(interpreter::evaluate(function, Integers{address_of(numbers)}).status, 1);
  EXPECT_THAT(function.failures, testing::ElementsAre("a zero"));
  EXPECT_THAT(numbers, testing::ElementsAre(0, 1, 0, 7));
}

TEST(Verifier, RefusesMixedTypesAndValuesOutOfScope) {
  const auto fault_of = [](FunctionRef<void(Builder&, Val)> build) -> std::string {
    Builder code;
    build(code, code.parameter(pointer_to(DType::f32)));
    try {
      verify(std::move(code).finish());
    } catch (const InternalError& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_THAT(fault_of([](Builder& code, Val data) {
                code.emit(Opcode::add, {DType::f32}, {code.load(data, 0), code.integer(DType::i32, 1)});
              }),
              testing::HasSubstr("types that disagree"));
  EXPECT_THAT(fault_of([](Builder& code, Val data) {
                Val inner;
                code.loop(2, [&](const Dim& i) { inner = code.load(data, i); });
                code.store(data, 0, inner);
              }),
              testing::HasSubstr("out of scope"));
}

}  // namespace
}  // namespace ingot::kernel
