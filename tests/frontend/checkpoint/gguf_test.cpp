#include <random>

#include "files.hpp"
#include "frontend/checkpoint/loading.hpp"
#include "ir/ops/blocks/block_format.hpp"

namespace ingot::checkpoint {
namespace {

class GgufFile : public WithFolder {
 protected:
  std::string refusal_of(const std::string& bytes) const { return refusal(write("model.gguf", bytes)); }
  std::string refusal_of(const Gguf& file) const { return refusal_of(file.bytes()); }

  std::filesystem::path write_part(std::uint16_t index, Gguf part) const {
    part.raw("split.no", 2, bytes_of(index)).integer("split.count", 2).integer("split.tensors.count", 2);
    return write(fmt::format("m-0000{}-of-00002.gguf", index + 1), part.bytes());
  }
};

Gguf with_tokens(const std::string& model, const std::vector<std::string>& tokens, const std::string& types) {
  return llama_gguf()
      .text("tokenizer.ggml.model", model)
      .texts("tokenizer.ggml.tokens", tokens)
      .array("tokenizer.ggml.token_type", 5, types.size() / 4, types);
}

Gguf varied_gguf() {
  return with_tokens("llama", {"<s>", "<0x0A>", "▁é"}, bytes_of(3, 6, 1))
      .integer("general.alignment", 32)
      .integer("tokenizer.ggml.eos_token_id", 0)
      .array("llama.nested", 9, 1, bytes_of(6, std::uint64_t{1}, 0.5F))
      .tensor("norm", {8}, ggml_f16, std::string(16, 1))
      .tensor("experts", {2, 3, 32}, ggml_q8_0, std::string(6 * 34, 2));
}

TEST_F(GgufFile, ReadsEveryTypeOfMetadata) {
  Gguf file = llama_gguf();
  file.raw("llama.u8", 0, "\xff").raw("llama.i8", 1, "\xff").raw("llama.u16", 2, "\xff\xff");
  file.raw("llama.i16", 3, "\xfe\xff").raw("llama.u32", 4, bytes_of(-1)).raw("llama.i32", 5, bytes_of(-3));
  file.raw("llama.f32", 6, bytes_of(0.25F)).raw("llama.bool", 7, "\x01").raw("llama.f64", 12, bytes_of(0.1));
  file.raw("llama.u64", 10, bytes_of(std::uint64_t{1} << 63))
      .raw("llama.i64", 11, bytes_of(std::int64_t{-4}));
  file.array("llama.flags", 7, 2, std::string("\1\0", 2)).texts("llamas", {"a", ""});
  file.array("llama.nested", 9, 2, bytes_of(5, std::uint64_t{1}, -7, 8, std::uint64_t{0}));
  const std::map<std::string, Setting> expected{{"general.architecture", "llama"},
                                                {"u8", 255},
                                                {"i8", -1},
                                                {"u16", 65535},
                                                {"i16", -2},
                                                {"u32", 4294967295},
                                                {"i32", -3},
                                                {"f32", 0.25},
                                                {"bool", true},
                                                {"f64", 0.1},
                                                {"u64", 0x1p63},
                                                {"i64", -4},
                                                {"flags", std::vector{1.0, 0.0}},
                                                {"llamas", std::vector<std::string>{"a", ""}},
                                                {"nested.0", std::vector{-7.0}},
                                                {"nested.1", std::vector<std::string>{}}};
  for (const std::uint32_t version : {2, 3}) {
    file.version = version;
    const Checkpoint model = opened(file);
    EXPECT_TRUE(model.is_gguf);
    EXPECT_EQ(model.architecture, "llama");
    EXPECT_EQ(model.settings, expected);
    EXPECT_THAT(model.descriptive_settings, ElementsAre("general.architecture", "llamas"));
  }
}

TEST_F(GgufFile, ReadsAHeaderLargerThanItsBuffer) {
  std::vector<std::string> texts = mapped(count_from(0, 30000), [](auto i) { return std::to_string(i); });
  texts[20000].resize(300000, 'x');
  EXPECT_TRUE(opened(llama_gguf().texts("texts", texts)).settings.at("texts") == Setting(texts));
}

TEST_F(GgufFile, PlacesTensorsByTheAlignment) {
  Gguf file = llama_gguf().integer("general.alignment", 512);
  file.alignment = 512;
  file.tensor("ids", {1}, ggml_i32, "1234").tensor("none", {0, 4}, ggml_f32, "");
  const Checkpoint model = opened(file.tensor("w", {3, 256}, ggml_q4_k, std::string(3 * 144, 0)));
  EXPECT_EQ(model.tensor("w").offset, 1024);
  EXPECT_EQ(model.tensor("w").bytes(), 3 * 144);
  EXPECT_EQ(model.tensor("w").format->name, "q4_k");
  EXPECT_THAT(model.tensor("w").shape, ElementsAre(3, 256));
  EXPECT_THAT(error_of([&] { model.tensor("ids"); }), HasSubstr("\"ids\" is i32"));
  EXPECT_THAT(error_of([&] { model.tensor("none"); }), HasSubstr("\"none\" is empty"));
  EXPECT_THAT(error_of([&] { model.tensor("v"); }), HasSubstr("has no tensor \"v\""));
}

TEST_F(GgufFile, KnowsEachGgmlTypeByItsNumber) {
  const std::map<std::uint32_t, std::string> supported{
      {0, "f32"},     {1, "f16"},     {2, "q4_0"},  {3, "q4_1"},  {6, "q5_0"},  {7, "q5_1"},
      {8, "q8_0"},    {10, "q2_k"},   {11, "q3_k"}, {12, "q4_k"}, {13, "q5_k"}, {14, "q6_k"},
      {20, "iq4_nl"}, {23, "iq4_xs"}, {30, "bf16"}, {39, "mxfp4"}};
  const auto file_of = [](std::uint32_t type) {
    return llama_gguf().tensor("w", {256}, type, std::string(1024, 0));
  };
  for (const auto& [type, name] : supported) EXPECT_EQ(opened(file_of(type)).tensor("w").format->name, name);
  EXPECT_THAT(refusal_of(file_of(16)), HasSubstr("model.gguf: tensor \"w\": it has the type IQ2_XXS"));
  EXPECT_THAT(refusal_of(file_of(99)), HasSubstr("the type number 99"));
}

TEST_F(GgufFile, JoinsItsPartsFromAnyOfThem) {
  const auto first = write_part(0, llama_gguf().tensor("a", {1}, ggml_f32, bytes_of(1.0F)));
  EXPECT_THAT(refusal(first), HasSubstr("m-00002-of-00002.gguf: No such file"));
  write_part(1, Gguf().tensor("a", {1}, ggml_f32, bytes_of(2.0F)));
  EXPECT_THAT(refusal(first), HasSubstr("repeats the tensor \"a\""));
  write_part(1, Gguf());
  EXPECT_THAT(refusal(first), HasSubstr("hold 1 tensors, but should hold 2"));

  const auto second = write_part(1, Gguf().tensor("b", {1}, ggml_f32, bytes_of(2.0F)));
  for (const auto& path : {first, second}) {
    const Checkpoint model = open(path);
    const std::vector<Weight> weights{{{model.tensor("a"), model.tensor("b")}, true}};
    EXPECT_THAT(load_weights(weights, {}, [](auto, auto) {})[0].reals(), ElementsAre(1, 2));
  }
  copy_file(first, second, std::filesystem::copy_options::overwrite_existing);
  EXPECT_THAT(refusal(first), HasSubstr("does not hold part 2 of 2"));
  rename(first, folder / "renamed.gguf");
  EXPECT_THAT(refusal(folder / "renamed.gguf"), HasSubstr("its name must end in -00001-of-00002.gguf"));
}

TEST_F(GgufFile, GivesEachTokenItsBytes) {
  Gguf bpe =
      with_tokens("gpt2", {"<|a|>", "ĠÃ©Ċ", "ð", "café", "[PAD4]", "<|im_end|>"}, bytes_of(3, 1, 1, 4, 5, 4));
  bpe.integer("tokenizer.ggml.eos_token_id", 0).integer("tokenizer.ggml.eot_token_id", -1);
  const Vocabulary vocabulary = opened(bpe.integer("tokenizer.ggml.eom_token_id", 4)).vocabulary;
  EXPECT_THAT(vocabulary.pieces, ElementsAre("", " é\n", "\xf0", "café", "", ""));
  EXPECT_THAT(vocabulary.end_tokens, ElementsAre(0, 4, 5));

  const Gguf sentencepiece =
      with_tokens("llama", {"<unk>", "<0xF0>", "▁a▁b", "<0xZZ>"}, bytes_of(2, 6, 1, 1));
  EXPECT_THAT(opened(sentencepiece).vocabulary.pieces, ElementsAre("", "\xf0", " a b", "<0xZZ>"));
  EXPECT_THAT(opened(llama_gguf().text("tokenizer.ggml.model", "none")).vocabulary.pieces, ElementsAre());
  EXPECT_THAT(opened(with_tokens("rwkv", {"a"}, bytes_of(1))).vocabulary.pieces, ElementsAre());
  EXPECT_THAT(refusal_of(with_tokens("gpt2", {"a", "b"}, bytes_of(1))),
              HasSubstr("2 tokens, but types for 1"));
}

TEST_F(GgufFile, TellsTheEndOfASentenceFromAnHtmlTag) {
  const auto vocabulary_with = [&](int type) {
    return opened(with_tokens("llama", {"<turn|>", "</s>"}, bytes_of(3, type))).vocabulary;
  };
  EXPECT_THAT(vocabulary_with(3).end_tokens, ElementsAre(0, 1));
  EXPECT_THAT(vocabulary_with(4).end_tokens, ElementsAre(0));
  EXPECT_THAT(vocabulary_with(4).pieces, ElementsAre("", "</s>"));
}

TEST_F(GgufFile, NamesTheCauseOfARefusal) {
  const std::string floats(64, 0);
  const auto with_shape = [&](const Integers& shape) {
    return llama_gguf().tensor("w", shape, ggml_f32, floats).bytes();
  };
  const auto with_second = [&](const std::string& name, std::uint64_t offset) {
    return llama_gguf()
        .tensor("w", {16}, ggml_f32, floats)
        .tensor(name, {1}, ggml_f32, floats, offset)
        .bytes();
  };
  const std::string nested = join(std::vector(1000, bytes_of(9, std::uint64_t{1})), "");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "is empty"},
      {"<html></html>", "not a GGUF file"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"GGUF" + bytes_of(1), "GGUF version 1"},
      {"GGUF" + bytes_of(4), "GGUF version 4"},
      {"GGUF" + bytes_of(3 << 24), "big-endian"},
      {Gguf().bytes(), "no general.architecture"},
      {Gguf().integer("general.architecture", 1).bytes(), "\"general.architecture\" has the wrong type"},
      {llama_gguf().integer("a", 1).integer("a", 1).bytes(), "metadata \"a\": it appears twice"},
      {llama_gguf().raw("a", 13, "1").bytes(), "13 is not a type of metadata"},
      {llama_gguf().array("a", 10, std::uint64_t{1} << 61, "").bytes(), "reaches past its end"},
      {llama_gguf().raw("a", 9, nested).bytes(), "a name has 1025 bytes"},
      {llama_gguf().integer("general.alignment", 0).bytes(), "must be a power of two"},
      {llama_gguf().tensor("w", {2, 48}, ggml_q8_0, floats).bytes(), "not whole Q8_0 blocks"},
      {with_shape({1, 1, 1, 1, 1}), "has 5 dims"},
      {with_shape({-1}), "impossible shape"},
      {with_shape({1LL << 32, 1LL << 32}), "impossible shape"},
      {with_shape({17}), "the tensor \"w\" lies beyond"},
      {with_second("w", 64), "appears twice"},
      {with_second("v", 32), "overlaps"},
      {with_second("v", 68), "misaligned"},
      {with_second("v", -32), "is damaged"},
      {with_second("v", (1ULL << 63) - 32), "lies beyond"},
  };
  for (const auto& [bytes, cause] : cases)
    EXPECT_THAT(refusal_of(bytes), AllOf(HasSubstr("model.gguf"), HasSubstr(cause)));
  EXPECT_THAT(refusal(folder / "absent.gguf"), HasSubstr("No such file"));
}

TEST_F(GgufFile, RefusesADamagedCountThatALargeFileCouldHold) {
  const auto path = write("model.gguf", llama_gguf().array("a", 0, 1'000'000'000, "").bytes());
  resize_file(path, 2'000'000'000);  // The file is sparse.
  EXPECT_THAT(refusal(path), HasSubstr("its header would take more than"));
}

TEST_F(GgufFile, SaysThatItIsCutShortWhereverItEnds) {
  const std::string whole = varied_gguf().bytes();
  ASSERT_EQ(refusal_of(whole), "no error");
  for (std::size_t size = 1; size < whole.size(); ++size)
    ASSERT_THAT(refusal_of(whole.substr(0, size)), HasSubstr("cut short")) << size;
}

TEST_F(GgufFile, LoadsOrIsRefusedAfterRandomDamage) {
  const std::string whole = varied_gguf().bytes();
  std::mt19937 random(1);
  std::map<bool, int> outcomes;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = whole;
    for (int i = 0; i <= trial % 3; ++i)
      bytes[random() % bytes.size()] = static_cast<char>(random() >> random() % 32);
    const std::string error = error_of([&] {
      std::vector<Weight> weights;
      for (const auto& [name, tensor] : open(write("model.gguf", bytes)).tensors)
        weights.push_back({{tensor}, false, tensor.shape.size() > 1 ? tensor.format : nullptr});
      load_weights(weights, 1, [](auto, auto) {});
    });
    ASSERT_THAT(error, testing::Not(HasSubstr("changed"))) << "a tensor reaches past the end of its file";
    ++outcomes[error == "no error"];
  }
  EXPECT_GT(outcomes[true], 200);
  EXPECT_GT(outcomes[false], 200);
}

}  // namespace
}  // namespace ingot::checkpoint
