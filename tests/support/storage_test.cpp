#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <random>

#include "ingot/tools/output_guard.hpp"
#include "support/file.hpp"
#include "support/tensor.hpp"

namespace ingot {
namespace {

TEST(Tensor, CopiesAnyStridedView) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  constexpr std::int64_t middle = 4000;
  for (const DType dtype : {DType::u8, DType::i16, DType::i32, DType::i64}) {
    const Tensor memory = Tensor::of_integers(dtype, {2 * middle}, count_from(0, 2 * middle));
    const Integers values = memory.integers();
    for (int trial = 0; trial < 200; ++trial) {
      Integers shape;
      Integers strides;
      Integers positions{middle};
      for (int axes = between(0, 4); axes > 0; --axes) {
        shape.push_back(between(0, 5) == 0 ? 17 : between(0, 4));
        // Small strides often make neighbouring axes contiguous.
        strides.push_back(between(0, 1) == 0 ? between(0, 4) : between(-50, 50));
        Integers finer;
        for (const std::int64_t start : positions) {
          for (std::int64_t i = 0; i < shape.back(); ++i) finer.push_back(start + (i * strides.back()));
        }
        positions = finer;
      }
      ASSERT_EQ(memory.view(shape, strides, middle).integers(), permuted(values, positions))
          << to_string(shape) << " by " << to_string(strides);
    }
  }
}

TEST(NarrowFloats, HaveKnownValues) {
  EXPECT_EQ(decode_narrow(DType::f16, 0xc000), -2);
  EXPECT_EQ(decode_narrow(DType::f16, 0x7bff), 65504);
  EXPECT_EQ(decode_narrow(DType::f16, 1), 0x1p-24);
  EXPECT_EQ(decode_narrow(DType::bf16, 0x3fc0), 1.5);
  EXPECT_EQ(encode_narrow(DType::f16, 65519), 0x7bff);
  EXPECT_EQ(encode_narrow(DType::f16, 65520), 0x7c00);
  EXPECT_EQ(encode_narrow(DType::bf16, -1e300), 0xff80);
  EXPECT_TRUE(std::isnan(decode_narrow(DType::f16, encode_narrow(DType::f16, NAN))));
}

TEST(NarrowFloats, RoundToNearestAndTiesToEven) {
  for (const DType dtype : {DType::f16, DType::bf16}) {
    for (std::uint32_t bits = 0; std::isfinite(decode_narrow(dtype, bits + 1)); ++bits) {
      const double value = decode_narrow(dtype, bits);
      const double tie = (value + decode_narrow(dtype, bits + 1)) / 2;
      ASSERT_EQ(encode_narrow(dtype, -value), bits | 0x8000);
      ASSERT_EQ(encode_narrow(dtype, std::nextafter(tie, 0)), bits);
      ASSERT_EQ(encode_narrow(dtype, tie), bits + (bits % 2));
      ASSERT_EQ(encode_narrow(dtype, std::nextafter(tie, INFINITY)), bits + 1);
    }
  }
}

TEST(File, AFailedWriteKeepsTheOldFile) {
  const std::filesystem::path folder = testing::TempDir() + "ingot-file-" + std::to_string(getpid());
  std::filesystem::create_directory(folder);
  const auto write = [&](const std::string& text) {
    write_file(folder / "file", std::as_bytes(std::span(text)));
  };
  write("older");
  write("old");

  // A limit on the size of this process's files stands in for a full disk.
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{16, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  EXPECT_THROW(write(std::string(100, 'x')), Error);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  EXPECT_EQ(read_file(folder / "file").text(), "old");
  EXPECT_THROW(read_file(folder), Error);
  EXPECT_EQ(std::filesystem::remove_all(folder), 2) << "a partial file is left";
}

TEST(OutputGuard, NestedGuardsProtectEachOthersFiles) {
  const std::filesystem::path folder = testing::TempDir() + "ingot-guard-" + std::to_string(getpid());
  std::filesystem::create_directory(folder);
  for (const char* name : {"outer", "inner"}) write_file(folder / name, {});
  {
    const OutputGuard outer("", "");
    read_file(folder / "outer");
    {
      const OutputGuard inner("", "");
      read_file(folder / "inner");
      EXPECT_THROW(write_file(folder / "outer", {}), Error);
    }
    EXPECT_THROW(write_file(folder / "inner", {}), Error);
  }
  EXPECT_NO_THROW(write_file(folder / "inner", {}));
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace ingot
