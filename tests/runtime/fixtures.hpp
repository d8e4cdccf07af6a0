#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "ingot/error.hpp"
#include "runtime/module/container.hpp"
#include "runtime/module/image.hpp"

namespace ingot::runtime {

inline std::string read_file(const std::filesystem::path& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

/// The message of the `Kind` that `action` throws.
template <typename Kind = Error>
std::string error_of(const auto& action) {
  try {
    action();
  } catch (const Kind& error) {
    return error.what();
  }
  return "no error";
}

/// Describes model/model.cpp.
inline Contents model_contents() {
  static const std::string code = read_file(TEST_MODEL_LIBRARY);
  const SymbolIndex n{0};
  return {
      .signature = {.symbols = {"n"},
                    .inputs = {{"x", DType::f32, {n}}, {"y", DType::f32, {n}}, {"extra", DType::i64, {3}}},
                    .outputs = {{"quotients", DType::f32, {n}}, {"positives", DType::f32, {"count"}}}},
      .cpu = {.architecture = host_cpu().architecture},
      .code = std::as_bytes(std::span(code)),
      .summary = R"({"kernels": ["divide"]})",
  };
}

/// The model, with a weight of 2.
inline Image model_image(const Contents& contents = model_contents()) {
  const float weight = 2;
  ImageWriter writer(contents, sizeof weight);
  std::memcpy(writer.weights().data(), &weight, sizeof weight);
  return std::move(writer).finish();
}

/// Gives a test a folder of its own.
class WithFolder : public testing::Test {
 protected:
  void SetUp() override { std::filesystem::create_directories(folder()); }
  void TearDown() override { std::filesystem::remove_all(folder()); }

  static std::filesystem::path folder() {
    return testing::TempDir() + "ingot-runtime-" + std::to_string(getpid());
  }

  static std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) {
    auto path = folder() / name;
    std::filesystem::create_directories(path.parent_path());
    std::filesystem::remove(path);
    std::ofstream(path) << bytes;
    return path;
  }
};

}  // namespace ingot::runtime
