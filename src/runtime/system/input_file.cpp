#include "runtime/system/input_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

#include "runtime/errors.hpp"
#include "runtime/system/thread_count.hpp"

namespace ingot::runtime {
namespace {

/// More threads than this would only wait for memory, or for the thread that computes a checksum.
constexpr std::size_t max_reading_threads = 4;
/// A thread must have about a millisecond of work to be worth starting.
constexpr std::size_t min_chunks_per_thread = 2;

constexpr std::string_view changed_while_read = "it has changed since it was opened";

/// The state of a chunk is one of these, or else the `errno` of a failed read.
enum ChunkState : std::int8_t { chunk_pending = 0, chunk_complete = -1, chunk_cut_short = -2 };

int read_chunk(const Descriptor& file, std::size_t offset, std::span<std::byte> memory) {
  for (std::size_t done = 0; done < memory.size();) {
    const ssize_t count = pread(file.number(), &memory[done], memory.size() - done, offset + done);
    if (count == 0) return chunk_cut_short;
    if (count < 0 && errno != EINTR) return errno;
    if (count > 0) done += count;
  }
  return chunk_complete;
}

}  // namespace

// O_NONBLOCK keeps the opening of a named pipe from waiting for a writer.
InputFile::InputFile(const std::filesystem::path& path)
    : name_(path.native()), file_(open(name_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (!file_.is_open() || fstat(file_.number(), &status_) != 0) fail(system_reason());
  if (S_ISDIR(status_.st_mode)) fail("it is a directory");
  if (!S_ISREG(status_.st_mode)) fail("it is not a regular file");
}

void InputFile::read(std::size_t offset, std::span<std::byte> memory, std::optional<std::int64_t> threads,
                     const ChunkVisitor& visit) const {
  const std::size_t count = round_up(memory.size(), chunk_bytes) / chunk_bytes;
  const auto chunk = [&](std::size_t index) {
    return memory.subspan(index * chunk_bytes, std::min(chunk_bytes, memory.size() - (index * chunk_bytes)));
  };
  std::vector<std::atomic<int>> states(count);
  std::atomic<std::size_t> next = 0;
  const auto read_next = [&] {
    const std::size_t index = next++;
    if (index >= count) return false;
    states[index] = read_chunk(file_, offset + (index * chunk_bytes), chunk(index));
    states[index].notify_one();
    return true;
  };

  std::size_t readers = std::min(count / min_chunks_per_thread, max_reading_threads);
  if (readers > 1) readers = std::min<std::size_t>(readers, choose_thread_count(threads));
  std::array<std::jthread, max_reading_threads - 1> helpers;
  try {
    for (std::size_t i = 1; i < readers; ++i) {
      helpers[i - 1] = std::jthread([&] {
        while (read_next()) continue;
      });
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the other threads do the work
  }

  // This thread visits chunks as they become ready, and reads one itself whenever the next is not.
  int state = chunk_complete;
  for (std::size_t index = 0; index < count && state == chunk_complete; ++index) {
    while ((state = states[index]) == chunk_pending) {
      if (!read_next()) states[index].wait(chunk_pending);
    }
    if (state == chunk_complete && visit) visit(chunk(index));
  }
  next = count;  // The helpers stop, and their destructors join them.
  if (state == chunk_cut_short) fail(changed_while_read);
  if (state != chunk_complete) fail(std::generic_category().message(state));
}

void InputFile::expect_unchanged() const {
  struct stat now{};
  if (fstat(file_.number(), &now) != 0) fail(system_reason());
  if (now.st_size != status_.st_size || now.st_mtim.tv_sec != status_.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != status_.st_mtim.tv_nsec)
    fail(changed_while_read);
}

std::optional<Mapping> InputFile::map_if_asked() const {
  const char* setting = std::getenv("INGOT_MAP_FILES");
  if (setting == nullptr || std::string_view(setting) != "1" || size() == 0) return std::nullopt;
  std::optional<Mapping> mapping = Mapping::of_file(file_.number(), size());
  if (!mapping) fail(system_reason());
  return mapping;
}

void InputFile::fail(std::string_view reason) const {
  throw LoadError(concat("cannot read ", name_, ": ", reason));
}

}  // namespace ingot::runtime
