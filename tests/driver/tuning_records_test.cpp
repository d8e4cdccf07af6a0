#include "driver/tuning_records.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "driver/cache_key.hpp"
#include "driver/pipeline.hpp"
#include "ir/graph/builder.hpp"
#include "support/file.hpp"

namespace ingot::driver {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* stored = "driver/stored/version1.tuning.json";

class Records : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(folder); }

  const std::filesystem::path folder = testing::TempDir() + fmt::format("ingot-records-{}", ::getpid());
  const std::filesystem::path file = folder / "new/tuning.json";
  const cpu::Target v2 = cpu::target_named("x86-64-v2");
  const cpu::Target v3 = cpu::target_named("x86-64-v3");
};

TEST_F(Records, OfVersionOneAdviseTheirOwnTargetByName) {
  Options options{.records = TuningRecords::read(stored)};
  options.target = "x86-64-v2";
  const cpu::Advisor advise = resolve_target(options)->cpu_for("the test").advisor;
  EXPECT_EQ(advise({"algorithm", "a subject", {"first", "second"}}), 1);
  EXPECT_EQ(advise({"algorithm", "a subject", {"third", "first", "second"}}), 2);
  EXPECT_EQ(advise({"algorithm", "another subject", {"first", "second"}}), 0);
  EXPECT_EQ(advise({"blocks", "a subject", {"first", "second"}}), 0);
  options.target = "x86-64-v3";
  EXPECT_FALSE(resolve_target(options)->cpu_for("the test").advisor);
}

TEST_F(Records, EnterTheCacheKeyOfTheirOwnTarget) {
  const graph::Program program = [] {
    graph::Program empty;
    graph::Builder(*empty.functions.emplace_back().body).yield({});
    return empty;
  }();
  const Options tuned{.records = TuningRecords::read(stored)};
  const auto key_for = [&](const std::string& target, Options options) {
    options.target = target;
    return cache_key(program, options, *resolve_target(options));
  };
  EXPECT_NE(key_for("x86-64-v2", tuned), key_for("x86-64-v2", {}));
  EXPECT_EQ(key_for("x86-64-v3", tuned), key_for("x86-64-v3", {}));
}

TEST_F(Records, MergeWithEarlierOnes) {
  TuningRecords::store(file, v2, {{"a", {{"algorithm", "1"}, {"blocks", "2"}}}});
  TuningRecords::store(file, v3, {{"a", {{"blocks", "3"}}}});
  TuningRecords::store(file, v2, {{"a", {{"blocks", "4"}}}, {"\"b\"\n", {{"blocks", "5"}}}});
  const TuningRecords records = TuningRecords::read(file);
  EXPECT_EQ(records.answers_for(v2),
            (Answers{{"a", {{"algorithm", "1"}, {"blocks", "4"}}}, {"\"b\"\n", {{"blocks", "5"}}}}));
  EXPECT_EQ(records.answers_for(v3), (Answers{{"a", {{"blocks", "3"}}}}));
}

TEST_F(Records, OfWritersAtTheSameTimeAreAllKept) {
  const auto write = [&](char writer) {
    for (int i = 0; i < 20; ++i)
      TuningRecords::store(file, v2, {{writer + std::to_string(i), {{"blocks", "1"}}}});
  };
  std::thread other(write, 'a');
  write('b');
  other.join();
  EXPECT_EQ(TuningRecords::read(file).answers_for(v2).size(), 40);
}

TEST_F(Records, ThatCannotBeReadAreLeftAlone) {
  TuningRecords::check_writable(file);
  for (const auto& [text, message] :
       {std::pair{R"({"ingot_tuning_version": 2})", "of version 2"},
        {R"({"ingot_tuning_version": 1, "processors": {"cpu)", "not a file of tuning records"},
        {R"({"ingot_tuning_version": 1, "processors": {"cpu": {"a": 1}}})", "not a file of tuning records"},
        {"[]", "not a file of tuning records"}}) {
    std::ofstream(file) << text;
    EXPECT_THAT([&] { TuningRecords::store(file, v2, {}); }, ThrowsMessage<Error>(HasSubstr(message)));
    EXPECT_EQ(read_file(file).text(), text);
  }
}

}  // namespace
}  // namespace ingot::driver
