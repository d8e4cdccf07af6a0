#include <sys/wait.h>
#include <unistd.h>

#include <future>
#include <numeric>
#include <random>

#include "fake_decoder.hpp"
#include "generation/row_cost.hpp"

namespace ingot::generation {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const TokenTexts letters{{"a", "b", "cd", "\xC3", "\xA9", "f", "g", "h", "i", "j", ""}, {}};
constexpr Limits roomy{.vocabulary = fake_vocabulary,
                       .context = 200,
                       .page_tokens = 4,
                       .pages = 500,
                       .retained_pages = 100,
                       .step_tokens = 16,
                       .step_logits = 16};

struct Result {
  Tokens tokens;
  std::string text;
  Finish finish = Finish::running;

  bool operator==(const Result&) const = default;
  void add(const Piece& piece) {
    tokens.insert(tokens.end(), piece.tokens.begin(), piece.tokens.end());
    text += piece.text;
  }
};

/// Generates without an engine.
Result alone(Tokens sequence, const GenerationOptions& options, std::int64_t context = roomy.context) {
  Sampler sampler(options, sequence);
  TextStream text(options.stop);
  Result result;
  while (result.finish == Finish::running) {
    std::vector<float> logits = logits_after(sequence);
    const Token token = sequence.emplace_back(sampler.sample(logits));
    const bool is_end = options.end_tokens && std::ranges::count(*options.end_tokens, token) > 0;
    const bool has_text = !is_end && token < std::ssize(letters.pieces);
    result.add({text.append(has_text ? letters.pieces[token] : ""), {token}});
    if (std::ssize(sequence) == context) result.finish = Finish::context;
    if (std::ssize(result.tokens) == options.max_tokens) result.finish = Finish::max_tokens;
    if (is_end) result.finish = Finish::end_token;
    if (text.has_stopped()) result.finish = Finish::stop_string;
  }
  result.text += text.flush();
  return result;
}

/// An engine over a fake decoder. A test that would run forever is stopped instead.
struct Rig {
  explicit Rig(const Limits& limits = roomy)
      : decoder(*new FakeDecoder(limits)), engine(std::unique_ptr<Decoder>(&decoder), limits, letters) {}

  Result drain(Completion& request, Result result = {}) {
    while (const auto piece = engine.next(request)) result.add(*piece);
    result.finish = engine.finish(request);
    return result;
  }

  GenerationStatistics expect_as_alone(const Tokens& prompt, const GenerationOptions& options) {
    const auto request = engine.generate(prompt, options);
    EXPECT_EQ(drain(*request), alone(prompt, options, engine.limits().context));
    return request->statistics();
  }

  std::int64_t computed() const { return std::reduce(decoder.step_sizes.begin(), decoder.step_sizes.end()); }

  FakeDecoder& decoder;
  Engine engine;
  int checks = 0;
  StopFlag watchdog{[this] { return ++checks > 100'000; }};
  StopScope scope{watchdog};
};

Tokens random_tokens(std::int64_t count, std::uint64_t seed) {
  Tokens tokens(count);
  for (Token& token : tokens) token = static_cast<Token>((seed = mix(seed, 1)) % fake_vocabulary);
  return tokens;
}

Tokens operator+(Tokens left, const Tokens& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

void expect_feed(Engine& engine, std::shared_ptr<Scoring>& sequence, const Tokens& tokens,
                 std::int64_t rows) {
  const Tokens all = (sequence ? sequence->tokens : Tokens()) + tokens;
  const auto logits = engine.feed(sequence, tokens, rows);
  for (std::int64_t row = 0; row < rows; ++row) {
    const std::vector<float> expected = logits_after(std::span(all).first(all.size() - rows + row + 1));
    EXPECT_TRUE(std::ranges::equal(expected, std::span(&logits[row * fake_vocabulary], fake_vocabulary)));
  }
}

/// Starts, reads, feeds, interrupts and cancels requests at random, many of which share prefixes.
class RandomClient {
 public:
  RandomClient(Engine& engine, std::uint64_t seed) : engine_(engine), random_(seed) {}

  void run(int actions) {
    for (int i = 0; i < actions; ++i) {
      StopFlag interruption([this] { return below(3) == 0; });
      std::optional<StopScope> scope;
      if (below(10) == 0) scope.emplace(interruption);
      try {
        act();
      } catch (const Stopped&) {
        ASSERT_TRUE(scope.has_value());
      }
    }
    while (!streams_.empty()) read(0);
    for (const auto& sequence : sequences_) {
      if (sequence) engine_.cancel(*sequence);
    }
  }

 private:
  struct Stream {
    std::shared_ptr<Completion> request;
    Result expected;
    Result received{};
  };

  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random_() % bound); }

  void act() {
    const std::int64_t action = below(20);
    if (action < 3 || streams_.empty()) return start();
    if (action < 7) return feed(sequences_[below(std::ssize(sequences_))]);
    const std::int64_t index = below(std::ssize(streams_));
    if (action > 7) return read(index);
    engine_.cancel(*streams_[index].request);
    EXPECT_FALSE(engine_.next(*streams_[index].request));
    streams_.erase(streams_.begin() + index);
  }

  Tokens related_tokens(std::int64_t count) {
    Tokens tokens = texts_[below(std::ssize(texts_))];
    if (below(2) == 0) tokens.resize(below(std::ssize(tokens) + 1));
    tokens = tokens + random_tokens(count, below(3));
    tokens.resize(count);
    return tokens;
  }

  void start() {
    const Tokens prompt = related_tokens(1 + below(engine_.limits().context - 1));
    GenerationOptions options{.seed = random_(), .speculate = below(4) > 0};
    if (below(3) > 0) options.max_tokens = 1 + below(20);
    if (below(3) == 0) options.temperature = 0.8;
    if (below(4) == 0) options.frequency_penalty = 0.5;
    if (below(4) == 0) options.stop = {"ab", "db"};
    if (below(4) == 0) options.end_tokens = Tokens{static_cast<Token>(below(fake_vocabulary))};
    streams_.push_back({engine_.generate(prompt, options), alone(prompt, options, engine_.limits().context)});
    texts_.push_back(prompt + streams_.back().expected.tokens);
  }

  void read(std::int64_t index) {
    auto& [request, expected, received] = streams_[index];
    if (const auto piece = engine_.next(*request)) {
      received.add(*piece);
      ASSERT_TRUE(expected.text.starts_with(received.text));
      return;
    }
    received.finish = engine_.finish(*request);
    EXPECT_EQ(received, expected);
    streams_.erase(streams_.begin() + index);
  }

  void feed(std::shared_ptr<Scoring>& sequence) {
    const std::int64_t room = engine_.limits().context - (sequence ? std::ssize(sequence->tokens) : 0);
    if (room == 0) return engine_.cancel(*std::exchange(sequence, nullptr));
    const std::int64_t count = below(2) == 0 ? 1 : 1 + below(room);
    expect_feed(engine_, sequence, related_tokens(count), below(2) == 0 ? 1 : count);
  }

  Engine& engine_;
  std::mt19937_64 random_;
  std::vector<Tokens> texts_{{}};
  std::vector<Stream> streams_;
  std::array<std::shared_ptr<Scoring>, 3> sequences_;
};

Limits random_limits(std::uint64_t seed) {
  const auto pick = [&](std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>((seed = mix(seed, 7)) % (most - least + 1));
  };
  const std::int64_t page_tokens = pick(1, 6);
  const std::int64_t pages = pick(2, 10);
  return {.vocabulary = fake_vocabulary,
          .context = pages * page_tokens,
          .page_tokens = page_tokens,
          .pages = pages * pick(1, 3),
          .retained_pages = pick(0, 20),
          .step_tokens = pick(2, 24),
          .step_logits = pick(2, 12)};
}

/// Checks that requests which need every page of the cache run at the same time.
void expect_no_leak(Rig& rig) {
  const Limits& limits = rig.engine.limits();
  std::vector<std::shared_ptr<Scoring>> sequences(limits.pages * limits.page_tokens / limits.context);
  for (Token first = 0; auto& sequence : sequences)
    expect_feed(rig.engine, sequence, Tokens{first++} + random_tokens(limits.context - 1, 99), 1);
  for (const auto& sequence : sequences) EXPECT_EQ(sequence->table.length, limits.context);
}

TEST(Engine, GivesAnyMixOfRequestsWhatEachGetsAlone) {
  for (std::uint64_t seed = 0; seed < 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Rig rig(random_limits(seed));
    RandomClient(rig.engine, seed).run(150);
    expect_no_leak(rig);
  }
}

TEST(Engine, ServesSeveralThreads) {
  for (std::uint64_t seed = 0; seed < 15 && !HasFailure(); ++seed) {
    Rig rig(random_limits(seed));
    std::vector<std::future<void>> clients;
    clients.reserve(4);
    for (std::uint64_t i = 0; i < 4; ++i)
      clients.push_back(
          std::async(std::launch::async, [&, i] { RandomClient(rig.engine, 4 * seed + i).run(150); }));
    for (auto& client : clients) client.get();
    expect_no_leak(rig);
  }
}

TEST(Engine, BatchesDecodingWithChunksOfPrompts) {
  Rig rig;
  const auto first = rig.engine.generate(Tokens{1}, {.max_tokens = 5, .speculate = false});
  rig.engine.next(*first);
  const auto second = rig.engine.generate(random_tokens(40, 1), {.max_tokens = 2, .speculate = false});
  rig.drain(*second);
  EXPECT_THAT(rig.decoder.step_sizes, ElementsAre(1, 16, 16, 11, 2));
  EXPECT_EQ(rig.decoder.wanted_rows, 5 + 2);
}

TEST(Engine, ReusesTheEarlierTurnsOfAChat) {
  Limits limits = roomy;
  limits.retained_pages = 0;
  Rig rig(limits);
  Tokens chat;
  for (std::uint64_t turn = 0; turn < 5; ++turn) {
    // The last token of an answer is never fed.
    const std::int64_t known = std::max<std::int64_t>(std::ssize(chat) - 1, 0);
    chat = chat + random_tokens(13, turn);
    EXPECT_EQ(rig.expect_as_alone(chat, {.max_tokens = 10}).reused_tokens, known);
    chat = chat + alone(chat, {.max_tokens = 10}).tokens;
  }
}

TEST(Engine, ComputesAPrefixOnceForRequestsThatArriveTogether) {
  Rig rig;
  std::vector<std::shared_ptr<Completion>> requests;
  requests.reserve(8);
  for (Token i = 0; i < 8; ++i)
    requests.push_back(rig.engine.generate(random_tokens(50, 1) + Tokens{i}, {.max_tokens = 1}));
  for (const auto& request : requests) rig.drain(*request);
  EXPECT_LE(rig.computed(), 51 + 7 * roomy.page_tokens);
}

TEST(Engine, KeepsTheRecentlyUsedPrefixesWithinABound) {
  Limits limits = roomy;
  limits.retained_pages = 30;
  Rig rig(limits);
  const Tokens popular = random_tokens(40, 1000);
  rig.expect_as_alone(popular, {.max_tokens = 1});
  for (std::uint64_t i = 0; i < 40; ++i) {
    rig.expect_as_alone(random_tokens(40, i), {.max_tokens = 1});
    EXPECT_EQ(rig.expect_as_alone(popular, {.max_tokens = 1}).reused_tokens, 39);
  }
  EXPECT_LE(rig.decoder.highest_page, 30 + 10);
}

TEST(Engine, FeedsASequenceWithoutRecomputingIt) {
  Limits limits = roomy;
  limits.retained_pages = 0;
  Rig rig(limits);
  std::shared_ptr<Scoring> sequence;
  for (const Token token : random_tokens(30, 1)) expect_feed(rig.engine, sequence, {token}, 1);
  EXPECT_EQ(rig.computed(), 30);
}

TEST(Engine, SpeculatesWhereTextRepeatsAndHardlyElsewhere) {
  Rig rig;
  const GenerationStatistics repeating = rig.expect_as_alone({1, 2}, {.max_tokens = 190});
  EXPECT_GT(repeating.accepted_tokens, 95);
  EXPECT_EQ(std::ssize(rig.decoder.step_sizes), 190 - repeating.accepted_tokens);
  const GenerationStatistics random =
      rig.expect_as_alone({1, 2}, {.max_tokens = 190, .temperature = 100, .seed = 1});
  EXPECT_LT(random.drafted_tokens, 10);
}

TEST(RowCost, FollowsTheTimesOfShortSteps) {
  const auto step_of = [](std::size_t rows, std::size_t wanted) {
    return Step{.tokens = Tokens(rows), .wanted = std::vector<std::int32_t>(wanted)};
  };
  RowCost cost;
  for (const double share : {0.7, 0.2}) {
    for (int i = 0; i < 50; ++i) {
      cost.record(step_of(1, 1), i % 10 == 0 ? 30 : 2);
      cost.record(step_of(100, 1), 1000);
      cost.record(step_of(4, 4), 2 * (1 + 3 * share));
    }
    EXPECT_NEAR(cost.estimate(), share, 0.02);
  }
}

TEST(Engine, FailsOnlyTheRequestsOfAFailedStep) {
  Rig rig;
  const auto failing = rig.engine.generate(Tokens{1}, {.speculate = false});
  const auto other = rig.engine.generate(Tokens{2}, {.max_tokens = 1});
  rig.drain(*other);
  rig.decoder.on_step = [](const Step&) { throw Error("the step failed"); };
  std::shared_ptr<Scoring> sequence;
  EXPECT_THAT([&] { rig.engine.feed(sequence, Tokens{3}, 1); }, ThrowsMessage<Error>("the step failed"));
  EXPECT_EQ(sequence, nullptr);
  EXPECT_TRUE(rig.engine.next(*failing));
  EXPECT_THAT([&] { rig.engine.next(*failing); }, ThrowsMessage<Error>("the step failed"));
  EXPECT_EQ(failing->finish(), Finish::failed);
  rig.decoder.on_step = nullptr;
  rig.expect_as_alone({1}, {.max_tokens = 20});
}

TEST(Engine, FailsOnlyTheRequestWhoseLogitsAreNaN) {
  Rig rig;
  rig.decoder.poison = 7;
  const auto poisoned = rig.engine.generate(Tokens{7, 1}, {});
  rig.expect_as_alone({1, 7}, {.max_tokens = 5});
  EXPECT_THAT([&] { rig.engine.next(*poisoned); }, ThrowsMessage<Error>(HasSubstr("not finite")));
}

TEST(Engine, NeitherBufferedOutputNorCancellingWaitsForAStep) {
  Rig rig;
  const auto buffered = rig.engine.generate(Tokens{1}, {});
  const auto waiting = rig.engine.generate(Tokens{2}, {});
  rig.engine.next(*waiting);
  rig.decoder.on_step = [&](const Step&) {
    // The step goes on only once these threads have returned.
    std::async(std::launch::async, [&] {
      EXPECT_TRUE(rig.engine.next(*buffered));
      auto reader = std::async(std::launch::async, [&] { return rig.engine.next(*buffered); });
      rig.engine.cancel(*buffered);
      EXPECT_FALSE(reader.get());
    }).get();
  };
  EXPECT_TRUE(rig.engine.next(*waiting));
  EXPECT_EQ(buffered->finish(), Finish::cancelled);

  rig.decoder.on_step = nullptr;
  rig.engine.next(*waiting);
  EXPECT_THAT(rig.decoder.step_sizes, ElementsAre(2, 2, 1));
}

TEST(Engine, ForgetsACancelledRequestAtOnce) {
  Rig rig;
  for (const bool has_started : {false, true}) {
    const auto request = rig.engine.generate(Tokens{1}, {});
    if (has_started) rig.engine.next(*request);
    rig.engine.cancel(*request);
    EXPECT_EQ(request.use_count(), 1);
  }
}

TEST(Engine, AppendsTheFeedsOfSeveralThreadsToOneSequence) {
  Rig rig;
  rig.decoder.on_step = [](const Step&) { std::this_thread::yield(); };
  std::shared_ptr<Scoring> sequence;
  const auto feed = [&](Token token) {
    std::vector<std::unique_ptr<float[]>> rows(20);
    for (auto& row : rows) row = rig.engine.feed(sequence, Tokens{token}, 1);
    return rows;
  };
  auto other = std::async(std::launch::async, feed, 1);
  const std::array rows{feed(0), other.get()};
  ASSERT_EQ(rig.engine.length(sequence), 40);
  std::array<std::size_t, 2> fed{};
  for (Tokens prefix; const Token token : sequence->tokens) {
    prefix.push_back(token);
    const std::span logits(rows[token].at(fed[token]++).get(), fake_vocabulary);
    EXPECT_TRUE(std::ranges::equal(logits, logits_after(prefix)));
  }
}

TEST(Engine, ContinuesInTheChildOfAForkDuringAStep) {
  Rig rig;
  const GenerationOptions options{.max_tokens = 20};
  const auto request = rig.engine.generate(Tokens{1}, options);
  std::shared_ptr<Scoring> sequence;
  std::promise<void> is_in_step;
  std::promise<void> has_forked;
  rig.decoder.on_step = [&, is_first = true](const Step&) mutable {
    if (!std::exchange(is_first, false)) return;
    is_in_step.set_value();
    has_forked.get_future().wait();
  };
  auto feeder = std::async(std::launch::async, [&] { expect_feed(rig.engine, sequence, {2, 3}, 2); });
  is_in_step.get_future().wait();

  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    expect_feed(rig.engine, sequence, {4}, 1);
  } else {
    has_forked.set_value();
    feeder.get();
  }
  EXPECT_EQ(rig.drain(*request), alone({1}, options));
  rig.expect_as_alone({2, 3, 5}, options);
  if (child == 0) _exit(HasFailure() ? 1 : 0);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Engine, RefusesToRunFromWithinAStep) {
  Rig rig;
  const auto request = rig.engine.generate(Tokens{1}, {});
  rig.decoder.on_step = [&](const Step&) {
    EXPECT_THAT([&] { rig.engine.next(*request); }, ThrowsMessage<Error>(HasSubstr("signal handler")));
  };
  EXPECT_TRUE(rig.engine.next(*request));
}

TEST(Engine, RefusesBadRequests) {
  Rig rig;
  const auto expect_refusal = [&](const Tokens& prompt, const GenerationOptions& options,
                                  const char* message) {
    EXPECT_THAT([&] { rig.engine.generate(prompt, options); }, ThrowsMessage<Error>(HasSubstr(message)));
  };
  expect_refusal({}, {}, "the prompt is empty");
  expect_refusal(Tokens(200), {}, "the prompt has 200 tokens, and the context of 200");
  expect_refusal({1, 12}, {}, "token 12 at position 1");
  expect_refusal({-1}, {}, "token -1 at position 0");
  expect_refusal({1}, {.max_tokens = -1}, "max_tokens must be at least 0");
  expect_refusal({1}, {.temperature = -1}, "temperature must be at least 0");
  expect_refusal({1}, {.temperature = HUGE_VAL}, "temperature must be finite, not inf");
  expect_refusal({1}, {.top_p = std::nan("")}, "top_p must be from 0 to 1");
  expect_refusal({1}, {.repetition_penalty = 0}, "repetition_penalty must be more than 0");
  expect_refusal({1}, {.stop = {""}}, "a stop string is empty");
  expect_refusal({1}, {.stop = {"\xA9"}}, "is not UTF-8");
  expect_refusal({1}, {.end_tokens = Tokens{12}}, "end_tokens has the token 12");
  std::shared_ptr<Scoring> sequence;
  EXPECT_THAT([&] { rig.engine.feed(sequence, Tokens(201), 1); },
              ThrowsMessage<Error>(HasSubstr("past the context")));
  EXPECT_EQ(rig.drain(*rig.engine.generate(Tokens{1}, {.max_tokens = 0})),
            Result{.finish = Finish::max_tokens});
  EXPECT_EQ(rig.computed(), 0);
}

}  // namespace
}  // namespace ingot::generation
