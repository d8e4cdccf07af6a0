#include "runtime/signature.hpp"

#include <array>
#include <vector>

#include "fixtures.hpp"
#include "runtime/abi.hpp"
#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Shape = std::vector<std::int64_t>;

constexpr std::int64_t memory = 0;

Signature signature() {
  return {.symbols = {"batch", "length"},
          .inputs = {{"pixel_values", DType::f32, {SymbolIndex{0}, 3, 224, 224}},
                     {"ids", DType::i64, {SymbolIndex{0}, SymbolIndex{1}}}}};
}

std::string refusal(const Shape& pixels, const Shape& ids, DType dtype = DType::i64,
                    const void* data = &memory) {
  const std::array inputs{Input{DType::f32, pixels, &memory}, Input{dtype, ids, data}};
  std::array<std::int64_t, 2> values{};
  return error_of<ArgumentError>([&] { bind_dims(signature(), inputs, values); });
}

TEST(BindDims, FindsEachSymbol) {
  const Shape pixels{2, 3, 224, 224};
  const Shape ids{2, 0};
  std::array<std::int64_t, 2> values{};
  bind_dims(signature(), std::array{Input{DType::f32, pixels, &memory}, Input{DType::i64, ids, nullptr}},
            values);
  EXPECT_THAT(values, ElementsAre(2, 0));
}

TEST(BindDims, ExplainsAMismatch) {
  EXPECT_EQ(refusal({224, 224, 3}, {1, 1}),
            R"(input "pixel_values" has shape [224, 224, 3]; the model takes float32[batch, 3, 224, 224])");
  EXPECT_THAT(refusal({1, 3, 224, 225}, {1, 1}), HasSubstr("has shape [1, 3, 224, 225]"));
  EXPECT_EQ(refusal({1, 3, 224, 224}, {1, 1}, DType::i32),
            R"(input "ids" has dtype int32; the model takes int64[batch, length])");
  EXPECT_EQ(refusal({1, 3, 224, 224}, {2, 5}),
            R"(input "ids" has shape [2, 5]; the model takes int64[batch, length], )"
            R"(and input "pixel_values" has set batch to 1)");
  EXPECT_EQ(error_of<ArgumentError>([] { bind_dims(signature(), {}, {}); }),
            R"(got 0 inputs; the model takes 2: "pixel_values", "ids")");
}

TEST(BindDims, RefusesWhatGeneratedCodeCannotTake) {
  EXPECT_THAT(refusal({1, 3, 224, 224}, {1, -1}), HasSubstr("a dim must be from 0 to"));
  EXPECT_THAT(refusal({0, 3, 224, 224}, {0, abi::largest_dim + 1}), HasSubstr("a dim must be from 0 to"));
  EXPECT_THAT(refusal({1 << 30, 3, 224, 224}, {1 << 30, abi::largest_dim}),
              HasSubstr("whose size overflows"));
  EXPECT_THAT(refusal({1, 3, 224, 224}, {1, 1}, DType::i64, nullptr), HasSubstr("has no data"));
  EXPECT_THAT(refusal({1, 3, 224, 224}, {1, 1}, DType::i64, reinterpret_cast<const char*>(&memory) + 4),
              HasSubstr("is not aligned"));
}

TEST(SizeInBytes, IsZeroForAnEmptyTensorOfAnyOtherDims) {
  EXPECT_EQ(size_in_bytes(DType::bf16, {}), 2);
  EXPECT_EQ(size_in_bytes(DType::f64, Shape{abi::largest_dim, abi::largest_dim, 0}), 0);
}

}  // namespace
}  // namespace ingot::runtime
