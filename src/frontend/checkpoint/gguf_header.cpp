#include "frontend/checkpoint/gguf_header.hpp"

#include <array>
#include <bit>
#include <utility>

#include "frontend/checkpoint/readers.hpp"
#include "frontend/checkpoint/stored_file.hpp"
#include "ir/ops/blocks/block_format.hpp"
#include "runtime/system/input_file.hpp"
#include "support/context.hpp"
#include "support/letter_case.hpp"

namespace ingot::checkpoint {
namespace {

enum class Use : std::uint8_t {
  weight,
  buffer,  ///< The tensor is an error only if the model reads it.
  refused,
};

struct GgmlType {
  std::uint32_t number;
  std::string_view name;
  Use use = Use::refused;
};

// clang-format off
constexpr auto ggml_types = std::to_array<GgmlType>({
    {0, "F32", Use::weight},     {1, "F16", Use::weight},     {30, "BF16", Use::weight},
    {2, "Q4_0", Use::weight},    {3, "Q4_1", Use::weight},    {6, "Q5_0", Use::weight},
    {7, "Q5_1", Use::weight},    {8, "Q8_0", Use::weight},    {10, "Q2_K", Use::weight},
    {11, "Q3_K", Use::weight},   {12, "Q4_K", Use::weight},   {13, "Q5_K", Use::weight},
    {14, "Q6_K", Use::weight},   {20, "IQ4_NL", Use::weight}, {23, "IQ4_XS", Use::weight},
    {39, "MXFP4", Use::weight},
    {24, "I8", Use::buffer},     {25, "I16", Use::buffer},    {26, "I32", Use::buffer},
    {27, "I64", Use::buffer},    {28, "F64", Use::buffer},
    {4, "Q4_2"},        {5, "Q4_3"},        {9, "Q8_1"},        {15, "Q8_K"},     {16, "IQ2_XXS"},
    {17, "IQ2_XS"},     {18, "IQ3_XXS"},    {19, "IQ1_S"},      {21, "IQ3_S"},    {22, "IQ2_S"},
    {29, "IQ1_M"},      {31, "Q4_0_4_4"},   {32, "Q4_0_4_8"},   {33, "Q4_0_8_8"}, {34, "TQ1_0"},
    {35, "TQ2_0"},      {36, "IQ4_NL_4_4"}, {37, "IQ4_NL_4_8"}, {38, "IQ4_NL_8_8"},
    {40, "NVFP4"},      {41, "Q1_0"},       {42, "Q2_0"},       {43, "F8_E4M3"},
});
// clang-format on

enum class MetadataType : std::uint32_t {
  u8,
  i8,
  u16,
  i16,
  u32,
  i32,
  f32,
  boolean,
  string,
  array,
  u64,
  i64,
  f64
};

[[noreturn]] void refuse_ggml_type(std::string_view type) {
  std::vector<std::string> supported;
  for (const GgmlType& known : ggml_types) {
    if (known.use == Use::weight) supported.emplace_back(known.name);
  }
  fail("it has the type {}, which Ingot does not support; choose a file with only {}", type, join(supported));
}

/// Reads a file in order through a buffer. It also keeps a budget of the memory that the parsed header takes,
/// since in a large file a damaged count can ask for gigabytes and yet stay within the file.
class HeaderCursor {
 public:
  explicit HeaderCursor(const runtime::InputFile& file) : file_(file) {}

  std::uint64_t position() const { return position_; }

  template <class Number>
  Number number() {
    Number value;
    take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }

  std::string string() { return std::string(take(count(1, 1))); }

  /// Reads a number of items, each of which takes at least `file_bytes` in the file and `memory_bytes` once
  /// it is parsed.
  std::uint64_t count(std::uint64_t file_bytes, std::uint64_t memory_bytes) {
    const auto items = number<std::uint64_t>();
    if (items > (file_.size() - position_) / file_bytes)
      fail("the file is cut short or damaged: a count of {} reaches past its end", items);
    charge(items * memory_bytes);
    return items;
  }

  void charge(std::uint64_t memory_bytes) {
    if (memory_bytes > budget_)
      fail("the file is damaged: its header would take more than {} MB", most_memory_bytes / 1'000'000);
    budget_ -= memory_bytes;
  }

 private:
  /// The header of a model with 262,144 tokens and their merges takes about 40 MB.
  static constexpr std::uint64_t most_memory_bytes = 256'000'000;
  static constexpr std::uint64_t buffer_bytes = 256 << 10;

  std::string_view take(std::uint64_t bytes) {
    const std::uint64_t remaining = file_.size() - position_;
    if (bytes > remaining)
      fail("the file is cut short: it ends inside its header, after {} bytes", file_.size());
    if (position_ + bytes > buffer_start_ + buffer_.size()) {
      buffer_start_ = position_;
      buffer_.resize(std::min(std::max(bytes, buffer_bytes), remaining));
      file_.read(position_, std::as_writable_bytes(std::span(buffer_)));
    }
    return std::string_view(buffer_).substr(std::exchange(position_, position_ + bytes) - buffer_start_,
                                            bytes);
  }

  const runtime::InputFile& file_;
  std::uint64_t position_ = 0;
  std::string buffer_;
  std::uint64_t buffer_start_ = 0;
  std::uint64_t budget_ = most_memory_bytes;
};

class GgufParser {
 public:
  explicit GgufParser(const std::filesystem::path& path)
      : file_(std::make_shared<const StoredFile>(path)), input_(path), cursor_(input_) {}

  Checkpoint parse() && {
    check_version();
    const std::uint64_t tensor_count = cursor_.count(24, entry_bytes);
    const std::uint64_t metadata_count = cursor_.count(13, entry_bytes);
    for (std::uint64_t i = 0; i < metadata_count; ++i) {
      const std::string key = read_name();
      in_context([&] { return "metadata " + quote(key); },
                 [&] { read_value(key, cursor_.number<MetadataType>()); });
    }
    for (std::uint64_t i = 0; i < tensor_count; ++i) {
      const std::string name = read_name();
      in_context([&] { return "tensor " + quote(name); }, [&] { read_tensor(name); });
    }
    place_tensors();
    return std::move(result_);
  }

 private:
  /// About the memory of one setting or tensor, without its name and items.
  static constexpr std::uint64_t entry_bytes = 256;
  /// This also bounds the recursion into nested arrays, each level of which lengthens the key.
  static constexpr std::size_t most_name_bytes = 1024;
  static constexpr std::uint32_t most_dims = 4;
  static constexpr std::int64_t default_alignment = 32;

  void check_version() {
    constexpr std::uint32_t magic = 0x46554747;  // "GGUF"
    if (input_.size() == 0) fail("the file is empty");
    if (cursor_.number<std::uint32_t>() != magic)
      fail("it is not a GGUF file; a language model is a GGUF file, or a folder that holds config.json");
    const auto version = cursor_.number<std::uint32_t>();
    if (version != 0 && version % (1 << 24) == 0)
      fail("the file is big-endian, and Ingot reads only little-endian GGUF");
    if (version != 2 && version != 3)
      fail("the file has GGUF version {}, and Ingot reads versions 2 and 3", version);
  }

  static void check_name(const std::string& name) {
    if (name.size() > most_name_bytes) fail("the file is damaged: a name has {} bytes", name.size());
  }

  std::string read_name() {
    std::string name = cursor_.string();
    check_name(name);
    return name;
  }

  /// Calls `use` with a zero of the C++ type that a number or a boolean is stored as.
  static Setting with_stored_type(MetadataType type, const auto& use) {
    switch (type) {
      case MetadataType::boolean:
      case MetadataType::u8: return use(std::uint8_t{});
      case MetadataType::i8: return use(std::int8_t{});
      case MetadataType::u16: return use(std::uint16_t{});
      case MetadataType::i16: return use(std::int16_t{});
      case MetadataType::u32: return use(std::uint32_t{});
      case MetadataType::i32: return use(std::int32_t{});
      case MetadataType::u64: return use(std::uint64_t{});
      case MetadataType::i64: return use(std::int64_t{});
      case MetadataType::f32: return use(float{});
      case MetadataType::f64: return use(double{});
      default: fail("the file is damaged: {} is not a type of metadata", static_cast<std::uint32_t>(type));
    }
  }

  Setting read_scalar(MetadataType type) {
    if (type == MetadataType::string) return cursor_.string();
    if (type == MetadataType::boolean) return cursor_.number<std::uint8_t>() != 0;
    return with_stored_type(type, [&]<class Number>(Number) -> Setting {
      const auto value = cursor_.number<Number>();
      if constexpr (std::integral<Number>) {
        if (std::in_range<std::int64_t>(value)) return static_cast<std::int64_t>(value);
      }
      return static_cast<double>(value);
    });
  }

  Setting read_array(MetadataType item_type) {
    if (item_type == MetadataType::string) {
      const std::uint64_t count = cursor_.count(sizeof(std::uint64_t), sizeof(std::string));
      std::vector<std::string> strings;
      strings.reserve(count);
      while (strings.size() < count) strings.push_back(cursor_.string());
      return strings;
    }
    return with_stored_type(item_type, [&]<class Number>(Number) -> Setting {
      std::vector<double> numbers(cursor_.count(sizeof(Number), sizeof(double)));
      for (double& number : numbers) number = static_cast<double>(cursor_.number<Number>());
      return numbers;
    });
  }

  void read_value(const std::string& key, MetadataType type) {
    const auto add = [&](Setting value) {
      if (!result_.settings.emplace(key, std::move(value)).second) fail("it appears twice");
    };
    if (type != MetadataType::array) return add(read_scalar(type));
    const auto item_type = cursor_.number<MetadataType>();
    if (item_type != MetadataType::array) return add(read_array(item_type));
    check_name(key);
    const std::uint64_t count = cursor_.count(12, entry_bytes + key.size());
    for (std::uint64_t i = 0; i < count; ++i) read_value(fmt::format("{}.{}", key, i), item_type);
  }

  /// Returns dims whose product, times any block's bytes, cannot overflow.
  Integers read_shape() {
    constexpr std::uint64_t most_elements = std::uint64_t{1} << 56;
    const auto rank = cursor_.number<std::uint32_t>();
    if (rank > most_dims) fail("the file is damaged: the tensor has {} dims", rank);
    Integers shape(rank);
    std::uint64_t elements = 1;
    for (std::uint32_t axis = rank; axis-- > 0;) {
      const auto dim = cursor_.number<std::uint64_t>();
      if (dim > most_elements / elements) fail("the file is damaged: the tensor has an impossible shape");
      elements *= std::max<std::uint64_t>(dim, 1);
      shape[axis] = static_cast<std::int64_t>(dim);
    }
    return shape;
  }

  /// Adds a tensor, whose offset counts from the start of the data until `place_tensors`.
  void read_tensor(const std::string& name) {
    if (result_.tensors.contains(name) || result_.other_tensors.contains(name)) fail("it appears twice");
    Integers shape = read_shape();
    const auto type_number = cursor_.number<std::uint32_t>();
    const auto offset = cursor_.number<std::int64_t>();

    const auto* type = std::ranges::find(ggml_types, type_number, &GgmlType::number);
    if (type == ggml_types.end()) refuse_ggml_type(fmt::format("number {}", type_number));
    if (type->use == Use::refused) refuse_ggml_type(type->name);
    if (type->use == Use::buffer || contains(shape, 0)) {
      result_.other_tensors[name] =
          type->use == Use::buffer ? in_lower_case(std::string(type->name)) : "empty";
      return;
    }
    const ops::BlockFormat* format = ops::block_format_named(in_lower_case(std::string(type->name)));
    invariant(format != nullptr, "a ggml type is missing from the table of block formats");
    const std::int64_t depth = shape.empty() ? 1 : shape.back();
    if (depth % format->elements != 0)
      fail("its rows of {} values are not whole {} blocks of {}", depth, type->name, format->elements);
    result_.tensors[name] = {name, format, std::move(shape), file_, offset};
  }

  std::int64_t alignment() const {
    const auto* setting = find_setting<std::int64_t>(result_.settings, "general.alignment");
    const std::int64_t bytes = setting != nullptr ? *setting : default_alignment;
    if (!std::in_range<std::uint32_t>(bytes) || !std::has_single_bit(static_cast<std::uint32_t>(bytes)))
      fail("general.alignment is {}, but must be a power of two", bytes);
    return bytes;
  }

  /// Checks that the tensors are aligned, disjoint and within the file, and makes their offsets absolute.
  void place_tensors() {
    const std::int64_t unit = alignment();
    const auto data_start = static_cast<std::int64_t>(runtime::round_up(cursor_.position(), unit));
    const std::int64_t data_bytes = static_cast<std::int64_t>(input_.size()) - data_start;

    std::vector<StoredTensor*> in_order;
    in_order.reserve(result_.tensors.size());
    for (auto& [name, tensor] : result_.tensors) in_order.push_back(&tensor);
    std::ranges::sort(in_order, {}, &StoredTensor::offset);
    std::int64_t end = 0;
    for (StoredTensor* tensor : in_order) {
      if (tensor->offset < end || tensor->offset % unit != 0)
        fail("the file is damaged: the tensor {} is misaligned or overlaps another", quote(tensor->name));
      if (tensor->offset > data_bytes - tensor->bytes()) {
        fail("the file is cut short or damaged: it has {} bytes, and the tensor {} lies beyond them",
             input_.size(), quote(tensor->name));
      }
      end = tensor->offset + tensor->bytes();
      tensor->offset += data_start;
    }
  }

  std::shared_ptr<const StoredFile> file_;
  runtime::InputFile input_;
  HeaderCursor cursor_;
  Checkpoint result_{.is_gguf = true};
};

}  // namespace

Checkpoint read_gguf_header(const std::filesystem::path& path) {
  GgufParser parser(path);
  return in_context([&] { return path.string(); }, [&] { return std::move(parser).parse(); });
}

}  // namespace ingot::checkpoint
