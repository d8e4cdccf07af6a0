// Arrays on a device, through the public C++ and C interfaces, on OpenCL and on the emulator of CUDA.
#include <ingot/runtime.h>
#include <unistd.h>

#include <array>

#include "../../api/fixtures.hpp"

namespace {

using ingot::Array;
using ingot::Place;
using testing::ElementsAre;
using testing::HasSubstr;

ingot::Model doubler(const std::string& target) {
  ingot::Builder builder;
  builder.output("y", builder.input("x", ingot::DType::f32, {"n"}) * 2);
  return ingot::compile(builder.finish(), {.target = target});
}

class Places : public testing::TestWithParam<std::string> {
 protected:
  ingot::Model model = doubler(GetParam());
  Array x = Array::of<float>({3}, {1, 2, 3}).to(model.place());
};

TEST_P(Places, AnOutputStaysOnTheDeviceAndFeedsAnotherModel) {
  const Array first = doubler(GetParam())(x)[0];
  const Array second = model(first)[0];
  EXPECT_FALSE(model.place().is_host());
  EXPECT_EQ(second.place(), model.place());
  EXPECT_EQ(second.to(model.place()).address(), second.address());
  EXPECT_THAT(values_of(second.to({})), ElementsAre(4, 8, 12));
  EXPECT_THAT(values_of(model(first.to({}))[0]), ElementsAre(4, 8, 12));
}

TEST_P(Places, EmptyAndConvertedArraysGoThrough) {
  EXPECT_EQ(model(Array().to(model.place()))[0].to({}).size(), 0);
  EXPECT_THAT(values_of(model(Array::of<double>({1}, {4}).to(model.place()))[0].to({})), ElementsAre(8));
}

TEST_P(Places, TheWrongPlaceIsAnError) {
  EXPECT_THAT([&] { x.values<float>(); }, fails_with("is read by the host; copy it with `to`"));
  EXPECT_THAT([&] { doubler("cpu")(x); }, fails_with("and the model runs on the host"));
  EXPECT_THAT([&] { x.to({x.place().kind, 99}); }, fails_with("this machine has no"));
  EXPECT_THAT([&] { Array::view(x.dtype(), {3}, x.address(), {}, {Place::Kind::opencl}); },
              fails_with("no addresses to view"));
}

class PlacesInC : public Places {
 protected:
  void SetUp() override {
    const std::string path = testing::TempDir() + "places" + std::to_string(getpid()) + ".ingot";
    model.save(path);
    ASSERT_EQ(ingot_module_load(path.c_str(), 1, &module), INGOT_OK);
    std::filesystem::remove(path);
    for (ingot_context*& context : contexts) ASSERT_EQ(ingot_context_create(module, &context), INGOT_OK);
    device = ingot_module_place(module);
  }
  void TearDown() override {
    for (ingot_context* context : contexts) ingot_context_free(context);
    ingot_module_free(module);
  }

  ingot_module* module = nullptr;
  std::array<ingot_context*, 2> contexts{};
  ingot_place device{};
  std::int64_t three = 3;
  std::array<float, 3> values{1, 2, 3};
  ingot_tensor input{INGOT_F32, 1, &three, values.data()};
};

TEST_P(PlacesInC, ContextsHandOutputsOnWithoutTheHost) {
  const ingot_buffer on_device{.place = device};
  ASSERT_EQ(ingot_run(contexts[0], &input, 1, &on_device, 1), INGOT_OK);
  ASSERT_EQ(ingot_run(contexts[1], ingot_context_output(contexts[0], 0), 1, nullptr, 0), INGOT_OK);
  const ingot_tensor second = *ingot_context_output(contexts[1], 0);
  EXPECT_EQ(second.place.kind, GetParam() == "cuda" ? INGOT_CUDA : INGOT_OPENCL);

  const ingot_buffer on_host{values.data(), sizeof values};
  ASSERT_EQ(ingot_run(contexts[0], &second, 1, &on_host, 1), INGOT_OK);
  EXPECT_THAT(values, ElementsAre(8, 16, 24));
  EXPECT_EQ(ingot_run(contexts[1], &second, 1, nullptr, 0), INGOT_ERROR_ARGUMENT);
  EXPECT_THAT(ingot_last_error(), HasSubstr("lies in an output of this context"));
}

TEST_P(PlacesInC, TheWrongPlaceIsAnError) {
  const ingot_buffer elsewhere{.place = {device.kind, 99}};
  EXPECT_EQ(ingot_run(contexts[0], &input, 1, &elsewhere, 1), INGOT_ERROR_ARGUMENT);
  EXPECT_THAT(ingot_last_error(), HasSubstr("device 99, and the model runs on"));
  input.place.kind = 7;
  EXPECT_EQ(ingot_run(contexts[0], &input, 1, nullptr, 0), INGOT_ERROR_ARGUMENT);
  EXPECT_THAT(ingot_last_error(), HasSubstr("a place has the kind 7"));
}

class CudaInC : public PlacesInC {};

TEST_P(CudaInC, TheCallersMemoryNeedNotBeAligned) {
  for (const int offset : {0, 1}) {
    const Array memory = Array::of<float>({8}, {1, 2, 3, 4, 0, 0, 0, 0}).to(model.place());
    auto* start = static_cast<float*>(const_cast<void*>(memory.address())) + offset;
    const ingot_tensor source{INGOT_F32, 1, &three, start, device};
    const ingot_buffer buffer{start + 4, sizeof values, device};
    ASSERT_EQ(ingot_run(contexts[0], &source, 1, &buffer, 1), INGOT_OK);
    const std::vector<float> expected =
        offset == 0 ? std::vector<float>{1, 2, 3, 4, 2, 4, 6, 0} : std::vector<float>{1, 2, 3, 4, 0, 4, 6, 8};
    EXPECT_EQ(values_of(memory.to({})), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Targets, Places, testing::Values("cuda", "opencl"), name_of_target);
INSTANTIATE_TEST_SUITE_P(Targets, PlacesInC, testing::Values("cuda", "opencl"), name_of_target);
INSTANTIATE_TEST_SUITE_P(Targets, CudaInC, testing::Values("cuda"), name_of_target);

}  // namespace
