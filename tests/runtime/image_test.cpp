#include "runtime/module/image.hpp"

#include <sys/stat.h>

#include <bit>
#include <cstdint>
#include <limits>
#include <vector>

#include "fixtures.hpp"
#include "runtime/errors.hpp"
#include "runtime/module/container.hpp"
#include "runtime/module/encoding.hpp"

namespace ingot::runtime {
namespace {

using testing::HasSubstr;

class ImageTest : public WithFolder {
 protected:
  static std::string refusal_at(const std::filesystem::path& path) {
    return error_of<LoadError>([&] { Image::open(path); });
  }
  static std::string refusal_of(std::string_view bytes) { return refusal_at(write("m.ingot", bytes)); }

  /// A file with little but headers, so that a test can afford to damage each byte.
  static std::string small_file() {
    Contents contents = model_contents();
    contents.code = contents.code.first(16);
    return std::string(as_text(model_image(contents).bytes()));
  }
};

TEST_F(ImageTest, ReadsWhatWasWritten) {
  Contents written = model_contents();
  written.cpu = {"riscv64", {"v", "zba"}};
  const Image image = model_image(written);
  const Image read = Image::open(write("m.ingot", as_text(image.bytes())));

  EXPECT_EQ(read.contents().signature, written.signature);
  EXPECT_EQ(read.contents().cpu, written.cpu);
  EXPECT_EQ(as_text(read.contents().code), as_text(written.code));
  EXPECT_EQ(read.contents().summary, written.summary);
  EXPECT_EQ(as_text(read.weights()), as_text(image.weights()));
  EXPECT_EQ(as_text(read.bytes()), as_text(model_image(written).bytes()));
}

TEST_F(ImageTest, AlignsWeightsAndKeepsThemInPlace) {
  for (const std::size_t size : {std::size_t{0}, std::size_t{1}, huge_page_bytes, 3 * huge_page_bytes + 1}) {
    ImageWriter writer(model_contents(), size);
    const auto weights = writer.weights();
    const Image image = std::move(writer).finish();
    const std::size_t alignment = size >= huge_page_bytes ? huge_page_bytes : page_bytes;
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(weights.data()) % alignment, 0U);
    EXPECT_EQ(image.weights().data(), weights.data());
    EXPECT_EQ(Image::open(write("m.ingot", as_text(image.bytes()))).weights().size(), size);
  }
}

TEST_F(ImageTest, RefusesWeightsBeyondMemory) {
  EXPECT_THROW(ImageWriter(model_contents(), std::size_t{1} << 60), MemoryError);
  EXPECT_THROW(ImageWriter(model_contents(), std::numeric_limits<std::size_t>::max()), MemoryError);
}

TEST_F(ImageTest, NamesWhatAFileIsInstead) {
  EXPECT_THAT(refusal_at(folder() / "absent"), HasSubstr("absent: No such file"));
  EXPECT_THAT(refusal_at(folder()), HasSubstr("is a directory"));
  ASSERT_EQ(mkfifo((folder() / "pipe").c_str(), 0600), 0);
  EXPECT_THAT(refusal_at(folder() / "pipe"), HasSubstr("is not a regular file"));
  EXPECT_THAT(refusal_of(""), HasSubstr("m.ingot is empty"));
  EXPECT_THAT(refusal_of("hi"), HasSubstr("is not a compiled Ingot model"));
  EXPECT_THAT(refusal_at(TEST_MODEL_LIBRARY), HasSubstr("is not a compiled Ingot model"));
  EXPECT_THAT(refusal_of("version https://git-lfs.github.com/spec/v1\n"), HasSubstr("run `git lfs pull`"));
}

TEST_F(ImageTest, RefusesANewerVersion) {
  std::string file = small_file();
  file[8] = 4;
  EXPECT_THAT(refusal_of(file), HasSubstr("has format version 4"));
}

TEST_F(ImageTest, NoticesTruncation) {
  const std::string file = small_file();
  for (std::size_t size = 1; size < file.size(); size += size < 256 ? 1 : 61) {
    ASSERT_THAT(refusal_of(file.substr(0, size)), HasSubstr("is truncated")) << size;
  }
  EXPECT_THAT(refusal_of(file.substr(0, file.size() - 1)), HasSubstr("it has 4099 of 4100 bytes"));
}

TEST_F(ImageTest, NoticesDamageToAnyByteBeforeTheWeights) {
  const std::string file = small_file();
  const std::string_view summary = model_contents().summary;
  for (std::size_t offset = 0; offset < file.find(summary) + summary.size(); ++offset) {
    std::string damaged = file;
    damaged[offset] ^= 1;
    ASSERT_THAT(refusal_of(damaged), HasSubstr("m.ingot ")) << offset;
  }
}

TEST_F(ImageTest, NoticesDamageToAnyChunkOfTheWeights) {
  ImageWriter writer(model_contents(), (5 * InputFile::chunk_bytes) + 3);
  for (std::size_t i = 0; i < writer.weights().size(); i += 1001)
    writer.weights()[i] = static_cast<std::byte>(i);
  const Image image = std::move(writer).finish();
  std::string file(as_text(image.bytes()));
  EXPECT_TRUE(as_text(Image::open(write("m.ingot", file)).file_bytes()) == file);

  for (std::size_t offset = file.size() - 1; offset >= image.head().size();
       offset -= std::min(offset, InputFile::chunk_bytes - 1)) {
    file[offset] ^= 1;
    ASSERT_THAT(refusal_of(file), HasSubstr("its section \"weights\" fails its checksum")) << offset;
    file[offset] ^= 1;
  }
}

TEST_F(ImageTest, NoticesAFileThatShrinksWhileItIsRead) {
  const auto path = write("m.ingot", std::string(5 * InputFile::chunk_bytes, 'x'));
  const InputFile file(path);
  std::filesystem::resize_file(path, 2 * InputFile::chunk_bytes);
  const Mapping memory = Mapping::anonymous(0, file.size());
  EXPECT_THAT(error_of<LoadError>([&] { file.read(0, memory.bytes(), 2); }), HasSubstr("it has changed"));
  EXPECT_THAT(error_of<LoadError>([&] { file.expect_unchanged(); }), HasSubstr("it has changed"));
}

TEST_F(ImageTest, SkipsUnknownSectionsAndRequiresKnownOnes) {
  const Contents contents = model_contents();
  const auto signature = encode(contents.signature);
  const auto cpu = encode(contents.cpu);
  std::vector<Section> sections{{"8letters", cpu}, {"cpu", cpu}, {"summary", {}}, {"ports", signature}};
  const Mapping incomplete = write_container(sections, 0);
  seal_container(incomplete.bytes());
  EXPECT_THAT(refusal_of(as_text(incomplete.bytes())), HasSubstr("has no section \"code\""));
  sections.push_back({"code", contents.code});
  EXPECT_EQ(Image("m", write_container(sections, 0)).contents().signature, contents.signature);
}

TEST(Encoding, RefusesAnyPartOfASignatureButThoseOfEarlierVersions) {
  const auto bytes = encode(model_contents().signature);
  int accepted = 0;
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    const auto decoded = decode_signature(std::span(bytes).first(size));
    if (!decoded) continue;
    ++accepted;
    EXPECT_EQ(*decoded, model_contents().signature) << size;
  }
  // A signature may end after its growths or its data types, as before version 3, or after its variables.
  EXPECT_EQ(accepted, 3);
}

TEST(Encoding, RefusesASignatureThatMakesNoSense) {
  const std::vector<Signature> signatures{
      {.symbols = {"unbound"}},
      {.inputs = {{"v", DType::i8, {2}}}, .variables = {{0, 0, {}, "a"}}},
      {.inputs = {{"v", DType::i8, {2}}},
       .outputs = {{"w", DType::i8, {2}}},
       .variables = {{0, 0, {2}, "a"}}},
      {.inputs = {{"x", DType::f32, {SymbolIndex{0}}}}},
      {.inputs = {{"x", DType::f32, {"2*n"}}}},
      {.inputs = {{"x", DType::f32, {-1}}}},
      {.inputs = {{"x", DType::f32, {1}}}, .growths = {{0, 0, 0, 1}}},
      {.outputs = {{"x", std::bit_cast<DType>(std::uint8_t{255}), {}}}},
  };
  for (const Signature& signature : signatures) {
    EXPECT_FALSE(decode_signature(encode(signature)));
    EXPECT_THROW(ImageWriter({.signature = signature}, 0), InternalError);
  }
}

TEST(CpuFeatures, NamesWhatIsMissing) {
  const auto refusal = [](const CpuRequirements& needed) {
    return error_of<LoadError>([&] { check_cpu("m", needed, {"x86_64", {"sse2", "avx"}}); });
  };
  EXPECT_EQ(refusal({"x86_64", {"avx"}}), "no error");
  EXPECT_THAT(refusal({"x86_64", {"avx", "avx2", "fma"}}),
              HasSubstr("m needs avx2, fma, which this CPU lacks"));
  EXPECT_THAT(refusal({"x86_64", {"warp"}}), HasSubstr("warp, which this version of Ingot does not know"));
  EXPECT_THAT(refusal({"aarch64", {}}), HasSubstr("compiled for aarch64, and this CPU is x86_64"));
}

TEST(CpuFeatures, KnowsThoseOfArm) {
  const CpuRequirements needed{"aarch64", {"neon", "dotprod", "i8mm", "bf16"}};
  EXPECT_THAT(error_of<LoadError>([&] { check_cpu("m", needed, {"aarch64", {"neon", "dotprod"}}); }),
              HasSubstr("m needs i8mm, bf16, which this CPU lacks"));
}

#ifdef __x86_64__
TEST(CpuFeatures, AgreeWithTheToolchain) {
#define FEATURE(name) {name, __builtin_cpu_supports(name) != 0}
  const std::vector<std::pair<std::string, bool>> expected{
      FEATURE("cmov"),       FEATURE("mmx"),      FEATURE("sse"),      FEATURE("sse2"),
      FEATURE("sse3"),       FEATURE("ssse3"),    FEATURE("sse4.1"),   FEATURE("sse4.2"),
      FEATURE("popcnt"),     FEATURE("avx"),      FEATURE("avx2"),     FEATURE("fma"),
      FEATURE("bmi"),        FEATURE("bmi2"),     FEATURE("avx512f"),  FEATURE("avx512bw"),
      FEATURE("avx512cd"),   FEATURE("avx512dq"), FEATURE("avx512vl"), FEATURE("f16c"),
      FEATURE("lzcnt"),      FEATURE("movbe"),    FEATURE("avxvnni"),  FEATURE("avx512vnni"),
      FEATURE("avx512bf16"),
  };
#undef FEATURE
  for (const auto& [name, supported] : expected) {
    EXPECT_EQ(std::ranges::count(known_features("x86_64"), name, &CpuFeature::name), 1) << name;
    EXPECT_EQ(std::ranges::count(host_cpu().features, name), supported ? 1 : 0) << name;
  }
}
#endif

}  // namespace
}  // namespace ingot::runtime
