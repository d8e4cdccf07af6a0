#include "frontend/checkpoint/loading.hpp"

#include <sys/resource.h>

#include <cmath>
#include <random>
#include <thread>

#include "files.hpp"
#include "frontend/checkpoint/available_memory.hpp"
#include "ingot/stop.hpp"
#include "ir/ops/blocks/block_packing.hpp"

namespace ingot::checkpoint {
namespace {

using Loading = WithFolder;
using AvailableMemory = WithFolder;

const ops::BlockFormat* format_named(std::string_view name) { return ops::block_format_named(name); }

std::string_view contents_of(const Tensor& tensor) {
  return {reinterpret_cast<const char*>(tensor.data()), static_cast<std::size_t>(tensor.bytes())};
}

std::string random_bytes(std::size_t count, unsigned seed) {
  std::minstd_rand random(seed);
  std::string bytes(count, 0);
  for (char& byte : bytes) byte = static_cast<char>(random() >> 8);
  return bytes;
}

/// Packs a whole matrix at once.
std::string packed(std::string_view format, std::int64_t rows, std::int64_t depth, std::string_view stored) {
  std::string panels(product(to_shape(packed_shape(*format_named(format), rows, depth))).value(), 0);
  pack_rows(*format_named(format), depth, std::as_bytes(std::span(stored)),
            std::as_writable_bytes(std::span(panels)));
  return panels;
}

Tensor loaded(const Weight& weight) {
  return load_weights({&weight, 1}, {}, [](auto, auto) {})[0];
}

TEST_F(Loading, PacksMatricesOfSeveralChunksAndPartialPanels) {
  const std::string a = random_bytes(1100 * 144, 1);
  const std::string b = random_bytes(1100 * 144, 2);
  const std::string panel = random_bytes(16 * 144, 3);
  Gguf file = llama_gguf().tensor("a", {1100, 256}, ggml_q4_k, a).tensor("b", {1100, 256}, ggml_q4_k, b);
  file.tensor("both", {2, 1100, 256}, ggml_q4_k, a + b).tensor("panel", {16, 256}, ggml_q4_k, panel);
  const Checkpoint model = opened(file);
  const auto* q4_k = format_named("q4_k");

  const Tensor stacked = loaded({{model.tensor("a"), model.tensor("b")}, true, q4_k});
  EXPECT_EQ(stacked.shape(), joined({2}, packed_shape(*q4_k, 1100, 256)));
  EXPECT_TRUE(contents_of(stacked) == packed("q4_k", 1100, 256, a) + packed("q4_k", 1100, 256, b));
  EXPECT_TRUE(loaded({{model.tensor("both")}, false, q4_k}) == stacked);

  const auto refusal_of = [](const Weight& weight) { return error_of([&] { weight.type(); }); };
  EXPECT_THAT(refusal_of({{model.tensor("a"), model.tensor("panel")}, true, q4_k}),
              HasSubstr("cannot be stacked"));
  EXPECT_THAT(refusal_of({{model.tensor("a")}, false, format_named("q8_0")}),
              HasSubstr("cannot be loaded as q8_0"));
  EXPECT_THAT(refusal_of({{model.tensor("a")}}), HasSubstr("cannot be loaded as f32"));
}

TEST_F(Loading, ConvertsEachFloatFormat) {
  constexpr std::int64_t rows = 35;
  constexpr std::int64_t depth = 4128;  // A chunk is one panel.
  // Every float format holds these values exactly.
  const std::vector values =
      mapped(random_bytes(rows * depth, 4), [](std::int8_t byte) { return byte / 64.0; });
  const std::vector floats(mapped(values, [](double value) { return static_cast<float>(value); }));
  const Tensor wide = Tensor::of_reals(DType::f32, {rows, depth}, values);
  for (const auto& [dtype, type] :
       {std::pair{DType::f32, ggml_f32}, {DType::f16, ggml_f16}, {DType::bf16, ggml_bf16}}) {
    const std::string stored(contents_of(Tensor::of_reals(dtype, {rows, depth}, values)));
    const StoredTensor tensor = opened(llama_gguf().tensor("w", {rows, depth}, type, stored)).tensor("w");
    const auto loaded_as = [&](std::string_view name) {
      return std::string(contents_of(loaded({{tensor}, false, format_named(name)})));
    };
    EXPECT_TRUE(loaded({{tensor}}) == wide) << to_string(dtype);
    EXPECT_TRUE(loaded_as(to_string(dtype)) == packed(to_string(dtype), rows, depth, stored));
    EXPECT_TRUE(loaded_as("f32") == packed("f32", rows, depth, contents_of(wide)));
    for (const std::string_view name : {"q4_0", "q8_0"}) {
      std::string blocks(rows * depth / 32 * format_named(name)->bytes, 0);
      quantize_blocks(*format_named(name), floats, std::as_writable_bytes(std::span(blocks)));
      EXPECT_TRUE(loaded_as(name) == packed(name, rows, depth, blocks)) << to_string(dtype) << " to " << name;
    }
  }
}

TEST_F(Loading, NamesATensorThatItCannotQuantize) {
  const std::string infinite = bytes_of(HUGE_VALF) + std::string(31 * 4, 0);
  const Checkpoint model = opened(llama_gguf()
                                      .tensor("infinite", {1, 32}, ggml_f32, infinite)
                                      .tensor("narrow", {2, 16}, ggml_f32, infinite)
                                      .tensor("vector", {32}, ggml_f32, infinite));
  const auto refusal_of = [&](const std::string& name) {
    return error_of([&] { loaded({{model.tensor(name)}, false, format_named("q8_0")}); });
  };
  EXPECT_THAT(refusal_of("infinite"), HasSubstr("tensor \"infinite\": "));
  EXPECT_THAT(refusal_of("narrow"), HasSubstr("\"narrow\" has rows of 16 values"));
  EXPECT_THAT(refusal_of("vector"), HasSubstr("\"vector\" has the shape [32]"));
}

TEST_F(Loading, ReportsProgressAndStopsOnTheCallingThread) {
  Gguf file = llama_gguf();
  for (int i = 0; i < 1000; ++i)
    file.tensor(std::to_string(i), {1}, ggml_f32, bytes_of(static_cast<float>(i)));
  const Checkpoint model = opened(file);
  const auto weights =
      mapped(count_from(0, 1000), [&](auto i) { return Weight{{model.tensor(std::to_string(i))}}; });
  EXPECT_EQ(loaded_bytes(weights), 64000);

  for (const std::int64_t threads : {1, 4}) {
    Integers reports;
    const auto tensors =
        load_weights(weights, threads, [&, caller = std::this_thread::get_id()](auto done, auto total) {
          EXPECT_EQ(std::this_thread::get_id(), caller);
          EXPECT_EQ(total, 4000);
          reports.push_back(done);
        });
    EXPECT_TRUE(std::ranges::is_sorted(reports));
    EXPECT_EQ(reports.front(), 0);
    EXPECT_EQ(reports.back(), 4000);
    for (int i = 0; i < 1000; ++i) {
      ASSERT_THAT(tensors[i].reals(), ElementsAre(i));
      ASSERT_EQ(reinterpret_cast<std::uintptr_t>(tensors[i].data()) % 64, 0);
    }
  }
  StopFlag flag;
  const StopScope scope(flag);
  EXPECT_THROW(load_weights(weights, 1, [&](auto, auto) { flag.raise(); }), Stopped);
}

TEST_F(Loading, NoticesAFileThatChangedAfterItWasOpened) {
  const Weight weight{{opened(llama_gguf().tensor("w", {1}, ggml_f32, bytes_of(1.0F))).tensor("w")}};
  for (const std::size_t size : {1000, 10}) {
    resize_file(folder / "model.gguf", size);
    EXPECT_THAT(error_of([&] { loaded(weight); }), HasSubstr("has changed since it was opened"));
  }
}

TEST_F(Loading, NoticesAFileThatWasReplacedAfterItWasOpened) {
  const auto file_of = [](float value) { return llama_gguf().tensor("w", {1}, ggml_f32, bytes_of(value)); };
  const auto path = write("model.gguf", file_of(1).bytes());
  last_write_time(path, last_write_time(path) - std::chrono::hours(1));
  const Weight weight{{open(path).tensor("w")}};
  rename(write("newer.gguf", file_of(2).bytes()), path);
  EXPECT_THAT(error_of([&] { loaded(weight); }), HasSubstr("has changed since it was opened"));
}

TEST_F(Loading, TakesMoreFilesThanMayBeOpenAtOnce) {
  constexpr std::uint32_t parts = 200;
  std::filesystem::path path;
  for (std::uint32_t i = 0; i < parts; ++i) {
    Gguf part = llama_gguf().integer("split.no", i).integer("split.count", parts);
    part.tensor(std::to_string(i), {1}, ggml_f32, bytes_of(static_cast<float>(i)));
    path = write(fmt::format("m-{:05}-of-{:05}.gguf", i + 1, parts), part.bytes());
  }
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit few{parts / 2, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &few), 0);
  std::vector<double> values;
  const std::string error = error_of([&] {
    const Checkpoint model = open(path);
    const auto tensor = [&](auto i) { return model.tensor(std::to_string(i)); };
    values = loaded({mapped(count_from(0, parts), tensor), true}).reals();
  });
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_EQ(error, "no error");
  EXPECT_THAT(values, testing::ElementsAreArray(count_from(0, parts)));
}

TEST_F(AvailableMemory, IsTheLeastThatTheSystemAndEachGroupLeave) {
  EXPECT_EQ(available_memory(folder), std::nullopt);
  write("proc/meminfo", "MemTotal: 9000000 kB\nMemFree: 1 kB\nMemAvailable:   4000000 kB\n");
  write("proc/self/cgroup", "0::/outer/inner\n");
  write("sys/fs/cgroup/outer/inner/memory.max", "max\n");
  EXPECT_EQ(available_memory(folder), 4'096'000'000);
  EXPECT_EQ(error_of([&] { expect_memory_for("the model", 9'300'000'000, folder); }),
            "the model needs 9.30 GB of memory, but only 4.10 GB is available");
  EXPECT_NO_THROW(expect_memory_for("the model", 4'096'000'000, folder));

  write("sys/fs/cgroup/outer/memory.max", "1000\n");
  write("sys/fs/cgroup/outer/memory.current", "900\n");
  write("sys/fs/cgroup/outer/memory.stat",
        "anon 550\ninactive_file 200\nactive_file 100\nslab_reclaimable 50\n");
  EXPECT_EQ(available_memory(folder), 450);

  write("proc/self/cgroup", "5:cpu:/\n4:memory:/docker/1\n");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "500\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "450\n");
  write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 20\n");
  EXPECT_EQ(available_memory(folder), 70);
}

}  // namespace
}  // namespace ingot::checkpoint
