#include <future>

#include "fixtures.hpp"

namespace ingot {
namespace {

using testing::ElementsAre;

Program scaling() {
  Builder builder;
  const Value x = builder.input("x", DType::f32, {"batch", 2});
  const Value factor = builder.input("factor", DType::i32, {});
  builder.output("y", x * cast(factor, DType::f32));
  builder.output("same", x);
  return builder.finish();
}

std::filesystem::path temporary(const std::string& name) {
  return std::filesystem::path(testing::TempDir()) / (std::to_string(getpid()) + name);
}

const Array x = Array::of<float>({1, 2}, {1, 2});
const Array three = Array::of<int>({}, {3});

TEST(Quantization, TakesSamplesOrTheirProfile) {
  Builder builder;
  const Value weights = builder.constant(Array::of<float>({2, 2}, {1, 0, 0, 1}));
  builder.output("y", matmul(builder.input("x", DType::f32, {"batch", 2}), weights));
  const Program program = builder.finish();
  const std::vector<NamedArrays> samples{{{"x", Array::of<float>({2, 2}, {0, 255, 255, 0})}}};
  Scheme scheme = Scheme::named("int8");
  scheme.method = "minmax";

  const auto [quantized, report] = quantize(program, {.calibration = samples, .scheme = scheme});
  EXPECT_EQ(report.layers.at(0).precision, "u8 x i8");
  EXPECT_LT(report.outputs.at(0).error, 1e-6);
  const CalibrationProfile profile = calibrate(program, {.calibration = samples});
  for (const Model& model :
       {compile(quantized), compile(program, {.calibration = profile, .scheme = scheme})}) {
    EXPECT_THAT(values_of(model(Array::of<float>({1, 2}, {7.4F, 300}))[0]),
                ElementsAre(testing::FloatEq(7), testing::FloatEq(255)));
  }
  EXPECT_THAT([&] { compile(program, {.precision = "w4", .scheme = scheme}); }, fails_with("but not both"));
}

TEST(Array, CopiesOrViews) {
  const std::vector<double> values{1, 2, 3, 4};
  EXPECT_NE(Array::of({2, 2}, values).values<double>().data(), values.data());
  EXPECT_EQ(values_of<double>(Array::of({2, 2}, values)), values);
  EXPECT_EQ(Array::view({4}, values.data()).values<double>().data(), values.data());
  EXPECT_THAT(Array().shape(), ElementsAre(0));

  EXPECT_THAT([&] { Array::of({3}, values); }, fails_with("4 values do not fill the shape [3]"));
  EXPECT_THAT([&] { Array::view({-1}, values.data()); }, fails_with("cannot have the shape [-1]"));
  EXPECT_THAT([&] { Array::view(DType::f32, {1}, nullptr); }, fails_with("null"));
  EXPECT_THAT([&] { x.values<int>(); }, fails_with("float32 is read as int32"));
}

TEST(Program, RoundTripsThroughTextAndFiles) {
  const Program program = scaling();
  EXPECT_EQ(Program::parse(program.text()).text(), program.text());
  const auto path = temporary("scaling.graph");
  program.save(path);
  EXPECT_EQ(Program::read(path).text(), program.text());
  std::filesystem::remove(path);

  EXPECT_THAT([&] { Program::read(path); }, fails_with("No such file"));
  EXPECT_THAT([&] { program.save(temporary("scaling.onnx")); }, fails_with("ends in .graph"));
  EXPECT_THAT([&] { Program::from_onnx("not a model"); }, fails_with("not an ONNX model"));
}

class Running : public testing::TestWithParam<std::string> {
 protected:
  const Model model = compile(scaling(), {.target = GetParam()});
};

INSTANTIATE_TEST_SUITE_P(Targets, Running, testing::Values("interpreter", "cpu"), name_of_target);

TEST_P(Running, DescribesItsPorts) {
  EXPECT_EQ(model.inputs()[1].name, "factor");
  EXPECT_EQ(type_of(model.inputs()[1]), "int32[]");
  EXPECT_EQ(type_of(model.outputs()[0]), "float32[batch, 2]");
  EXPECT_EQ(type_of(compile(scaling(), {.target = GetParam(), .dims = {{"batch", 5}}}).outputs()[0]),
            "float32[5, 2]");
}

TEST_P(Running, TakesInputsByNameOrPosition) {
  EXPECT_THAT(values_of(model(x, three)[0]), ElementsAre(3, 6));
  const NamedArrays outputs = model.run({{"x", x}, {"factor", three}});
  EXPECT_THAT(values_of(outputs.at("same")), ElementsAre(1, 2));
  EXPECT_NE(outputs.at("same").bytes().data(), x.bytes().data());
}

TEST_P(Running, ConvertsFloatsAndIntegersThatFit) {
  EXPECT_THAT(values_of(model(Array::of<double>({1, 2}, {1, 2}), Array::of<std::int64_t>({}, {-2}))[0]),
              ElementsAre(-2, -4));
  EXPECT_THAT([&] { model(x, Array::of<std::int64_t>({}, {std::int64_t{1} << 31})); },
              fails_with("input \"factor\" holds the int64 value 2147483648; the model takes int32[]"));
  EXPECT_THAT([&] { model(x, Array::of<std::uint64_t>({}, {~std::uint64_t{0}})); },
              fails_with("18446744073709551615"));
  EXPECT_THAT([&] { model(x, Array::of<float>({}, {3})); }, fails_with("input \"factor\" has dtype float32"));
  EXPECT_THAT([&] { model(x, Array::of<bool>({}, {true})); }, fails_with("has dtype bool"));
  EXPECT_THAT([&] { model(Array::of<int>({1, 2}, {1, 2}), three); },
              fails_with("input \"x\" has dtype int32"));
}

TEST_P(Running, RefusesWrongNamesCountsAndShapes) {
  EXPECT_THAT([&] { model.run({{"z", x}}); }, fails_with("no input \"z\"; it takes \"x\", \"factor\""));
  EXPECT_THAT([&] { model.run({{"x", x}}); }, fails_with("input \"factor\" is missing"));
  EXPECT_THAT([&] { model(x); }, fails_with("got 1 input; the model takes 2"));
  EXPECT_THAT([&] { model(Array::of<float>({2}, {1, 2}), three); },
              fails_with("input \"x\" has shape [2]; the model takes float32[batch, 2]"));
}

TEST_P(Running, ServesSeveralThreadsAtOnce) {
  const auto work = [&](int factor) {
    const std::vector<float> ones(2 * factor, 1);
    for (int iteration = 0; iteration < 50; ++iteration) {
      const Array y = model(Array::view({factor, 2}, ones.data()), Array::of<int>({}, {factor}))[0];
      EXPECT_EQ(values_of(y), std::vector<float>(ones.size(), factor));
    }
  };
  const auto first = std::async(std::launch::async, work, 3);
  const auto second = std::async(std::launch::async, work, 70);
  work(500);
  first.wait();
  second.wait();
}

TEST(Stateful, KeepsAnOutputAsTheNextInput) {
  Builder builder;
  const Value past = builder.input("past", DType::f32, {"length"});
  const Value present = concatenate({past, builder.input("x", DType::f32, {"added"})}, 0);
  builder.output("present", present);
  builder.output("twice", present * 2);
  Stateful decoder = compile(builder.finish()).stateful({{"present", "past"}});

  decoder.run({{"x", Array::of<float>({2}, {1, 2})}});
  EXPECT_THAT([&] { decoder.run({}); }, fails_with("is missing"));
  const NamedArrays outputs = decoder.run({{"x", Array::of<float>({1}, {3})}});
  EXPECT_EQ(outputs.size(), 1);
  EXPECT_THAT(values_of(outputs.at("twice")), ElementsAre(2, 4, 6));
  EXPECT_THAT(values_of(decoder.state().at("past")), ElementsAre(1, 2, 3));
  decoder.reset();
  EXPECT_TRUE(decoder.state().empty());
}

TEST(Model, SavesAndLoads) {
  const auto path = temporary("scaling.ingot");
  int reports = 0;
  compile(scaling(), {.progress = [&](auto...) { ++reports; }}).save(path);
  EXPECT_GT(reports, 0);
  const Model loaded = Model::load(path, 3);
  EXPECT_EQ(loaded.threads(), 3);
  EXPECT_THAT([&] { Program::read(path); }, fails_with("compiled already"));
  std::filesystem::remove(path);
  EXPECT_THAT(values_of(loaded(x, three)[0]), ElementsAre(3, 6));

  EXPECT_THAT([&] { compile(scaling(), {.target = "interpreter"}).save(path); },
              fails_with("no code to save"));
  EXPECT_THAT([&] { compile(scaling(), {.threads = 0}); }, fails_with("thread"));
}

}  // namespace
}  // namespace ingot
