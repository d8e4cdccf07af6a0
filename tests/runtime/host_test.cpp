// No test here depends on how long anything takes: the runs of a fake model end when the test lets them.
#include "runtime/host/host.hpp"

#include <sys/wait.h>

#include <cmath>
#include <future>
#include <set>

#include "fixtures.hpp"
#include "ingot/host.h"
#include "runtime/host/scheduler.hpp"

namespace ingot::runtime {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr double an_hour = 3600;

Image doubler_image() {
  Contents contents = model_contents();
  const SymbolIndex rows{0};
  contents.signature = {{"rows"}, {{"x", DType::f32, {rows}}}, {{"y", DType::f32, {rows}}}};
  return model_image(contents);
}

/// Doubles a vector. A run is known by its first element, and fails if any is negative.
class FakeModel final : public Executable {
 public:
  struct Run {
    std::vector<float> x;
    bool is_serial;
    const StopFlag* stop;
  };

  /// With a `concurrency`, the model acts as if it were partitioned over devices.
  explicit FakeModel(std::int64_t threads = 1, std::int64_t concurrency = 0)
      : Executable(doubler_image()), threads_(threads), concurrency_(concurrency) {}

  std::int64_t threads() const override { return threads_; }
  std::int64_t concurrency() const override { return concurrency_; }
  std::vector<DeviceStatus> devices() const override { return std::vector<DeviceStatus>(concurrency_); }

  void run(std::span<const Input> inputs, OutputAllocator allocate,
           const RunSettings& settings) const override {
    const std::span x(static_cast<const float*>(inputs[0].data), inputs[0].shape[0]);
    std::unique_lock lock(mutex_);
    runs_[x[0]] = {{x.begin(), x.end()}, settings.is_serial, settings.stop};
    news_.notify_all();
    news_.wait(lock, [&] { return is_free_ || released_.contains(x[0]); });
    if (std::ranges::min(x) < 0) throw Error("it is negative");
    auto* y = static_cast<float*>(allocate(0, inputs[0].shape, x.size_bytes()).data);
    std::ranges::transform(x, y, [](float value) { return 2 * value; });
  }

  Run await(float first) const {
    std::unique_lock lock(mutex_);
    news_.wait(lock, [&] { return runs_.contains(first); });
    return runs_[first];
  }

  /// Lets one run end, or all of them.
  void release(std::optional<float> first = {}) {
    const std::scoped_lock lock(mutex_);
    if (first) released_.insert(*first);
    is_free_ |= !first;
    news_.notify_all();
  }

 private:
  std::int64_t threads_;
  std::int64_t concurrency_;
  mutable std::mutex mutex_;
  mutable std::condition_variable news_;
  mutable std::map<float, Run> runs_;
  std::set<float> released_;
  bool is_free_ = false;
};

struct Ticket {
  RequestId id;
  std::future<std::vector<float>> outputs;

  std::vector<float> get() { return outputs.get(); }
};

RequestId submit_with(Host& host, std::string_view name, const std::vector<float>& x, AnswerCallback callback,
                      std::optional<double> timeout = {}) {
  const std::array shape{std::ssize(x)};
  return host.submit(host.find(name), std::array{Input{DType::f32, shape, x.data()}}, std::move(callback),
                     timeout);
}

/// A second answer would throw from the promise, and so end the process.
Ticket submit(Host& host, std::string_view name, const std::vector<float>& x,
              std::optional<double> timeout = {}) {
  const auto promise = std::make_shared<std::promise<std::vector<float>>>();
  Ticket ticket{0, promise->get_future()};
  const auto keep = [promise](RequestId, const Answer& answer) {
    if (answer.error) return promise->set_exception(answer.error);
    const auto* y = static_cast<const float*>(answer.outputs[0].view().data);
    promise->set_value({y, y + answer.outputs[0].shape()[0]});
  };
  ticket.id = submit_with(host, name, x, keep, timeout);
  return ticket;
}

std::shared_ptr<FakeModel> add_fake(Host& host, const std::string& name, std::int64_t threads = 1,
                                    std::int64_t concurrency = 0,
                                    const std::optional<Batching>& batching = {}) {
  const auto model = std::make_shared<FakeModel>(threads, concurrency);
  host.add(name, model, batching);
  return model;
}

TEST(Host, GivesALoneRequestAllCoresAndEachOfManyItsOwn) {
  Host host({.threads = 2});
  const auto model = add_fake(host, "m", 2);
  for (const float x : {1, 2, 3, 4}) submit(host, "m", {x});
  EXPECT_FALSE(model->await(1).is_serial);
  EXPECT_EQ(host.counters().running, 1);
  model->release(1);
  EXPECT_TRUE(model->await(2).is_serial);
  EXPECT_TRUE(model->await(3).is_serial);
  EXPECT_EQ(host.counters().waiting, 1);
  model->release(2);
  EXPECT_TRUE(model->await(4).is_serial);
  model->release();
}

TEST(Host, GoesBackToParallelRunsWhenTheQueueIsShallow) {
  Host host({.threads = 3});
  const auto model = add_fake(host, "m", 3);
  std::vector<Ticket> tickets;
  for (const float x : {1, 2, 3, 4}) tickets.push_back(submit(host, "m", {x}));
  for (const int x : {1, 2, 3}) {
    model->release(x);
    tickets[x - 1].get();
  }
  submit(host, "m", {5});
  EXPECT_EQ(host.counters().waiting, 1);
  model->release();
  EXPECT_FALSE(model->await(5).is_serial);
}

TEST(Host, SharesItsCoresAmongModelsOldestFirst) {
  Host host({.threads = 2});
  const auto plain = add_fake(host, "plain", 4);
  const auto spread = add_fake(host, "spread", 2, 3);
  Ticket first = submit(host, "plain", {1});
  EXPECT_TRUE(plain->await(1).is_serial);
  submit(host, "spread", {2});
  submit(host, "plain", {3});  // for which a core is free
  for (const float x : {4, 5, 6, 7}) submit(host, "spread", {x});
  EXPECT_EQ(host.counters().running, 1);

  plain->release(1);
  spread->await(2);
  EXPECT_EQ(host.counters().running, 1);
  spread->release(2);
  plain->await(3);
  plain->release();
  spread->await(6);
  EXPECT_EQ(host.counters("spread").running, 3);
  EXPECT_EQ(host.counters("spread").waiting, 1);
  spread->release();
}

TEST(Host, RefusesWhenFullAndTakesMoreOnceThereIsRoom) {
  Host host({.threads = 1, .capacity = 2});
  const auto model = add_fake(host, "m");
  Ticket first = submit(host, "m", {1});
  submit(host, "m", {2});
  EXPECT_EQ(error_of<QueueFullError>([&] { submit(host, "m", {3}); }),
            "the host's queue is full: its capacity is 2");
  model->release();
  first.get();
  EXPECT_THAT(submit(host, "m", {3}).get(), ElementsAre(6));
  EXPECT_EQ(host.counters(), (HostCounters{.accepted = 3, .refused = 1, .succeeded = 3, .runs = 3}));
}

TEST(Host, AnswersACancellationOrADeadlineWithoutWaitingForARun) {
  Host host({.threads = 1});
  const auto model = add_fake(host, "m");
  Ticket running = submit(host, "m", {1});
  Ticket waiting = submit(host, "m", {2}, an_hour);
  Ticket hasty = submit(host, "m", {3}, 0.002);
  EXPECT_THROW(hasty.get(), DeadlineError);
  EXPECT_THROW(submit(host, "m", {4}, -1).get(), DeadlineError);
  EXPECT_FALSE(host.cancel(hasty.id));
  EXPECT_TRUE(host.cancel(waiting.id));
  EXPECT_FALSE(host.cancel(waiting.id));
  EXPECT_THROW(waiting.get(), CancelledError);

  const StopFlag& stop = *model->await(1).stop;
  EXPECT_FALSE(stop.is_raised());
  EXPECT_TRUE(host.cancel(running.id));
  EXPECT_THROW(running.get(), CancelledError);
  EXPECT_TRUE(stop.is_raised());
  model->release();
  host.close();
  EXPECT_EQ(host.counters(), (HostCounters{.accepted = 4, .cancelled = 2, .expired = 2, .runs = 1}));
}

TEST(Host, BatchesWhatWaitsUpToItsRows) {
  Host host({.threads = 1});
  const auto model = add_fake(host, "m", 1, 0, Batching{.rows = 4});
  submit(host, "m", {1});
  submit(host, "m", {2, 3});
  const RequestId unwanted = submit(host, "m", {99}).id;
  EXPECT_TRUE(host.cancel(unwanted));
  Ticket second = submit(host, "m", {4});
  submit(host, "m", {5, 6});
  Ticket large = submit(host, "m", {7, 8, 9, 10, 11});
  model->release();
  EXPECT_THAT(second.get(), ElementsAre(8));
  EXPECT_EQ(large.get().size(), 5U);
  EXPECT_THAT(model->await(2).x, ElementsAre(2, 3, 4));
  EXPECT_THAT(model->await(5).x, ElementsAre(5, 6));
}

TEST(Host, AbandonsABatchOnlyWhenNoRequestWantsIt) {
  Host host({.threads = 1});
  const auto model = add_fake(host, "m", 1, 0, Batching{2, an_hour});
  const std::array ids{submit(host, "m", {1}).id, submit(host, "m", {2}).id};
  for (const RequestId id : ids) {
    EXPECT_FALSE(model->await(1).stop->is_raised());
    host.cancel(id);
  }
  EXPECT_TRUE(model->await(1).stop->is_raised());
  model->release();
}

TEST(Host, EndsTheWaitOfABatchWhenItIsDueOrItsModelGoes) {
  Host host;
  add_fake(host, "brief", 1, 0, Batching{8, 0.002})->release();
  EXPECT_THAT(submit(host, "brief", {1}).get(), ElementsAre(2));

  for (const char* name : {"removed", "replaced", "closed"})
    add_fake(host, name, 1, 0, Batching{8, an_hour})->release();
  std::array tickets{submit(host, "removed", {1}), submit(host, "replaced", {2}),
                     submit(host, "closed", {3})};
  EXPECT_EQ(host.counters().waiting, 3);
  host.remove("removed");
  EXPECT_THAT(tickets[0].get(), ElementsAre(2));
  add_fake(host, "replaced");
  EXPECT_THAT(tickets[1].get(), ElementsAre(4));
  host.close();
  EXPECT_THAT(tickets[2].get(), ElementsAre(6));
  EXPECT_EQ(error_of([&] { submit(host, "closed", {1}); }), "the host is closed");
}

TEST(Host, WaitsForABatchForAtMostHalfOfATimeout) {
  Scheduler scheduler(1);
  const auto model = std::make_shared<FakeModel>();
  const auto request = std::make_shared<Request>();
  request->service =
      std::make_shared<Service>(Service{"m", model, Batcher(model->signature(), {8, an_hour}), false});
  request->deadline = after(request->arrival, 10);
  scheduler.enqueue(request, "");
  EXPECT_EQ(scheduler.next_due(), after(request->arrival, 5));
}

TEST(Host, KeepsARemovedModelOnlyForItsRequests) {
  Host host({.threads = 1});
  auto model = add_fake(host, "m");
  const std::weak_ptr watched = model;
  submit(host, "m", {1});
  Ticket last = submit(host, "m", {2});
  host.remove("m");
  EXPECT_EQ(error_of([&] { submit(host, "m", {3}); }), "the host has no model \"m\"; it has none");
  std::exchange(model, nullptr)->release();
  EXPECT_THAT(last.get(), ElementsAre(4));
  host.close();
  EXPECT_TRUE(watched.expired());
}

TEST(Host, MayBeUsedAndDestroyedByACallback) {
  auto host = std::make_unique<Host>(HostOptions{.threads = 1, .capacity = 2});
  const auto model = add_fake(*host, "m");
  std::promise<std::array<Ticket, 2>> later;
  submit_with(*host, "m", {1}, [&](RequestId, const Answer&) {
    std::array tickets{submit(*host, "m", {2}), submit(*host, "m", {3})};
    host->remove("m");
    host.reset();
    later.set_value(std::move(tickets));
  });
  model->release(1);
  std::array tickets = later.get_future().get();
  model->release();
  EXPECT_THAT(tickets[0].get(), ElementsAre(4));
  EXPECT_THAT(tickets[1].get(), ElementsAre(6));
}

TEST(Host, IsRefusedButFreedInTheChildOfAFork) {
  auto host = std::make_unique<Host>();
  const auto model = add_fake(*host, "m");
  Ticket ticket = submit(*host, "m", {1});
  model->await(1);
  const pid_t child = fork();
  if (child == 0) {
    const std::string error = error_of([&] { submit(*host, "m", {2}); });
    host.reset();
    _exit(error.starts_with("a host does not survive a fork") ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  model->release();
  EXPECT_THAT(ticket.get(), ElementsAre(2));
}

class HostInC : public WithFolder {
 public:
  void SetUp() override {
    const ingot_host_options options{.size = sizeof options, .trace_events = 10};
    ASSERT_EQ(ingot_host_create(&options, &host), INGOT_OK);
    ASSERT_EQ(ingot_module_load(write("m.ingot", as_text(model_image().bytes())).c_str(), 0, &module),
              INGOT_OK);
    ASSERT_EQ(ingot_host_add(host, "m", module, nullptr), INGOT_OK);
  }

  void TearDown() override {
    ingot_host_free(host);
    ingot_module_free(module);
    WithFolder::TearDown();
  }

  ingot_status divide(float x, float y, ingot_future** future, double timeout = INGOT_FOREVER) const {
    const std::array<std::int64_t, 3> extra{};
    const std::int64_t one = 1;
    const std::int64_t three = 3;
    const std::array<ingot_tensor, 3> inputs{
        {{INGOT_F32, 1, &one, &x}, {INGOT_F32, 1, &one, &y}, {INGOT_I64, 1, &three, extra.data()}}};
    return ingot_host_submit_future(host, "m", inputs.data(), 3, timeout, future, nullptr);
  }

  ingot_host* host = nullptr;
  ingot_module* module = nullptr;
};

TEST_F(HostInC, HasFuturesThatOutliveIt) {
  std::array<ingot_future*, 3> futures{};
  ASSERT_EQ(divide(6, 4, &futures[0]), INGOT_OK);
  ASSERT_EQ(divide(6, 0, &futures[1]), INGOT_OK);
  ASSERT_EQ(divide(6, 4, &futures[2], 0), INGOT_OK);
  ingot_host_free(std::exchange(host, nullptr));
  const ingot_answer& good = *ingot_future_wait(futures[0], 0);
  ASSERT_EQ(good.output_count, 2U);
  EXPECT_EQ(*static_cast<const float*>(good.outputs[0].data), 3);
  const ingot_answer& bad = *ingot_future_wait(futures[1], 0);
  EXPECT_EQ(bad.request, 2U);
  EXPECT_EQ(bad.status, INGOT_ERROR_RUN);
  EXPECT_STREQ(bad.message, "division by zero (n = 1)");
  EXPECT_EQ(ingot_future_wait(futures[2], 0)->status, INGOT_ERROR_DEADLINE);
  std::ranges::for_each(futures, ingot_future_free);
}

TEST_F(HostInC, SaysWhatIsWrongWithItsArguments) {
  const auto complaint = [](ingot_status status) {
    return status == INGOT_ERROR_ARGUMENT ? ingot_last_error() : "";
  };
  const ingot_batching batching{sizeof batching, 4};
  ingot_host_counters counters{};
  ingot_future* future = nullptr;
  EXPECT_THAT(complaint(ingot_host_add(host, "m", module, &batching)),
              HasSubstr("is float32[count], which lacks"));
  EXPECT_STREQ(complaint(ingot_host_add(host, nullptr, module, nullptr)), "name is null");
  EXPECT_STREQ(complaint(ingot_host_remove(nullptr, "m")), "host is null");
  EXPECT_STREQ(complaint(ingot_host_submit(host, "m", nullptr, 0, 1, nullptr, nullptr, nullptr)),
               "callback is null");
  EXPECT_THAT(complaint(ingot_host_submit_future(host, "m", nullptr, 0, 1, &future, nullptr)),
              HasSubstr("got 0 inputs"));
  EXPECT_STREQ(complaint(divide(1, 1, &future, std::nan(""))), "the timeout is not a number");
  EXPECT_THAT(complaint(ingot_host_read_counters(host, nullptr, &counters)),
              HasSubstr("the size in counters is 0"));
  EXPECT_THAT(complaint(ingot_host_save_trace(host, folder().c_str())), HasSubstr("cannot write"));
  EXPECT_EQ(ingot_host_cancel(host, 7), 0);
}

TEST_F(HostInC, TracesANameThatIsNotText) {
  ASSERT_EQ(ingot_host_add(host, "é\xFF\xED\xA0\x80\"\xC3", module, nullptr), INGOT_OK);
  ASSERT_EQ(ingot_host_save_trace(host, (folder() / "trace.json").c_str()), INGOT_OK);
  EXPECT_THAT(read_file(folder() / "trace.json"),
              HasSubstr("added é\\ufffd\\ufffd\\ufffd\\ufffd\\u0022\\ufffd\""));
}

}  // namespace
}  // namespace ingot::runtime
