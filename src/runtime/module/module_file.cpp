#include "runtime/module/module_file.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "runtime/errors.hpp"

namespace ingot::runtime {

ModuleFile::ModuleFile(const std::filesystem::path& path, std::optional<std::int64_t> threads)
    : threads_(threads), source_(path) {
  const std::size_t size = source_->size();
  if (size == 0) throw LoadError(concat(path.native(), " is empty"));
  if (std::optional<Mapping> mapping = source_->map_if_asked()) {
    memory_ = std::move(*mapping);
    source_.reset();
    return;
  }
  memory_ = Mapping::anonymous(0, size);
  is_missing_ = std::vector<std::uint8_t>(round_up(size, InputFile::chunk_bytes) / InputFile::chunk_bytes, 1);
}

void ModuleFile::fetch(std::span<const std::byte> range) const {
  const std::scoped_lock lock(mutex_);
  fetch_chunks(range, {});
}

std::uint64_t ModuleFile::checksum_of(std::span<const std::byte> range) const {
  const std::scoped_lock lock(mutex_);
  for (const KnownChecksum& known : checksums_) {
    if (known.range.data() == range.data() && known.range.size() == range.size()) return known.value;
  }
  XXH64_state_t state;
  XXH64_reset(&state, 0);
  fetch_chunks(range, [&](std::span<const std::byte> chunk) {
    const std::byte* begin = std::max(chunk.data(), range.data());
    const std::byte* end = std::min(chunk.data() + chunk.size(), range.data() + range.size());
    XXH64_update(&state, begin, end - begin);
  });
  const std::uint64_t value = XXH64_digest(&state);
  if (range.size() >= InputFile::chunk_bytes) checksums_.push_back({range, value});
  return value;
}

void ModuleFile::fetch_chunks(std::span<const std::byte> range, const InputFile::ChunkVisitor& visit) const {
  if (!source_) {
    if (visit) visit(range);
    return;
  }
  constexpr std::size_t chunk_bytes = InputFile::chunk_bytes;
  const std::span<std::byte> file = memory_.bytes();
  const std::size_t start = range.data() - file.data();
  const std::size_t end = round_up(start + range.size(), chunk_bytes) / chunk_bytes;
  // Each step takes a run of chunks that are all missing, or all present.
  for (std::size_t first = start / chunk_bytes, last = first; first < end; first = last) {
    while (last < end && is_missing_[last] == is_missing_[first]) ++last;
    const auto run = file.first(std::min(last * chunk_bytes, file.size())).subspan(first * chunk_bytes);
    if (is_missing_[first] != 0) {
      source_->read(first * chunk_bytes, run, threads_, visit);
      std::fill_n(&is_missing_[first], last - first, 0);
    } else if (visit) {
      visit(run);
    }
  }
  if (std::ranges::count(is_missing_, 1) == 0) source_.reset();
}

// The streaming form serves here too, so that the runtime holds one copy of the algorithm.
std::uint64_t checksum(std::span<const std::byte> bytes) {
  XXH64_state_t state;
  XXH64_reset(&state, 0);
  XXH64_update(&state, bytes.data(), bytes.size());
  return XXH64_digest(&state);
}

}  // namespace ingot::runtime
