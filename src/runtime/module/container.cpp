#include "runtime/module/container.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

#include "runtime/errors.hpp"

namespace ingot::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x89INGOT\r\n";
/// Version 2 added images. Version 3 added variables, and code that reads more of `abi::Call`.
constexpr std::uint32_t current_version = 3;

struct Header {
  std::array<char, 8> magic;
  std::uint32_t version;
  std::uint32_t section_count;
  std::uint64_t file_bytes;
};

struct TableEntry {
  std::array<char, 8> tag;
  std::uint64_t offset;
  std::uint64_t size;
  std::uint64_t checksum;
};

static_assert(sizeof(Header) == 24 && sizeof(TableEntry) == 32);

/// Returns the offset of a table entry. The checksum of the header and the table follows the last entry.
constexpr std::size_t entry_offset(std::size_t index) { return sizeof(Header) + index * sizeof(TableEntry); }

constexpr std::size_t first_section_offset(std::size_t section_count) {
  return entry_offset(section_count) + sizeof(std::uint64_t);
}

std::array<char, 8> padded(std::string_view text) {
  std::array<char, 8> field{};
  text.copy(field.data(), field.size());
  return field;
}

template <typename Record>
void store(std::span<std::byte> file, std::size_t offset, const Record& record) {
  std::memcpy(&file[offset], &record, sizeof record);
}

template <typename Record>
Record load(std::span<const std::byte> file, std::size_t offset) {
  Record record;
  std::memcpy(&record, &file[offset], sizeof record);
  return record;
}

/// Fetches and verifies the header and the section table. The version is checked before any checksum, since a
/// later version may keep those elsewhere.
Header read_header(std::string_view name, const ModuleFile& source, std::span<const std::byte> file) {
  source.fetch(file.first(std::min(file.size(), page_bytes)));
  const std::string_view text = as_text(file);
  if (text.starts_with("version https://git-lfs.")) {
    throw LoadError(concat(name, " is a Git LFS pointer, not a model; run `git lfs pull`"));
  }
  if (!magic.starts_with(text.substr(0, magic.size()))) {
    throw LoadError(concat(name, " is not a compiled Ingot model; make one with `ingot compile`"));
  }
  const auto require = [&](std::size_t bytes) {
    if (file.size() < bytes) throw LoadError(concat(name, " is truncated: it ends within its header"));
  };

  require(sizeof(Header));
  const auto header = load<Header>(file, 0);
  if (header.version > current_version) {
    throw LoadError(concat(name, " has format version ", header.version,
                           ", and this Ingot reads up to version ", current_version, "; upgrade Ingot"));
  }
  const std::size_t header_bytes = first_section_offset(header.section_count);
  if (header_bytes > header.file_bytes) refuse_as_corrupt(name, "its section table is larger than the file");
  require(header_bytes);
  source.fetch(file.first(header_bytes));
  const std::size_t table_end = entry_offset(header.section_count);
  if (checksum(file.first(table_end)) != load<std::uint64_t>(file, table_end)) {
    refuse_as_corrupt(name, "its header fails its checksum");
  }
  if (file.size() < header.file_bytes) {
    throw LoadError(concat(name, " is truncated: it has ", file.size(), " of ", header.file_bytes, " bytes"));
  }
  return header;
}

/// Returns the checksum that ends an image's header. It covers the checksums of all the image's sections.
std::uint64_t header_checksum(std::span<const std::byte> image) {
  return load<std::uint64_t>(image, entry_offset(load<Header>(image, 0).section_count));
}

Section read_section(std::string_view name, const ModuleFile& source, std::span<const std::byte> file,
                     std::size_t index) {
  const auto entry = load<TableEntry>(file, entry_offset(index));
  std::string_view tag = as_text(file.subspan(entry_offset(index), entry.tag.size()));
  tag = tag.substr(0, tag.find('\0'));
  const auto refuse = [&](std::string_view fault) {
    refuse_as_corrupt(name, concat("its section \"", tag, "\" ", fault));
  };

  if (entry.offset > file.size() || entry.size > file.size() - entry.offset) refuse("is outside the file");
  const auto bytes = file.subspan(entry.offset, entry.size);
  const bool is_paged = tag == weights_tag || tag == image_tag;
  if (is_paged && entry.offset % page_bytes != 0) refuse("does not start on a page");
  if (tag == image_tag) {
    // The image's header is fetched now, so that its sections are verified against these checksums whenever
    // they are read.
    source.fetch(bytes.first(std::min(bytes.size(), page_bytes)));
  } else if (!is_paged || source.origin() != ModuleFile::Origin::compiler) {
    if (source.checksum_of(bytes) != entry.checksum) refuse("fails its checksum");
  }
  return {tag, bytes, entry.checksum};
}

/// Calls `amend` on each entry of the table, and then records the checksum of the header and the table.
void amend_table(std::span<std::byte> file, const auto& amend) {
  const std::size_t count = load<Header>(file, 0).section_count;
  for (std::size_t index = 0; index < count; ++index) {
    auto entry = load<TableEntry>(file, entry_offset(index));
    amend(entry);
    store(file, entry_offset(index), entry);
  }
  store(file, entry_offset(count), checksum(file.first(entry_offset(count))));
}

}  // namespace

Mapping write_container(std::span<const Section> sections, std::span<const BodySection> layout) {
  std::vector<TableEntry> table;
  std::size_t end = first_section_offset(sections.size() + layout.size());
  for (const Section& section : sections) {
    table.push_back({padded(section.tag), end, section.bytes.size(), checksum(section.bytes)});
    end += section.bytes.size();
  }
  const std::size_t head = round_up(end, page_bytes);
  std::size_t body = 0;
  for (const BodySection& placed : layout) {
    table.push_back({padded(placed.tag), head + placed.offset, placed.size, 0});
    body = std::max(body, placed.offset + placed.size);
  }

  Mapping mapping = Mapping::anonymous(head, body);
  const auto file = mapping.bytes();
  store(file, 0,
        Header{padded(magic), current_version, static_cast<std::uint32_t>(table.size()), file.size()});
  auto next = table.begin();
  amend_table(file, [&](TableEntry& entry) { entry = *next++; });
  for (std::size_t index = 0; index < sections.size(); ++index) {
    std::ranges::copy(sections[index].bytes, file.data() + table[index].offset);
  }
  return mapping;
}

Mapping write_container(std::span<const Section> sections, std::size_t weight_bytes) {
  return write_container(sections, std::array{BodySection{weights_tag, 0, weight_bytes}});
}

void seal_container(std::span<std::byte> file) {
  amend_table(file, [&](TableEntry& entry) {
    if (entry.tag == padded(weights_tag)) entry.checksum = checksum(file.last(entry.size));
    if (entry.tag == padded(image_tag)) entry.checksum = header_checksum(file.subspan(entry.offset));
  });
}

void extend_container(std::span<std::byte> file) {
  store(file, offsetof(Header, file_bytes), std::uint64_t{file.size()});
  amend_table(file, [&](TableEntry& entry) {
    if (entry.tag == padded(weights_tag)) entry.offset = file.size() - entry.size;
  });
}

std::vector<Section> read_container(std::string_view name, const ModuleFile& file,
                                    std::span<const std::byte> container) {
  std::vector<Section> sections(read_header(name, file, container).section_count);
  for (std::size_t index = 0; index < sections.size(); ++index)
    sections[index] = read_section(name, file, container, index);
  return sections;
}

void check_image_in_bundle(std::string_view name, const ModuleFile& file, const Section& image) {
  read_header(name, file, image.bytes);
  // Bundles from the first release record 0.
  if (image.checksum != 0 && header_checksum(image.bytes) != image.checksum)
    refuse_as_corrupt(name, "one of its images belongs to another file");
}

std::span<const std::byte> read_whole_file(std::string_view name, const ModuleFile& file) {
  for (const Section& section : read_container(name, file, file.extent())) {
    if (section.tag != image_tag) continue;
    check_image_in_bundle(name, file, section);
    read_container(name, file, section.bytes);
  }
  file.fetch(file.extent());
  return file.extent();
}

bool has_section(std::string_view name, const ModuleFile& file, std::string_view tag) {
  const std::size_t count = read_header(name, file, file.extent()).section_count;
  for (std::size_t index = 0; index < count; ++index) {
    if (load<TableEntry>(file.extent(), entry_offset(index)).tag == padded(tag)) return true;
  }
  return false;
}

std::span<const std::byte> find_section(std::string_view name, std::span<const Section> sections,
                                        std::string_view tag) {
  const auto found = std::ranges::find(sections, tag, &Section::tag);
  if (found == sections.end()) refuse_as_corrupt(name, concat("it has no section \"", tag, "\""));
  return found->bytes;
}

void refuse_as_corrupt(std::string_view name, std::string_view reason) {
  throw LoadError(concat(name, " is corrupt: ", reason));
}

}  // namespace ingot::runtime
