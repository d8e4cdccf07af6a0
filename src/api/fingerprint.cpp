// Implements `fingerprint`. The ranges are cut into chunks, threads hash the chunks, and the result is the
// hash of those hashes.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>

#include "api/engine.hpp"
#include "api/importer.hpp"
#include "api/internals.hpp"
#include "runtime/module/module.hpp"

namespace ingot::inline v1 {
namespace {

struct HashedChunks {
  std::vector<std::span<const std::byte>> chunks;
  std::vector<XXH128_hash_t> hashes;
};

/// An `abi::Kernel`, whose one argument is the address of a HashedChunks.
std::int32_t hash_chunks(const std::int64_t* arguments, std::int64_t begin, std::int64_t end,
                         std::int64_t /*worker*/) {
  auto& [chunks, hashes] = *std::bit_cast<HashedChunks*>(arguments[0]);
  for (std::int64_t i = begin; i < end; ++i) hashes[i] = XXH3_128bits(chunks[i].data(), chunks[i].size());
  return 0;
}

}  // namespace

std::array<std::uint64_t, 2> fingerprint(std::span<const std::span<const std::byte>> ranges,
                                         const Model* helper) {
  constexpr std::size_t chunk_bytes = std::size_t{1} << 18;
  HashedChunks job;
  for (const std::span<const std::byte> range : ranges) {
    for (std::size_t start = 0; start < range.size(); start += chunk_bytes)
      job.chunks.push_back(range.subspan(start, std::min(chunk_bytes, range.size() - start)));
  }
  job.hashes.resize(job.chunks.size());

  const auto executable = helper != nullptr ? Internals::unwrap(*helper).executable() : nullptr;
  const auto* module = dynamic_cast<const runtime::Module*>(executable.get());
  runtime::ThreadPool serial(1);
  const auto argument = std::bit_cast<std::int64_t>(&job);
  (module != nullptr ? module->pool() : serial).parallel_for(hash_chunks, &argument, std::ssize(job.chunks));

  const XXH128_hash_t hash = XXH3_128bits(job.hashes.data(), std::span(job.hashes).size_bytes());
  return {hash.low64, hash.high64};
}

}  // namespace ingot::inline v1
