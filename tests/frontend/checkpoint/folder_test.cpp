#include <cmath>

#include "files.hpp"
#include "frontend/checkpoint/loading.hpp"
#include "frontend/safetensors/safetensors.hpp"

namespace ingot::checkpoint {
namespace {

class HuggingFaceFolder : public WithFolder {
 protected:
  HuggingFaceFolder() {
    write("config.json", R"({"model_type": "llama"})");
    write_safetensors({{"w", pair_of(DType::f32)}}, folder / "model.safetensors");
  }

  static Tensor pair_of(DType dtype) { return Tensor::of_reals(dtype, {2}, {1, 0}); }

  std::string refusal_with(const std::string& name, const std::string& text) const {
    write(name, text);
    return refusal(folder);
  }

  std::vector<std::string> pieces_of(const std::string& tokenizer) const {
    write("tokenizer.json", tokenizer);
    return open(folder).vocabulary.pieces;
  }
};

TEST_F(HuggingFaceFolder, FlattensItsConfig) {
  write("config.json",
        "\xef\xbb\xbf"
        R"({"model_type": "gemma3", "window": null, "tied": true, "none": [],
      "text_config": {"heads": 4, "rope": {"factor": 8.0, "type": null}, "eos_token_id": 5},
      "note": "a \"NaN\\", "limit": [-Infinity, 1, {"__float__": "Infinity"}], "nan": NaN,
      "layers": ["full", "local"], "mixed": [{"a": 1}, "b"], "eos_token_id": [1, 106]})");
  Checkpoint model = open(folder);
  EXPECT_FALSE(model.is_gguf);
  EXPECT_EQ(model.architecture, "gemma3");
  EXPECT_THAT(model.vocabulary.end_tokens, ElementsAre(1, 106, 5));
  EXPECT_THAT(model.vocabulary.pieces, ElementsAre());
  EXPECT_THAT(model.null_settings, ElementsAre("text_config.rope.type", "window"));
  EXPECT_TRUE(std::isnan(std::get<double>(model.settings.extract("nan").mapped())));
  const std::map<std::string, Setting> expected{{"model_type", "gemma3"},
                                                {"tied", true},
                                                {"none", std::vector<double>{}},
                                                {"text_config.heads", 4},
                                                {"text_config.rope.factor", 8.0},
                                                {"text_config.eos_token_id", 5},
                                                {"note", "a \"NaN\\"},
                                                {"limit", std::vector{-HUGE_VAL, 1.0, HUGE_VAL}},
                                                {"layers", std::vector<std::string>{"full", "local"}},
                                                {"mixed.0.a", 1},
                                                {"mixed.1", "b"},
                                                {"eos_token_id", std::vector{1.0, 106.0}}};
  EXPECT_EQ(model.settings, expected);
}

TEST_F(HuggingFaceFolder, ReadsShardsThroughLinks) {
  std::filesystem::remove(folder / "model.safetensors");
  const std::string index = "model.safetensors.index.json";
  write_safetensors({{"a", pair_of(DType::bf16)}, {"mask", pair_of(DType::boolean)}}, folder / "1");
  write_safetensors({{"b.c", pair_of(DType::f16)}}, write("blobs/2", ""));
  create_symlink("blobs/2", folder / "2");
  write(index, R"({"weight_map": {"a": "1", "mask": "1", "b.c": "2"}})");
  const Checkpoint model = open(folder);
  const std::vector<Weight> weights{{{model.tensor("a"), model.tensor("b.c")}, true}};
  EXPECT_THAT(load_weights(weights, {}, [](auto, auto) {})[0].reals(), ElementsAre(1, 0, 1, 0));
  EXPECT_THAT(error_of([&] { model.tensor("mask"); }), HasSubstr("cannot be a weight"));

  EXPECT_THAT(refusal_with(index, R"({"weight_map": {"a": "2"}})"),
              HasSubstr("\"a\" in \"2\", which lacks it"));
  EXPECT_THAT(refusal_with(index, R"({"weight_map": {"a": "3"}})"), HasSubstr("3: No such file"));
  EXPECT_THAT(refusal_with(index, R"({"weight_map": {"a": "blobs/../1"}})"),
              HasSubstr("a file of its folder"));
  EXPECT_THAT(refusal_with(index, R"({"weight_map": {"a": ")" + (folder / "1").string() + R"("}})"),
              HasSubstr("a file of its folder"));
  EXPECT_THAT(refusal_with(index, R"({"weight_map": {"a": "1", "mask": "./1"}})"),
              HasSubstr("repeats the tensor"));
  EXPECT_THAT(refusal_with(index, "{}"), HasSubstr("has no weight_map"));
}

TEST_F(HuggingFaceFolder, NamesTheCauseOfARefusal) {
  const auto weights = folder / "model.safetensors";
  EXPECT_THAT(refusal(weights), HasSubstr("or a folder that holds config.json"));
  resize_file(weights, file_size(weights) - 1);
  EXPECT_THAT(refusal(folder), AllOf(HasSubstr("model.safetensors"), HasSubstr("cut short")));
  EXPECT_THAT(refusal_with("model.safetensors", "version https://git-lfs.github.com/spec/v1\n"),
              HasSubstr("Git LFS pointer"));
  std::filesystem::remove(weights);
  EXPECT_THAT(refusal(folder), HasSubstr("has no model.safetensors"));
  EXPECT_THAT(refusal_with("pytorch_model.bin", ""), HasSubstr("pickled .bin files"));

  const std::vector<std::pair<std::string, std::string>> configs{
      {"", "cut short or is not JSON"},
      {"{\n\"model_type\": ", "at line 2"},
      {"[]", "not a JSON object"},
      {"{}", "no model_type"},
      {R"({"model_type": "llama", "eos_token_id": "</s>"})", "\"eos_token_id\" must be a token's number"},
      {R"({"model_type": "llama", "eos_token_id": [2.5]})", "must be a token's number"},
      {R"({"model_type": "llama", "quantization_config": {"quant_method": "awq"}})",
       "quantization_config for \"awq\""},
      {R"({"model_type": "llama", "text_config": {"quantization_config": {"bits": 4}}})",
       "quantization_config"},
      {"{\"a\":" + std::string(20000, '[') + std::string(20000, ']') + "}", "nested too deep"},
      {std::string(2'000'000, '['), "too many for settings"},
  };
  for (const auto& [config, cause] : configs)
    EXPECT_THAT(refusal_with("config.json", config), AllOf(HasSubstr("config.json: "), HasSubstr(cause)));
  std::filesystem::remove(folder / "config.json");
  EXPECT_THAT(refusal_with("q4.gguf", ""), AllOf(HasSubstr("has no config.json"), HasSubstr("\"q4.gguf\"")));
}

TEST_F(HuggingFaceFolder, DecodesAByteLevelVocabularyInAnyOrder) {
  const std::string added = R"("added_tokens": [{"id": 0, "content": "<s>", "special": true},
                                                {"content": "café", "special": false, "id": 6}])";
  const std::string decoder = R"("decoder": {"type": "ByteLevel"})";
  const std::string vocabulary = R"("vocab": {"<s>": 0, "merges": 2, "ĠÃ©Ċ": 1, "ðĀŃ": 3, "日": 4})";
  for (const std::string& tokenizer :
       {fmt::format(R"({{{}, {}, "model": {{{}, "merges": [["a", "b"]]}}}})", added, decoder, vocabulary),
        fmt::format(R"({{"model": {{"merges": ["a b"], {}}}, {}, {}}})", vocabulary, decoder, added),
        fmt::format(R"({{{}, "model": {{{}, "merges": []}}, {}}})", decoder, vocabulary, added)}) {
    EXPECT_THAT(pieces_of(tokenizer),
                ElementsAre("", " é\n", "merges", std::string("\xf0\0\xad", 3), "日", "", "café"));
  }
}

TEST_F(HuggingFaceFolder, DecodesSentencePiece) {
  EXPECT_THAT(pieces_of(R"({"added_tokens": [{"id": 2, "content": "▁▁", "special": false}],
      "decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
                                                   {"type": "ByteFallback"}, {"type": "Fuse"}]},
      "model": {"type": "BPE", "vocab": {"<0xE6>": 0, "▁é": 1}}})"),
              ElementsAre("\xe6", " é", "  "));
  EXPECT_THAT(pieces_of(R"({"decoder": {"type": "Metaspace", "replacement": "▁"},
      "model": {"type": "Unigram", "vocab": [["<0xE6>", 0], ["▁é", -1.5]]}})"),
              ElementsAre("<0xE6>", " é"));
}

TEST_F(HuggingFaceFolder, HasNoPiecesForAnotherKindOfTokenizer) {
  for (const std::string decoder :
       {R"({"type": "WordPiece"})", R"({"type": "Metaspace", "replacement": "_"})", "null"})
    EXPECT_THAT(pieces_of(R"({"model": {"vocab": {"a": 0}}, "decoder": )" + decoder + "}"), ElementsAre());
}

TEST_F(HuggingFaceFolder, TakesAddedTokensFromTheTokenizersConfig) {
  write("tokenizer_config.json", R"({"added_tokens_decoder": {"0": {"content": "<stale>", "special": true},
      "1": {"content": "<pad>", "special": true}, "2": {"content": "<think>"},
      "3": {"content": "<|turn|>", "special": true}}})");
  EXPECT_THAT(pieces_of(R"({"decoder": {"type": "ByteLevel"}, "model": {"vocab": {"a": 0, "<pad>": 1}}})"),
              ElementsAre("a", "", "<think>", ""));
}

TEST_F(HuggingFaceFolder, EndsWhereTheGenerationConfigAndTheTokenizerSay) {
  const auto end_tokens_with = [&](const std::string& name, const std::string& text) {
    write(name, text);
    return open(folder).vocabulary.end_tokens;
  };
  write("tokenizer.json", R"({"added_tokens": [{"id": 3, "content": "<|im_end|>", "special": true}],
      "decoder": {"type": "ByteLevel"}, "model": {"vocab": {"</s>": 0, "!": 1, "#": 2}}})");
  write("config.json", R"({"model_type": "llama", "eos_token_id": 2.0})");
  EXPECT_THAT(end_tokens_with("generation_config.json", R"({"eos_token_id": null})"), ElementsAre(2));
  EXPECT_THAT(end_tokens_with("generation_config.json", R"({"eos_token_id": [0]})"), ElementsAre(0));
  for (const std::string token : {R"("<|im_end|>")", R"({"content": "<|im_end|>"})"})
    EXPECT_THAT(end_tokens_with("tokenizer_config.json", R"({"eos_token": )" + token + "}"),
                ElementsAre(0, 3));
  EXPECT_THAT(end_tokens_with("tokenizer_config.json", R"({"eos_token": "<absent>"})"), ElementsAre(0));
}

TEST_F(HuggingFaceFolder, RefusesADamagedTokenizer) {
  const std::vector<std::pair<std::string, std::string>> tokenizers{
      {R"({"model": {"vocab": {"a": 0)", "cut short"},
      {"{}", "no vocabulary"},
      {R"({"model": {"vocab": {"a": 99999999999}}})", "is not below"},
      {std::string(100, '['), "nested more than"},
  };
  for (const auto& [tokenizer, cause] : tokenizers)
    EXPECT_THAT(refusal_with("tokenizer.json", tokenizer),
                AllOf(HasSubstr("tokenizer.json: "), HasSubstr(cause)));
}

}  // namespace
}  // namespace ingot::checkpoint
