#include <array>
#include <vector>

#include "fixtures.hpp"
#include "ingot/runtime.h"

extern "C" ingot_status divide_from_c(const char* path, float x, float y, float* quotient);

namespace ingot::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class CApi : public WithFolder {
 public:
  void SetUp() override {
    path = write("m.ingot", as_text(model_image().bytes()));
    ASSERT_EQ(ingot_module_load(path.c_str(), 2, &module), INGOT_OK);
    ASSERT_EQ(ingot_context_create(module, &context), INGOT_OK);
  }

  void TearDown() override {
    ingot_context_free(context);
    ingot_module_free(module);
    WithFolder::TearDown();
  }

  ingot_status run(const std::vector<ingot_buffer>& buffers = {}) {
    return ingot_run(context, inputs.data(), inputs.size(), buffers.data(), buffers.size());
  }

  std::span<const float> output(std::size_t index) const {
    const ingot_tensor* tensor = ingot_context_output(context, index);
    return {static_cast<const float*>(tensor->data), static_cast<std::size_t>(tensor->shape[0])};
  }

  std::filesystem::path path;
  ingot_module* module = nullptr;
  ingot_context* context = nullptr;
  std::int64_t three = 3;
  std::array<float, 3> x{1, -2, 6};
  std::array<float, 3> y{1, 1, 4};
  std::array<std::int64_t, 3> extra{};
  std::vector<ingot_tensor> inputs{{INGOT_F32, 1, &three, x.data()},
                                   {INGOT_F32, 1, &three, y.data()},
                                   {INGOT_I64, 1, &three, extra.data()}};
};

TEST_F(CApi, WorksFromC) {
  float quotient = 0;
  EXPECT_EQ(divide_from_c(path.c_str(), 6, 4, &quotient), INGOT_OK);
  EXPECT_EQ(quotient, 3);
  EXPECT_EQ(divide_from_c(path.c_str(), 6, 0, &quotient), INGOT_ERROR_RUN);
  EXPECT_STREQ(ingot_last_error(), "division by zero (n = 1)");
  EXPECT_EQ(divide_from_c(folder().c_str(), 6, 4, &quotient), INGOT_ERROR_LOAD);
}

TEST_F(CApi, NumbersDTypesAsFilesDo) {
  const auto is = [](DType dtype) { return static_cast<ingot_dtype>(dtype); };
  using enum DType;
  EXPECT_THAT(
      (std::vector<ingot_dtype>{INGOT_BOOL, INGOT_I8, INGOT_I16, INGOT_I32, INGOT_I64, INGOT_U8, INGOT_U16,
                                INGOT_U32, INGOT_U64, INGOT_F16, INGOT_BF16, INGOT_F32, INGOT_F64}),
      ElementsAre(is(boolean), is(i8), is(i16), is(i32), is(i64), is(u8), is(u16), is(u32), is(u64), is(f16),
                  is(bf16), is(f32), is(f64)));
}

TEST_F(CApi, DescribesPorts) {
  EXPECT_EQ(ingot_module_input_count(module), 3U);
  EXPECT_EQ(ingot_module_output_count(module), 2U);
  const ingot_port& fixed = *ingot_module_input(module, 2);
  EXPECT_STREQ(fixed.name, "extra");
  EXPECT_EQ(fixed.dtype, INGOT_I64);
  EXPECT_THAT(std::span(fixed.shape, fixed.rank), ElementsAre(3));
  EXPECT_EQ(ingot_module_input(module, 0)->shape[0], INGOT_DYNAMIC);
  EXPECT_STREQ(ingot_module_input(module, 0)->dim_text[0], "n");
  EXPECT_STREQ(ingot_module_output(module, 1)->dim_text[0], "count");
  EXPECT_EQ(ingot_module_output(module, 2), nullptr);
}

TEST_F(CApi, PutsOutputsInBuffersOrInTheContext) {
  std::array<float, 3> quotients{};
  ASSERT_EQ(run({{quotients.data(), sizeof quotients}, {}}), INGOT_OK);
  EXPECT_THAT(quotients, ElementsAre(2, -4, 3));
  EXPECT_EQ(output(0).data(), quotients.data());
  EXPECT_THAT(output(1), ElementsAre(2, 3));

  EXPECT_EQ(run({{quotients.data(), 8}, {}}), INGOT_ERROR_ARGUMENT);
  EXPECT_STREQ(ingot_last_error(),
               R"(output "quotients" has shape [3] and needs 12 bytes; its buffer has 8)");
  EXPECT_EQ(ingot_context_output(context, 0), nullptr);
}

TEST_F(CApi, KeepsAModuleForItsContexts) {
  ingot_module_free(std::exchange(module, nullptr));
  ASSERT_EQ(run(), INGOT_OK);
  EXPECT_THAT(output(0), ElementsAre(2, -4, 3));
}

TEST_F(CApi, RefusesToOverwriteAnInput) {
  ASSERT_EQ(run(), INGOT_OK);
  inputs[0] = *ingot_context_output(context, 0);
  EXPECT_EQ(run(), INGOT_ERROR_ARGUMENT);
  EXPECT_THAT(ingot_last_error(), HasSubstr("copy it first"));
}

TEST_F(CApi, ReportsLackOfMemory) {
  extra[0] = std::int64_t{1} << 60;
  EXPECT_EQ(run(), INGOT_ERROR_MEMORY);
}

TEST_F(CApi, RefusesBadArguments) {
  ingot_module* other = module;
  EXPECT_EQ(ingot_module_load(nullptr, 0, &other), INGOT_ERROR_ARGUMENT);
  EXPECT_EQ(other, nullptr);
  EXPECT_EQ(ingot_module_load(path.c_str(), -1, &other), INGOT_ERROR_ARGUMENT);
  EXPECT_EQ(ingot_module_load(path.c_str(), 0, nullptr), INGOT_ERROR_ARGUMENT);
  EXPECT_EQ(ingot_context_create(module, nullptr), INGOT_ERROR_ARGUMENT);
  EXPECT_EQ(ingot_run(nullptr, inputs.data(), 3, nullptr, 0), INGOT_ERROR_ARGUMENT);
  EXPECT_EQ(ingot_run(context, nullptr, 3, nullptr, 0), INGOT_ERROR_ARGUMENT);
  EXPECT_EQ(ingot_run(context, inputs.data(), 2, nullptr, 0), INGOT_ERROR_ARGUMENT);
  EXPECT_EQ(run({ingot_buffer{}}), INGOT_ERROR_ARGUMENT);
  inputs[0].dtype = 256 + INGOT_F32;
  EXPECT_EQ(run(), INGOT_ERROR_ARGUMENT);
}

#ifdef __x86_64__
TEST_F(CApi, KeepsVariablesInEachContextOfAStoredFileOfVersion3) {
  ingot_module* counter = nullptr;
  ASSERT_EQ(ingot_module_load("runtime/stored/version3.ingot", 1, &counter), INGOT_OK);
  EXPECT_EQ(ingot_module_input_count(counter), 1);
  EXPECT_EQ(ingot_module_output_count(counter), 1);
  ASSERT_EQ(ingot_module_variable_count(counter), 2);
  EXPECT_STREQ(ingot_module_variable(counter, 1)->name, "calls");
  std::array<ingot_context*, 2> streams{};
  for (ingot_context*& stream : streams) ASSERT_EQ(ingot_context_create(counter, &stream), INGOT_OK);
  ingot_module_free(counter);

  const auto add = [](ingot_context* stream, std::int64_t index) {
    const ingot_tensor input{INGOT_I64, 0, nullptr, &index};
    if (ingot_run(stream, &input, 1, nullptr, 0) != INGOT_OK) return -1.0F;
    return *static_cast<const float*>(ingot_context_output(stream, 0)->data);
  };
  const auto calls = [](ingot_context* stream) {
    ingot_tensor value{};
    EXPECT_EQ(ingot_context_variable(stream, 1, &value), INGOT_OK);
    return std::span(static_cast<const std::int8_t*>(value.data), value.shape[0]);
  };
  EXPECT_THAT(calls(streams[0]), ElementsAre(5, 5, 5));
  EXPECT_EQ(add(streams[0], 0), 101);
  EXPECT_EQ(add(streams[1], 2), 105);
  EXPECT_EQ(add(streams[0], 3), -1);
  EXPECT_EQ(add(streams[0], 1), 104);
  EXPECT_EQ(add(streams[0], 1), 107);
  EXPECT_THAT(calls(streams[0]), ElementsAre(8, 8, 8));
  ingot_context_reset(streams[0]);
  EXPECT_EQ(add(streams[0], 1), 103);
  EXPECT_EQ(add(streams[1], 0), 106);
  ingot_tensor value{};
  EXPECT_EQ(ingot_context_variable(streams[0], 2, &value), INGOT_ERROR_ARGUMENT);
  for (ingot_context* stream : streams) ingot_context_free(stream);
}

// The file has a section that no reader knows, and lacks the list of outputs whose rank varies.
TEST_F(CApi, OpensAnEarlierFileOfVersion3) {
  ingot_module* stored = nullptr;
  ASSERT_EQ(ingot_module_load("runtime/stored/version3-stretch.ingot", 1, &stored), INGOT_OK);
  EXPECT_EQ(ingot_module_input_count(stored), 3);
  ingot_module_free(stored);
}

// The file is version3-general.graph, compiled for x86-64-v2.
TEST_F(CApi, SelectsTheVersionAndTheRankInAStoredFile) {
  ingot_module* stored = nullptr;
  ASSERT_EQ(ingot_module_load("runtime/stored/version3-general.ingot", 1, &stored), INGOT_OK);
  EXPECT_EQ(ingot_module_output_count(stored), 1);
  ingot_context* caller = nullptr;
  ASSERT_EQ(ingot_context_create(stored, &caller), INGOT_OK);
  ingot_module_free(stored);

  const std::array<float, 2> a{1, 2};
  const std::array<float, 2> b{10, 20};
  const auto run = [&](std::int64_t length, std::int64_t rank) {
    const std::int64_t two = 2;
    const std::array<ingot_tensor, 3> tensors{
        {{INGOT_F32, 1, &two, a.data()}, {INGOT_F32, 1, &length, b.data()}, {INGOT_I64, 0, nullptr, &rank}}};
    return ingot_run(caller, tensors.data(), tensors.size(), nullptr, 0);
  };
  ASSERT_EQ(run(2, 2), INGOT_OK);
  const ingot_tensor* y = ingot_context_output(caller, 0);
  EXPECT_THAT(std::span(y->shape, y->rank), ElementsAre(1, 2));
  EXPECT_THAT(std::span(static_cast<const float*>(y->data), 2), ElementsAre(11, 22));
  ASSERT_EQ(run(1, 1), INGOT_OK);
  y = ingot_context_output(caller, 0);
  EXPECT_THAT(std::span(y->shape, y->rank), ElementsAre(2));
  EXPECT_THAT(std::span(static_cast<const float*>(y->data), 2), ElementsAre(11, 12));
  EXPECT_EQ(run(2, 0), INGOT_ERROR_RUN);
  ingot_context_free(caller);
}
#endif

}  // namespace
}  // namespace ingot::runtime
