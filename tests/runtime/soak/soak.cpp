// soak FOLDER REQUESTS
//
// Eight threads send small requests to one host while a ninth loads, replaces and removes its models. Devices
// fail, some requests are bad, some have deadlines, some are cancelled, and the queue overflows. Each request
// must get one answer, the right one, and memory must stay flat. FOLDER has the builds of model.graph.
#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "ingot/host.h"

// A sanitizer defines this, and then the process's resident memory is mostly the sanitizer's own.
extern "C" [[gnu::weak]] std::size_t
__sanitizer_get_current_allocated_bytes();  // NOLINT(*-identifier-naming)

namespace {

constexpr std::int64_t senders = 8;
constexpr std::int64_t phases = 10;
constexpr std::int64_t most_unanswered = 24;  // of each sender
constexpr std::int64_t capacity = 128;        // less than those of all
constexpr std::int64_t requests_between_changes = 200;
constexpr std::int64_t most_rows = 3;
constexpr std::int64_t most_width = 5;
constexpr std::array<float, 4> table{10, 20, 30, 40};

void expect(bool is_true, const std::string& claim) {
  if (is_true) return;
  std::fprintf(stderr, "error: expected that %s\n", claim.c_str());
  std::_Exit(1);
}

void check(ingot_status status) {
  if (status != INGOT_OK) expect(false, std::string("no call fails: ") + ingot_last_error());
}

struct Offer {
  const char* name;
  const char* file;
  std::int64_t batch_rows;
  bool may_fault;
};

constexpr auto offers = std::to_array<Offer>({
    {"plain", "plain", 0, false},
    {"plain in batches", "plain", 8, false},
    {"faulty", "faulty", 0, true},
    {"faulty in batches", "faulty", 6, true},
    {"replicated", "replicated", 0, false},
    {"replicated in batches", "replicated", 16, false},
});

/// All that there is to know of a request follows from its number.
struct Plan {
  explicit Plan(std::int64_t number) : number(number) {
    std::minstd_rand random(static_cast<std::uint64_t>(number) * 0x9E3779B97F4A7C15 >> 33);
    const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random()) % limit; };
    shape = {below(most_rows + 1), most_width - below(2)};
    is_bad = shape[0] > 0 && below(100) == 0;
    if (below(16) == 0) timeout = 1e-6 * static_cast<double>(below(4000));
    cancels = below(16) == 0;
    takes_future = below(200) == 0;
  }

  /// Small enough that the model's arithmetic is exact.
  float element(std::int64_t position) const {
    return static_cast<float>((number + 7 * position) % 2003) / 2;
  }
  std::int64_t index(std::int64_t row) const { return is_bad ? 99 : (number + row) % std::ssize(table); }

  bool is_answered_by(const ingot_answer& answer) const {
    if (is_bad || answer.output_count != 2) return false;
    const ingot_tensor& squares = answer.outputs[0];
    const ingot_tensor& picked = answer.outputs[1];
    bool is_right = std::equal(shape.begin(), shape.end(), squares.shape) && picked.shape[0] == shape[0];
    for (std::int64_t i = 0; is_right && i < shape[0] * shape[1]; ++i)
      is_right = static_cast<const float*>(squares.data)[i] == element(i) * element(i) + element(i);
    for (std::int64_t row = 0; is_right && row < shape[0]; ++row)
      is_right = static_cast<const float*>(picked.data)[row] == table[index(row)];
    return is_right;
  }

  std::int64_t number;
  std::array<std::int64_t, 2> shape;
  bool is_bad;
  double timeout = INGOT_FOREVER;
  bool cancels;
  bool takes_future;
};

struct Memory {
  static Memory now() {
    if (__sanitizer_get_current_allocated_bytes != nullptr)
      return {static_cast<std::int64_t>(__sanitizer_get_current_allocated_bytes()), 0};
    std::int64_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages >> pages;
    const auto heap = mallinfo2();
    return {static_cast<std::int64_t>(heap.uordblks + heap.hblkhd), pages * getpagesize()};
  }

  std::int64_t heap;
  std::int64_t resident;
};

/// Counts the requests of a sender that have no answer yet.
class Window {
 public:
  void wait_for_at_most(std::int64_t count) {
    std::unique_lock lock(mutex_);
    has_shrunk_.wait(lock, [&] { return count_ <= count; });
  }

  void add(std::int64_t change) {
    const std::scoped_lock lock(mutex_);
    count_ += change;
    has_shrunk_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable has_shrunk_;
  std::int64_t count_ = 0;
};

class Soak {
 public:
  Soak(std::string folder, std::int64_t requests) : folder_(std::move(folder)), records_(requests) {
    const ingot_host_options options{sizeof options, 3, capacity, 500};
    check(ingot_host_create(&options, &host_));
    for (Record& record : records_) record.soak = this;
  }

  void run() {
    Memory settled{};
    for (std::int64_t phase = 0; phase < phases; ++phase) {
      const std::int64_t end = std::ssize(records_) * (phase + 1) / phases;
      run_until(end);
      const Memory memory = Memory::now();
      std::printf("%8ld requests: %5ld kB on the heap, %6ld kB resident\n", end, memory.heap / 1000,
                  memory.resident / 1000);
      std::fflush(stdout);
      if (phase <= 2)
        settled = {std::max(settled.heap, memory.heap), std::max(settled.resident, memory.resident)};
      expect(memory.heap <= settled.heap + 300'000, "the heap stays flat");
      expect(memory.resident <= settled.resident + 8'000'000, "resident memory stays flat");
    }
    ingot_host_counters counters{.size = sizeof counters};
    check(ingot_host_read_counters(host_, nullptr, &counters));
    ingot_host_free(host_);
    audit(counters);
  }

 private:
  struct Record {
    Soak* soak;
    std::uint8_t offer;
    bool was_cancelled;
    std::uint8_t status;
    std::atomic<std::uint8_t> answers;
  };

  /// A round begins with all the models and ends with none, so that its memory compares with that of the
  /// others.
  void run_until(std::int64_t end) {
    for (const Offer& offer : offers) add(offer);
    const std::int64_t begin = sent_;
    {
      const std::jthread changer([&] { change_models(end); });
      std::vector<std::jthread> threads;
      threads.reserve(senders);
      for (std::int64_t sender = 0; sender < senders; ++sender)
        threads.emplace_back([=, this] { send_all(begin + sender, end); });
    }
    check(ingot_host_save_trace(host_, "/dev/null"));
    for (const Offer& offer : offers) check(ingot_host_remove(host_, offer.name));
  }

  void add(const Offer& offer) {
    ingot_module* module = nullptr;
    check(ingot_module_load((folder_ + "/" + offer.file + ".ingot").c_str(), 2, &module));
    const ingot_batching batching{sizeof batching, offer.batch_rows, 2e-4, "rows"};
    check(ingot_host_add(host_, offer.name, module, offer.batch_rows > 0 ? &batching : nullptr));
    ingot_module_free(module);
  }

  void change_models(std::int64_t end) {
    std::minstd_rand random(end);
    const auto pause = [&] {
      const std::int64_t goal = std::min(sent_ + requests_between_changes, end);
      while (sent_ < goal) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    };
    while (sent_ < end) {
      const Offer& offer = offers[random() % offers.size()];
      if (random() % 2 == 0) check(ingot_host_remove(host_, offer.name));
      pause();
      add(offer);
      ++changes_;
      pause();
    }
  }

  Window& window_of(std::int64_t number) { return windows_[number % senders]; }

  void send_all(std::int64_t first, std::int64_t end) {
    std::minstd_rand random(first + 1);
    Window& window = window_of(first);
    for (std::int64_t number = first; number < end; number += senders) {
      window.wait_for_at_most(most_unanswered - 1);
      window.add(1);
      while (!send(Plan(number), random() % offers.size())) std::this_thread::yield();
      ++sent_;
    }
    window.wait_for_at_most(0);
  }

  /// Returns whether the host accepted the request.
  bool send(const Plan& plan, std::size_t offer) {
    std::array<float, most_rows * most_width> elements;
    std::array<std::int64_t, most_rows> indices;
    for (std::int64_t i = 0; i < std::ssize(elements); ++i) elements[i] = plan.element(i);
    for (std::int64_t row = 0; row < most_rows; ++row) indices[row] = plan.index(row);
    const std::array<ingot_tensor, 2> inputs{{{INGOT_F32, 2, plan.shape.data(), elements.data()},
                                              {INGOT_I64, 1, plan.shape.data(), indices.data()}}};

    Record& record = records_[plan.number];
    record.offer = static_cast<std::uint8_t>(offer);
    const char* name = offers[offer].name;
    ingot_request request = 0;
    ingot_future* future = nullptr;
    const ingot_status status =
        plan.takes_future
            ? ingot_host_submit_future(host_, name, inputs.data(), 2, plan.timeout, &future, &request)
            : ingot_host_submit(host_, name, inputs.data(), 2, plan.timeout, receive, &record, &request);
    if (status == INGOT_ERROR_QUEUE_FULL) {
      ++refusals_;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      return false;
    }
    if (status == INGOT_ERROR_ARGUMENT &&
        std::string(ingot_last_error()).starts_with("the host has no model"))
      return false;
    check(status);
    if (plan.cancels) record.was_cancelled = ingot_host_cancel(host_, request) == 1;
    if (future != nullptr) receive(&record, ingot_future_wait(future, INGOT_FOREVER));
    ingot_future_free(future);
    return true;
  }

  static void receive(void* user, const ingot_answer* answer) {
    Record& record = *static_cast<Record*>(user);
    Soak& soak = *record.soak;
    const Plan plan(&record - soak.records_.data());
    const bool is_possible = [&] {
      switch (answer->status) {
        case INGOT_OK: return plan.is_answered_by(*answer);
        case INGOT_ERROR_RUN: return plan.is_bad;
        case INGOT_ERROR_DEVICE: return offers[record.offer].may_fault;
        case INGOT_ERROR_DEADLINE: return plan.timeout != INGOT_FOREVER;
        case INGOT_ERROR_CANCELLED: return plan.cancels;
        default: return false;
      }
    }();
    if (!is_possible)
      expect(false, "request " + std::to_string(plan.number) + " is answered rightly: " + answer->message);
    record.status = answer->status;
    ++record.answers;
    soak.window_of(plan.number).add(-1);
  }

  void audit(const ingot_host_counters& counters) const {
    std::array<std::int64_t, INGOT_ERROR_CANCELLED + 1> seen{};
    for (const Record& record : records_) {
      expect(record.answers == 1, "each has one answer");
      expect(record.was_cancelled == (record.status == INGOT_ERROR_CANCELLED), "cancel is truthful");
      ++seen[record.status];
    }
    std::printf(
        "%ld succeeded, %ld were bad, %ld met a faulty device, %ld expired and %ld were cancelled, in %ld "
        "runs\n"
        "the queue was full %ld times, and models changed %ld times\n",
        seen[INGOT_OK], seen[INGOT_ERROR_RUN], seen[INGOT_ERROR_DEVICE], seen[INGOT_ERROR_DEADLINE],
        seen[INGOT_ERROR_CANCELLED], counters.runs, refusals_.load(), changes_.load());
    expect(counters.accepted == std::ssize(records_) && counters.refused == refusals_ &&
               counters.waiting == 0 && counters.running == 0 && counters.succeeded == seen[INGOT_OK] &&
               counters.failed == seen[INGOT_ERROR_RUN] + seen[INGOT_ERROR_DEVICE] &&
               counters.expired == seen[INGOT_ERROR_DEADLINE] &&
               counters.cancelled == seen[INGOT_ERROR_CANCELLED],
           "the host counts the same");
    for (const ingot_status status :
         {INGOT_OK, INGOT_ERROR_RUN, INGOT_ERROR_DEVICE, INGOT_ERROR_DEADLINE, INGOT_ERROR_CANCELLED})
      expect(seen[status] > 0, "some answer has the status " + std::to_string(status));
  }

  std::string folder_;
  ingot_host* host_ = nullptr;
  std::vector<Record> records_;
  std::array<Window, senders> windows_;
  std::atomic<std::int64_t> sent_ = 0;
  std::atomic<std::int64_t> refusals_ = 0;
  std::atomic<std::int64_t> changes_ = 0;
};

}  // namespace

int main(int count, char** arguments) {
  const std::int64_t requests = count == 3 ? std::strtoll(arguments[2], nullptr, 10) : 0;
  if (requests < 10'000) {
    std::fputs("usage: soak FOLDER REQUESTS, where those are 10000 or more\n", stderr);
    return 2;
  }
  Soak(arguments[1], requests).run();
}
