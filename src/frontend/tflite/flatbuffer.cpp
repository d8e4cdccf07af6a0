#include "frontend/tflite/flatbuffer.hpp"

#include <flatbuffers/table.h>

namespace ingot::tflite {
namespace {

std::size_t field_offset(const std::uint8_t* table, int field) {
  // A vtable starts with two 16-bit sizes, and then has a 16-bit offset for each field.
  const auto slot = static_cast<flatbuffers::voffset_t>(4 + (2 * field));
  return table != nullptr ? reinterpret_cast<const flatbuffers::Table*>(table)->GetOptionalFieldOffset(slot)
                          : 0;
}

}  // namespace

/// The state that all tables of a file share.
struct Table::File {
  // A FlatBuffer has at most 2 GB. A larger file has its weights after that.
  explicit File(const SharedBytes& bytes)
      : bytes(bytes),
        start(reinterpret_cast<const std::uint8_t*>(bytes.data.get())),
        verifier(start, std::min<std::size_t>(bytes.size, FLATBUFFERS_MAX_BUFFER_SIZE - 1), 1,
                 std::numeric_limits<flatbuffers::uoffset_t>::max()),
        budget((4 * bytes.size) + 4096) {}

  void check(bool is_sound, std::string_view what, const std::uint8_t* address) const {
    if (!is_sound)
      fail("it is damaged or cut short: {} at byte {} does not fit the file", what, address - start);
  }

  /// Counts the items that are read against a budget. Many offsets may lead to one long list, so without one
  /// a small file could cause any amount of work.
  void spend(std::size_t items) {
    if (items > budget) fail("it is damaged: its lists are far longer than the file");
    budget -= items;
  }

  const std::uint8_t* follow(const std::uint8_t* address) const {
    const flatbuffers::uoffset_t offset = verifier.VerifyOffset(address - start);
    check(offset != 0, "the offset", address);
    return address + offset;
  }

  SharedBytes bytes;
  const std::uint8_t* start;
  flatbuffers::Verifier verifier;
  std::size_t budget;
  /// The addresses of the fields that have been read from members of unions.
  std::set<const std::uint8_t*> read_fields;
};

Table::Table(std::shared_ptr<File> file, const std::uint8_t* start) : file_(std::move(file)), start_(start) {
  file_->check(file_->verifier.VerifyTableStart(start) && file_->verifier.EndTable(), "the table", start);
}

Table Table::root_of(const SharedBytes& file) {
  const auto state = std::make_shared<File>(file);
  return {state, state->follow(state->start)};
}

const std::uint8_t* Table::locate(int field, std::size_t bytes) const {
  const std::size_t offset = field_offset(start_, field);
  if (offset == 0) return nullptr;
  file_->check(file_->verifier.VerifyFieldStruct(start_, offset, bytes, 1), "a field of the table", start_);
  if (type_ != nullptr) file_->read_fields.insert(start_ + offset);
  return start_ + offset;
}

std::vector<std::string> Table::unread_fields() const {
  constexpr int most_fields = 64;
  std::vector<std::string> names;
  for (int field = 0; field < most_fields; ++field) {
    const std::size_t offset = field_offset(start_, field);
    if (offset == 0 || file_->read_fields.contains(start_ + offset)) continue;
    const bool is_known = type_ != nullptr && field < std::ssize(type_->fields);
    if (!is_known || !type_->fields[field].empty())
      names.push_back(is_known ? std::string(type_->fields[field]) : std::to_string(field));
  }
  return names;
}

const std::uint8_t* Table::follow(int field) const {
  const std::uint8_t* address = locate(field, sizeof(flatbuffers::uoffset_t));
  return address != nullptr ? file_->follow(address) : nullptr;
}

Tensor Table::vector(int field, DType dtype) const {
  const std::uint8_t* start = follow(field);
  if (start == nullptr) return {dtype, {0}, nullptr};
  file_->check(file_->verifier.VerifyVectorOrString(start, size_of(dtype)), "the list", start);
  const auto length = flatbuffers::ReadScalar<flatbuffers::uoffset_t>(start);
  return {dtype, {length}, file_->bytes.share(start + sizeof length)};
}

Integers Table::integers(int field) const {
  const Tensor list = vector(field, DType::i32);
  if (list.elements() == 0) return {};
  file_->spend(list.elements());
  return list.integers();
}

std::string_view Table::text(int field) const {
  const Tensor letters = vector(field, DType::u8);
  if (letters.elements() == 0) return {};
  file_->spend(letters.elements());
  return {reinterpret_cast<const char*>(letters.data()), static_cast<std::size_t>(letters.elements())};
}

Table Table::child(int field) const {
  const std::uint8_t* start = follow(field);
  return start != nullptr ? Table(file_, start) : Table();
}

Table Table::union_member(int field, std::span<const TableType* const> members) const {
  const std::size_t kind = scalar<std::uint8_t>(field - 1, 0);
  Table member = child(field);
  if (kind < members.size()) member.type_ = members[kind];
  return member;
}

std::vector<Table> Table::children(int field) const {
  const Tensor offsets = vector(field, DType::u32);
  if (offsets.elements() == 0) return {};
  file_->spend(offsets.bytes());
  const auto* first = reinterpret_cast<const std::uint8_t*>(offsets.data());
  return mapped(count_from(0, offsets.elements()), [&](std::int64_t i) {
    return Table(file_, file_->follow(first + (i * sizeof(flatbuffers::uoffset_t))));
  });
}

}  // namespace ingot::tflite
