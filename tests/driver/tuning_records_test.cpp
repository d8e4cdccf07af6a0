#include "driver/tuning_records.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>
#include <thread>

#include "driver/cache/cache_key.hpp"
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
  const std::string v2 = "x86-64-v2";
  const std::string v3 = "x86-64-v3";
};

loops::Choice choice_of(loops::Topic topic, const std::string& subject, const std::vector<std::string>& names,
                        const std::string& sizes = "") {
  return {
      topic, subject, subject + sizes, {.operands = DType::f32}, mapped(names, [](const std::string& name) {
        return loops::Candidate{name, 1};
      })};
}

loops::Chooser chooser_of(const Options& options) {
  return resolve_target(options)->cpu_for("the test").chooser;
}

TEST_F(Records, OfVersionOneSteerTheirOwnTargetByName) {
  using enum loops::Topic;
  const loops::Chooser choose = chooser_of({{.target = v2}, {TuningRecords::read(stored)}});
  EXPECT_EQ(choose(choice_of(algorithm, "a subject", {"first", "second"})), 1);
  EXPECT_EQ(choose(choice_of(algorithm, "a subject", {"third", "first", "second"})), 2);
  EXPECT_EQ(choose(choice_of(algorithm, "another subject", {"first", "second"})), 0);
  EXPECT_EQ(choose(choice_of(blocks, "a subject", {"first", "second"})), 0);
  EXPECT_FALSE(chooser_of({{.target = v3}, {TuningRecords::read(stored)}}));
}

TEST_F(Records, HoldOnlyAtTheirTypicalSizesUnlessTheyHaveNone) {
  Decisions decisions{{"s at n = 1", {{"blocks", "b"}}}, {"s at n = 512", {{"blocks", "a"}}}};
  const auto decided = [&](const std::string& sizes) {
    return decided_candidate(decisions, choice_of(loops::Topic::blocks, "s", {"a", "b", "c"}, sizes));
  };
  const auto all = [&] {
    return std::vector{decided(" at n = 1"), decided(" at n = 512"), decided(" at n = 8"), decided("")};
  };
  EXPECT_THAT(all(), testing::ElementsAre(1, 0, 0, 0));
  decisions["s"]["blocks"] = "c";
  EXPECT_THAT(all(), testing::ElementsAre(1, 0, 2, 2));
}

TEST_F(Records, EnterTheCacheKeyOfTheirOwnTarget) {
  graph::Program program;
  graph::Builder(*program.functions.emplace_back().body).yield({});
  const auto key_of = [&](const Options& options) {
    return cache_key(program, options, *resolve_target(options));
  };
  const TuningRecords records = TuningRecords::read(stored);
  EXPECT_NE(key_of({{.target = v2}, {records}}), key_of({{.target = v2}}));
  EXPECT_EQ(key_of({{.target = v3}, {records}}), key_of({{.target = v3}}));
}

TEST(CacheKey, HoldsTheOptionsThatOnlyTheDriverKnows) {
  graph::Program program;
  graph::Builder(*program.functions.emplace_back().body).yield({});
  const auto key_of = [&](const InternalOptions& own) {
    return cache_key(program, {{}, own}, *resolve_target({}));
  };
  const std::set keys{key_of({}), key_of({.aliasing = {.appends = false}}),
                      key_of({.aliasing = {.overwritten = 1}}), key_of({.summary_threads = 2}),
                      key_of({.summary_has_numbers = true})};
  EXPECT_EQ(keys.size(), 5);
}

TEST_F(Records, MergeWithEarlierOnes) {
  TuningRecords::store(file, v2, {{"a", {{"algorithm", "1"}, {"blocks", "2"}}}});
  TuningRecords::store(file, v3, {{"a", {{"blocks", "3"}}}});
  TuningRecords::store(file, v2, {{"a", {{"blocks", "4"}}}, {"\"b\"\n", {{"blocks", "5"}}}});
  const TuningRecords records = TuningRecords::read(file);
  EXPECT_EQ(records.decisions_for(v2),
            (Decisions{{"a", {{"algorithm", "1"}, {"blocks", "4"}}}, {"\"b\"\n", {{"blocks", "5"}}}}));
  EXPECT_EQ(records.decisions_for(v3), (Decisions{{"a", {{"blocks", "3"}}}}));
}

TEST_F(Records, OfWritersAtTheSameTimeAreAllKept) {
  const auto write = [&](char writer) {
    for (int i = 0; i < 20; ++i)
      TuningRecords::store(file, v2, {{writer + std::to_string(i), {{"blocks", "1"}}}});
  };
  std::thread other(write, 'a');
  write('b');
  other.join();
  EXPECT_EQ(TuningRecords::read(file).decisions_for(v2).size(), 40);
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
