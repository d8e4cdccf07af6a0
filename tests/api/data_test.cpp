// Lists and trees through the public C++ and C interfaces.
#include <ingot/runtime.h>
#include <unistd.h>

#include <array>

#include "fixtures.hpp"

namespace {

using ingot::Array;
using ingot::Data;
using testing::ElementsAre;
using testing::HasSubstr;

const ingot::Model& mirror() {
  static const ingot::Model model = ingot::compile(ingot::Program::read("driver/objects/mirror.graph"));
  return model;
}

Data leaf(float value) { return Data("Leaf", {Array::of<float>({1}, {value})}); }

TEST(Data, ADeepTreeGoesInAndALongListComesOut) {
  Data comb = leaf(1);
  for (int i = 0; i < 100'000; ++i) comb = Data("Node", {comb, leaf(2)});
  const std::vector<Data> results = mirror().call({comb, Array::of<double>({}, {3})});
  EXPECT_THAT(values_of(results[0].fields()[0].fields()[0].array()), ElementsAre(6));
  float sum = 0;
  for (Data list = results[1]; list.constructor() == "Cons"; list = list.fields()[1])
    sum += list.fields()[0].array().values<float>()[0];
  EXPECT_EQ(sum, 600'003);
  EXPECT_THAT(values_of(results[2].array()), ElementsAre(-3));
}

TEST(Data, WhatDoesNotFitIsRefused) {
  const Array one = Array::of<float>({}, {1});
  EXPECT_EQ(type_of(mirror().data_types().at("Tree")[0].fields[0]), "float32[?]");
  EXPECT_THAT([&] { mirror().call({one}); }, fails_with("got 1 input; the model takes 2"));
  EXPECT_THAT([&] { mirror().call({one, one}); }, fails_with("\"tree\" is an array; the model takes Tree"));
  EXPECT_THAT([&] { mirror().call({leaf(1), leaf(1)}); },
              fails_with("\"scale\" has the constructor \"Leaf\""));
  EXPECT_THAT([&] { mirror()(one, one); }, fails_with("only tensors pass this way"));
  EXPECT_THAT([&] { leaf(1).array(); }, fails_with("is read as an array"));
}

TEST(Data, PassesThroughC) {
  const std::string path = testing::TempDir() + "mirror" + std::to_string(getpid()) + ".ingot";
  mirror().save(path);
  ingot_module* module = nullptr;
  ingot_context* context = nullptr;
  ASSERT_EQ(ingot_module_load(path.c_str(), 1, &module), INGOT_OK);
  std::filesystem::remove(path);
  ASSERT_EQ(ingot_context_create(module, &context), INGOT_OK);
  EXPECT_STREQ(ingot_module_input(module, 0)->data_type, "Tree");
  EXPECT_EQ(ingot_module_input(module, 1)->data_type, nullptr);

  const std::array<float, 2> numbers{2, 5};
  const std::int64_t one = 1;
  const ingot_value two{.tensor = {INGOT_F32, 1, &one, numbers.data()}};
  const ingot_value five{.tensor = {INGOT_F32, 1, &one, &numbers[1]}};
  std::array<ingot_value, 2> leaves{{{"Leaf", 1, &two}, {"Leaf", 1, &five}}};
  std::array<ingot_value, 2> inputs{
      {{"Node", 2, leaves.data()}, {.tensor = {INGOT_F32, 0, nullptr, numbers.data()}}}};
  const auto first_leaf = [&] {
    return *static_cast<const float*>(ingot_context_value(context, 0)->fields[0].fields[0].tensor.data);
  };
  ASSERT_EQ(ingot_run_values(context, inputs.data(), 2), INGOT_OK) << ingot_last_error();
  EXPECT_EQ(first_leaf(), 10);
  EXPECT_STREQ(ingot_context_value(context, 1)->constructor, "Cons");
  EXPECT_EQ(*static_cast<const float*>(ingot_context_value(context, 2)->tensor.data), -2);
  EXPECT_EQ(ingot_context_output(context, 0), nullptr);

  inputs[0] = *ingot_context_value(context, 0);
  ASSERT_EQ(ingot_run_values(context, inputs.data(), 2), INGOT_OK) << ingot_last_error();
  EXPECT_EQ(first_leaf(), 8);

  inputs[0] = leaves[1] = {"Node", 2, leaves.data()};
  EXPECT_EQ(ingot_run_values(context, inputs.data(), 2), INGOT_ERROR_ARGUMENT);
  EXPECT_THAT(ingot_last_error(), HasSubstr("\"tree.Node[1].Node[1]\" is a part of itself"));
  EXPECT_EQ(ingot_context_value(context, 0), nullptr);
  EXPECT_EQ(ingot_run(context, &two.tensor, 1, nullptr, 0), INGOT_ERROR_ARGUMENT);
  ingot_context_free(context);
  ingot_module_free(module);
}

}  // namespace
