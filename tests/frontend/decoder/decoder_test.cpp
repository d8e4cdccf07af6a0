// The function and the weights that importing a decoder gives. test_architectures.py has what is refused, and
// frontend/pytorch/test_language_models.py compares the logits with those of transformers.
#include "frontend/decoder/decoder.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <fstream>

#include "ir/interpreter/interpreter.hpp"
#include "ir/ops/blocks/block_format.hpp"
#include "ir/ops/paged/causal_attention.hpp"
#include "support/containers.hpp"
#include "support/text.hpp"

namespace ingot::decoder {
namespace {

using checkpoint::Checkpoint;

constexpr std::int64_t width = 64;
constexpr std::int64_t inner = 48;
constexpr std::int64_t vocabulary = 100;
constexpr std::int64_t experts = 4;

void store(Checkpoint& model, const std::string& name, const Integers& shape) {
  model.tensors[name + ".weight"] = {name + ".weight", ops::block_format_named("bf16"), shape};
}

/// Returns Qwen3's mixture of experts, whose first layer is dense. Its tensors lie in no file.
Checkpoint mixture(std::int64_t layers) {
  Checkpoint model{.architecture = "qwen3_moe",
                   .settings = {{"num_hidden_layers", layers},
                                {"hidden_size", width},
                                {"intermediate_size", inner},
                                {"moe_intermediate_size", width},
                                {"num_attention_heads", 4},
                                {"num_experts", experts},
                                {"num_experts_per_tok", 2},
                                {"mlp_only_layers", std::vector{0.0}},
                                {"tie_word_embeddings", true}}};
  store(model, "model.embed_tokens", {vocabulary, width});
  store(model, "model.norm", {width});
  const auto store_mlp = [&](const std::string& prefix, std::int64_t size) {
    store(model, prefix + "gate_proj", {size, width});
    store(model, prefix + "up_proj", {size, width});
    store(model, prefix + "down_proj", {width, size});
  };
  for (std::int64_t i = 0; i < layers; ++i) {
    const std::string layer = fmt::format("model.layers.{}.", i);
    for (const auto* name : {"input_layernorm", "post_attention_layernorm"})
      store(model, layer + name, {width});
    for (const auto* name : {"self_attn.q_norm", "self_attn.k_norm"}) store(model, layer + name, {width / 4});
    for (const auto* name : {"q", "k", "v", "o"})
      store(model, layer + "self_attn." + name + "_proj", {width, width});
    if (i == 0) {
      store_mlp(layer + "mlp.", inner);
      continue;
    }
    store(model, layer + "mlp.gate", {experts, width});
    for (std::int64_t j = 0; j < experts; ++j) store_mlp(fmt::format("{}mlp.experts.{}.", layer, j), width);
  }
  return model;
}

/// Returns the format of each weight, by the name of its first tensor.
std::map<std::string, std::string_view> formats_of(const Imported& imported) {
  std::map<std::string, std::string_view> formats;
  for (const checkpoint::Weight& weight : imported.weights)
    formats[weight.parts.front().name] = weight.format != nullptr ? weight.format->name : "plain";
  return formats;
}

TEST(Decoder, EachTensorIsInExactlyOneInputOfADeepModel) {
  const Checkpoint model = mixture(126);
  const Imported imported = import_decoder(model, {});
  EXPECT_THAT(part(imported.function.input_names, 0, 3),
              testing::ElementsAre("tokens", "positions", "wanted"));
  EXPECT_EQ(imported.vocabulary, vocabulary);
  EXPECT_EQ(imported.context, 32768);

  const std::vector<graph::Value*> inputs = imported.function.body->arguments();
  ASSERT_EQ(inputs.size(), 3 + imported.weights.size());
  std::vector<std::string> names;
  for (std::size_t i = 0; i < imported.weights.size(); ++i) {
    EXPECT_EQ(inputs[3 + i]->type(), imported.weights[i].type());
    for (const checkpoint::StoredTensor& tensor : imported.weights[i].parts) names.push_back(tensor.name);
  }
  std::ranges::sort(names);
  EXPECT_EQ(names, mapped(model.tensors, [](const auto& entry) { return entry.first; }));
  for (const graph::Node& node : imported.function.body->nodes()) ASSERT_TRUE(node.regions().empty());
}

TEST(Decoder, QuantizingSparesTheSensitiveMatrices) {
  const auto formats =
      formats_of(import_decoder(mixture(2), {.quantize_to = ops::block_format_named("q4_0")}));
  EXPECT_EQ(formats.at("model.layers.0.self_attn.q_proj.weight"), "q4_0");
  EXPECT_EQ(formats.at("model.layers.1.mlp.experts.0.up_proj.weight"), "q4_0");
  EXPECT_EQ(formats.at("model.embed_tokens.weight"), "q8_0");
  EXPECT_EQ(formats.at("model.layers.1.mlp.gate.weight"), "bf16");
  EXPECT_EQ(formats.at("model.layers.0.mlp.down_proj.weight"), "bf16");  // a row is a block and a half
  EXPECT_EQ(formats.at("model.norm.weight"), "plain");
}

TEST(Decoder, ANullWindowIsNoneAndAnAbsentOneIsTheDefault) {
  Checkpoint model = mixture(1);
  model.settings["use_sliding_window"] = true;
  const auto window = [&] {
    const Imported imported = import_decoder(model, {});
    const auto& nodes = imported.function.body->nodes();
    return std::ranges::find_if(nodes, &graph::Node::as<ops::CausalAttention>)
        ->as<ops::CausalAttention>()
        ->settings.window;
  };
  EXPECT_EQ(window(), 4096);
  model.null_settings.insert("sliding_window");
  EXPECT_EQ(window(), 0);
}

TEST(Decoder, RotationIsAccurateFarIntoASequence) {
  const std::filesystem::path file = std::filesystem::path(testing::TempDir()) / "ingot_rotation.graph";
  std::ofstream(file) << R"(ingot 1
    import "ingot/rotary.graph"
    fn main(tokens, positions: i32[n], wanted) {
      set_context(200000);
      let rotate = scaled_rotary(positions, 64, 500000.0, rope_scope, false);
      reshape(rotate(ones([n, 1, 64])), [n, 64])[wanted]
    })";
  const Imported imported = import_decoder({}, {.architecture = file});
  std::filesystem::remove(file);

  constexpr std::int64_t position = 100'001;
  const auto one = [](std::int64_t value) { return Tensor::of_integers(DType::i32, {1}, {value}); };
  const std::vector<double> rotated =
      interpreter::run(imported.function, {one(0), one(position), one(0)})[0].reals();
  for (int pair = 0; pair < 32; ++pair) {
    const double angle = position * std::pow(500'000, -pair / 32.0);
    EXPECT_NEAR(rotated[pair], std::cos(angle) - std::sin(angle), 2e-7);
    EXPECT_NEAR(rotated[32 + pair], std::cos(angle) + std::sin(angle), 2e-7);
  }
}

}  // namespace
}  // namespace ingot::decoder
