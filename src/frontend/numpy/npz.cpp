// A .npz file is a zip archive of .npy files.
#include <zip.h>

#include "frontend/numpy/numpy_files.hpp"

namespace ingot {
namespace {

constexpr std::string_view suffix = ".npy";

/// A deleter that calls one of libzip's functions.
template <auto release>
struct Releasing {
  void operator()(auto* handle) const { release(handle); }
};

using Archive = std::unique_ptr<zip_t, Releasing<zip_discard>>;
using Buffer = std::unique_ptr<zip_source_t, Releasing<zip_source_free>>;
using Entry = std::unique_ptr<zip_file_t, Releasing<zip_fclose>>;

/// Returns null if the buffer holds no archive.
Archive open_archive(const Buffer& buffer, int flags) {
  Archive archive(zip_open_from_source(buffer.get(), flags, nullptr));
  if (archive) zip_source_keep(buffer.get());  // the archive took the buffer's one reference
  return archive;
}

/// An archive, with the bytes that it reads from.
struct OpenArchive {
  explicit OpenArchive(const std::filesystem::path& path)
      : name(path.string()),
        file(read_file(path)),
        buffer(zip_source_buffer_create(file.data.get(), file.size, 0, nullptr)),
        handle(open_archive(buffer, ZIP_RDONLY)) {
    if (!handle || file.size == 0) fail("{} is not a .npz file, or is truncated", name);
  }

  [[noreturn]] void refuse() const { fail("cannot read {}: {}", name, zip_strerror(handle.get())); }

  std::string name;
  SharedBytes file;
  Buffer buffer;
  Archive handle;
};

Tensor read_entry(const OpenArchive& archive, const zip_stat_t& status) {
  const Entry entry(zip_fopen_index(archive.handle.get(), status.index, 0));
  if (!entry) archive.refuse();
  const std::string place = fmt::format("{} in {}", quote(status.name), archive.name);
  const auto size = static_cast<std::int64_t>(status.size);
  if (size < 0) fail("{} is corrupt", place);
  const Tensor bytes = Tensor::create(DType::u8, {size}, [&](std::span<std::byte> memory) {
    // Only a read past the end checks the checksum.
    std::byte extra{};
    if (zip_fread(entry.get(), memory.data(), size) != size || zip_fread(entry.get(), &extra, 1) != 0) {
      fail("{} is corrupt", place);
    }
  });
  return decode_npy({bytes.storage(), status.size}, place);
}

}  // namespace

std::vector<StoredArray> open_npz(const std::filesystem::path& path) {
  const auto archive = std::make_shared<const OpenArchive>(path);
  return mapped(count_from(0, zip_get_num_entries(archive->handle.get(), 0)), [&](std::int64_t index) {
    zip_stat_t status;
    if (zip_stat_index(archive->handle.get(), index, 0, &status) != 0) archive->refuse();
    std::string name = status.name;
    if (name.ends_with(suffix)) name.resize(name.size() - suffix.size());
    return StoredArray{name, [archive, status] { return read_entry(*archive, status); }};
  });
}

void write_npz(const std::filesystem::path& path, const std::vector<ArchiveEntry>& entries) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail("cannot make the archive {}", path.string());
  };
  const auto contents = mapped(entries, [](const ArchiveEntry& entry) { return encode_npy(entry.tensor); });
  const Buffer buffer(zip_source_buffer_create(nullptr, 0, 0, nullptr));
  Archive archive = open_archive(buffer, ZIP_TRUNCATE);
  check(archive != nullptr);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const std::string name = entries[i].name + std::string(suffix);
    zip_source_t* data = zip_source_buffer(archive.get(), contents[i].data(), contents[i].size(), 0);
    const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), data, ZIP_FL_OVERWRITE);
    if (index < 0) zip_source_free(data);
    check(index >= 0 && zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0);
  }
  check(zip_close(archive.get()) == 0);
  std::ignore = archive.release();  // closing freed it

  zip_stat_t status;
  check(zip_source_stat(buffer.get(), &status) == 0 && zip_source_open(buffer.get()) == 0);
  std::vector<std::byte> bytes(status.size);
  check(zip_source_read(buffer.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  write_file(path, bytes);
}

}  // namespace ingot
