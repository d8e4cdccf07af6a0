#include <unistd.h>

#include "frontend/graph/graph_file.hpp"
#include "ir/graph/printer.hpp"
#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/generators.hpp"
#include "support/file.hpp"
#include "text.hpp"

namespace ingot::graph {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class GraphFile : public testing::Test {
 protected:
  GraphFile() { std::filesystem::create_directory(folder); }
  ~GraphFile() override { std::filesystem::remove_all(folder); }

  void write(const std::string& name, std::string_view content) const {
    write_file(folder / name, std::as_bytes(std::span(content)));
  }

  const std::filesystem::path folder = testing::TempDir() + "ingot-graph-" + std::to_string(getpid());
};

TEST_F(GraphFile, ReadsVersion1) {
  const Program program = read_graph_file("ir/graph/stored/version1.graph");
  const auto outputs = interpreter::run(
      program.main(),
      {Tensor::of_reals(DType::f32, {3, 2}, {1, 0, 0, 1, 1, 1}), Tensor::of_integers(DType::i64, {}, {2})});
  EXPECT_THAT(program.main().output_names, ElementsAre("reversed", "table"));
  EXPECT_THAT(outputs.at(0).reals(), ElementsAre(4, 6, 2, 4));
  EXPECT_THAT(outputs.at(1).integers(), ElementsAre(-1, 1, -1, 1));
}

TEST_F(GraphFile, LargeWeightsGoBesideTheText) {
  Program program;
  Builder builder(*program.functions.emplace_back().body);
  const Tensor weight = Tensor::of_integers(DType::bf16, {200}, count_from(0, 200));
  ops::constant(builder, weight);
  ops::constant(builder, weight.view({20, 2, 10}, {1, 0, 20}));
  builder.yield({});
  write_graph_file(program, folder / "net.graph");
  EXPECT_LT(std::filesystem::file_size(folder / "net.graph"), 400);
  EXPECT_EQ(to_string(read_graph_file(folder / "net.graph")), to_string(program));

  write_graph_file(parsed("ingot 1 function f() { return }"), folder / "small.graph");
  EXPECT_FALSE(std::filesystem::exists(folder / "small.graph.safetensors"));
}

TEST_F(GraphFile, BadWeightsAreRefused) {
  const auto error_with = [&](const std::string& file, const std::string& header) {
    write("w", static_cast<char>(header.size()) + std::string(7, '\0') + header + "1234");
    write("net.graph", "ingot 1 weights " + quote(file) +
                           " function f() { y = constant(value = u8[4] stored \"y\") return y }");
    return error_of([&] { read_graph_file(folder / "net.graph"); });
  };
  const auto entry = [](std::string_view dtype, int size, int end) {
    return fmt::format(R"({{"y":{{"dtype":"{}","shape":[{}],"data_offsets":[0,{}]}}}})", dtype, size, end);
  };
  EXPECT_EQ(error_with("w", entry("U8", 4, 4)), "");
  EXPECT_THAT(error_with("missing", "{}"), HasSubstr("No such file"));
  EXPECT_THAT(error_with("../w", "{}"), HasSubstr("must be a plain name"));
  EXPECT_THAT(error_with("net.graph", "{}"), HasSubstr("its header is cut short"));
  EXPECT_THAT(error_with("w", "[1"), HasSubstr("its header is malformed"));
  EXPECT_THAT(error_with("w", "{}"), HasSubstr("has no tensor \"y\""));
  EXPECT_THAT(error_with("w", entry("C64", 4, 4)), HasSubstr("which Ingot lacks"));
  EXPECT_THAT(error_with("w", entry("U8", -4, 4)), HasSubstr("an impossible shape"));
  EXPECT_THAT(error_with("w", entry("U8", 5, 5)), HasSubstr("beyond the end"));
  EXPECT_THAT(error_with("w", entry("U8", 4, 3)), HasSubstr("do not fit its shape"));
  EXPECT_THAT(error_with("w", entry("I8", 4, 4)), HasSubstr("is i8[4], not u8[4]"));
}

}  // namespace
}  // namespace ingot::graph
