// Lazy reading of a `.ingot` file, and the format's checksum.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/system/input_file.hpp"

namespace ingot::runtime {

/// The memory that holds a `.ingot` file. Each chunk is read from disk when it is first fetched and never
/// again, so bytes that have been verified cannot change, and a variant that is not used costs nothing.
/// Any number of threads may use it.
class ModuleFile {
 public:
  /// Where the bytes came from. The weights of a file that the compiler has just made are not verified.
  enum class Origin : std::uint8_t { compiler, elsewhere };

  ModuleFile(Mapping contents, Origin origin) : memory_(std::move(contents)), origin_(origin) {}
  /// Reads with at most `threads` threads. Throws LoadError.
  explicit ModuleFile(const std::filesystem::path& path, std::optional<std::int64_t> threads = {});

  Origin origin() const { return origin_; }
  /// Returns the address range of the whole file. Only the parts that have been fetched hold its bytes.
  std::span<const std::byte> extent() const { return memory_.bytes(); }

  /// Makes a range of `extent()` hold the file's bytes. Throws LoadError.
  void fetch(std::span<const std::byte> range) const;
  /// Fetches a range and computes its checksum, in one pass. Throws LoadError.
  std::uint64_t checksum_of(std::span<const std::byte> range) const;

 private:
  struct KnownChecksum {
    std::span<const std::byte> range;
    std::uint64_t value;
  };

  /// Passes `visit` the chunks that overlap the range, in order. The caller holds the mutex.
  void fetch_chunks(std::span<const std::byte> range, const InputFile::ChunkVisitor& visit) const;

  Mapping memory_;
  Origin origin_ = Origin::elsewhere;
  std::optional<std::int64_t> threads_;

  mutable std::mutex mutex_;
  /// The file stays open only while some chunk is missing.
  mutable std::optional<InputFile> source_;
  mutable std::vector<std::uint8_t> is_missing_;
  /// A cache of checksums, so that weights that several images share are hashed once.
  mutable std::vector<KnownChecksum> checksums_;
};

/// Computes the format's checksum, which is XXH64 with seed 0.
std::uint64_t checksum(std::span<const std::byte> bytes);

}  // namespace ingot::runtime
