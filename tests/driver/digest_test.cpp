#include "backend/cpu/digest.hpp"

#include <gtest/gtest.h>

#include "support/error.hpp"

namespace ingot::cpu {
namespace {

std::string digest_of(std::string_view text) {
  std::string digits;
  for (const std::uint8_t byte : blake3(std::as_bytes(std::span(text))))
    digits += fmt::format("{:02x}", byte);
  return digits;
}

TEST(CacheKey, IsHashedWithBlake3) {
  EXPECT_EQ(digest_of(""), "af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262");
  EXPECT_EQ(digest_of("abc"), "6437b3ac38465133ffb63b75273a8db548c558465d79db03fd359c6cd5bd9d85");
}

}  // namespace
}  // namespace ingot::cpu
