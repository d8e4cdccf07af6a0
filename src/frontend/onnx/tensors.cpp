#include "frontend/onnx/tensors.hpp"

#include <array>
#include <charconv>

#include "support/packed_bits.hpp"

namespace ingot::onnx {
namespace {

namespace fs = std::filesystem;

struct DataType {
  std::string_view name;
  std::optional<DType> dtype;
};

/// Indexed by the numbers of TensorProto.DataType.
constexpr auto data_types = std::to_array<DataType>({
    {"undefined"},
    {"float", DType::f32},
    {"uint8", DType::u8},
    {"int8", DType::i8},
    {"uint16", DType::u16},
    {"int16", DType::i16},
    {"int32", DType::i32},
    {"int64", DType::i64},
    {"string"},
    {"bool", DType::boolean},
    {"float16", DType::f16},
    {"double", DType::f64},
    {"uint32", DType::u32},
    {"uint64", DType::u64},
    {"complex64"},
    {"complex128"},
    {"bfloat16", DType::bf16},
    {"float8e4m3fn", DType::f8e4m3fn},
    {"float8e4m3fnuz", DType::f8e4m3fnuz},
    {"float8e5m2", DType::f8e5m2},
    {"float8e5m2fnuz", DType::f8e5m2fnuz},
    {"uint4", DType::u4},
    {"int4", DType::i4},
    {"float4e2m1", DType::f4e2m1},
    {"float8e8m0", DType::f8e8m0},
    {"uint2", DType::u2},
    {"int2", DType::i2},
    {"float6e2m3", DType::f6e2m3},
    {"float6e3m2", DType::f6e3m2},
});

/// Returns the bits that each element takes in the file. A 6-bit float takes a byte if it is stored as a
/// varint.
int stored_bits(const TensorProto& tensor, DType dtype) {
  const int bits = traits(dtype).bits;
  return bits == 6 && !tensor.integers.empty() ? 8 : bits;
}

std::size_t external_number(const TensorProto& tensor, std::string_view key, std::size_t fallback) {
  const auto entry = tensor.external_data.find(key);
  if (entry == tensor.external_data.end()) return fallback;
  const std::string_view text = entry->second;
  std::size_t number = 0;
  const auto [end, fault] = std::from_chars(text.begin(), text.end(), number);
  if (fault != std::errc() || end != text.end())
    fail("the {} of its external data is {}, not a number of bytes", key, quote(text));
  return number;
}

bool is_inside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

/// The limit on a sparse tensor's dense size, since a few bytes of a file can ask for any.
constexpr std::int64_t most_sparse_bytes = std::int64_t{1} << 31;

/// Returns the row-major position of each value of a sparse tensor. `indices` holds either such positions or
/// rows of coordinates.
Integers positions_of(const Tensor& indices, const Integers& dims, std::int64_t count) {
  const bool is_flat = indices.shape() == Integers{count};
  if (indices.dtype() != DType::i64 || (!is_flat && indices.shape() != Integers{count, std::ssize(dims)}))
    fail("indices of type {} cannot place {} values in {}", indices.type(), count, to_shape(dims));
  const Integers extents = is_flat ? Integers{product(to_shape(dims)).value()} : dims;
  const Integers coordinates = indices.integers();
  Integers positions(count);
  for (std::size_t i = 0; i < coordinates.size(); ++i) {
    const std::int64_t extent = extents[i % extents.size()];
    if (coordinates[i] < 0 || coordinates[i] >= extent) fail("its index {} is out of range", coordinates[i]);
    std::int64_t& position = positions[i / extents.size()];
    position = (position * extent) + coordinates[i];
  }
  return positions;
}

}  // namespace

DType to_dtype(std::int64_t data_type) {
  if (data_type < 0 || data_type >= std::ssize(data_types)) fail("data type {} is not supported", data_type);
  const auto& [name, dtype] = data_types[data_type];
  if (!dtype) fail("the data type {} is not supported", name);
  return *dtype;
}

Shape checked_shape(const Integers& dims) {
  if (dims.size() > highest_rank) fail("it has {} axes, and the limit is {}", dims.size(), highest_rank);
  for (const std::int64_t dim : dims) {
    if (dim < dim_range.low || dim > dim_range.high) fail("{} is not a possible shape", to_string(dims));
  }
  return to_shape(dims);
}

Tensor TensorReader::read(const TensorProto& tensor) {
  if (!tensors_.contains(&tensor)) tensors_.emplace(&tensor, decode(tensor));
  return tensors_.at(&tensor);
}

Tensor TensorReader::read(const SparseTensorProto& sparse) {
  if (!tensors_.contains(&sparse.values)) tensors_.emplace(&sparse.values, densify(sparse));
  return tensors_.at(&sparse.values);
}

Tensor TensorReader::decode(const TensorProto& tensor) {
  const TensorType type{to_dtype(tensor.data_type), checked_shape(tensor.dims)};
  const int bits = stored_bits(tensor, type.dtype);
  const std::size_t needed = (bits < 8 ? ceil_divide(type.elements() * bits, 8) : type.bytes()).value();
  const SharedBytes data =
      tensor.is_external ? external_data(tensor, needed) : embedded_data(tensor, type.dtype);
  if (data.size != needed) fail("it has {} bytes of data, but {} takes {}", data.size, type, needed);
  if (bits < 8) return unpack_bits(data.data.get(), type.dtype, tensor.dims);
  const Tensor view(type.dtype, tensor.dims, data.data);
  // Kernels rely on a boolean's byte being 0 or 1.
  return type.dtype == DType::boolean ? Tensor::of_integers(type.dtype, tensor.dims, view.integers()) : view;
}

/// ONNX stores a sparse tensor in coordinate (COO) format.
Tensor TensorReader::densify(const SparseTensorProto& sparse) {
  const Tensor values = decode(sparse.values).dense();
  const TensorType type{values.dtype(), checked_shape(sparse.dims)};
  if (type.bytes().value() > most_sparse_bytes)
    fail("as {} it would take {} bytes, and the limit for a sparse tensor is {}", type, type.bytes(),
         most_sparse_bytes);

  const Integers positions = values.elements() == 0
                                 ? Integers()
                                 : positions_of(decode(sparse.indices), sparse.dims, values.elements());
  const std::int64_t size = size_of(type.dtype);
  return Tensor::create(type.dtype, sparse.dims, [&](std::span<std::byte> dense) {
    std::ranges::fill(dense, std::byte{0});
    for (std::size_t i = 0; i < positions.size(); ++i)
      std::copy_n(values.data() + (i * size), size, &dense[positions[i] * size]);
  });
}

SharedBytes TensorReader::embedded_data(const TensorProto& tensor, DType dtype) const {
  const bool has_varints = !tensor.integers.empty();
  const bool takes_varints = tensor.chunks.empty() && dtype != DType::f32 && dtype != DType::f64;
  if ((has_varints && !takes_varints) || tensor.dtype_of_chunks.value_or(dtype) != dtype)
    fail("its data is in a field that is not for {}", dtype);
  if (has_varints) {
    const DType bits = integer_dtype(size_of(dtype), false);
    const Tensor stored = Tensor::of_integers(bits, {std::ssize(tensor.integers)}, tensor.integers);
    return {stored.storage(), static_cast<std::size_t>(stored.bytes())};
  }
  if (tensor.chunks.size() == 1) return {model_.share(tensor.chunks[0].data()), tensor.chunks[0].size()};

  const auto whole = std::make_shared<std::string>();
  for (const std::string_view chunk : tensor.chunks) whole->append(chunk);
  return {{whole, reinterpret_cast<const std::byte*>(whole->data())}, whole->size()};
}

SharedBytes TensorReader::external_data(const TensorProto& tensor, std::size_t needed) {
  const auto location = tensor.external_data.find("location");
  if (location == tensor.external_data.end()) fail("its external data has no location");
  // A length of 0 means that none is given, as in ONNX Runtime. An empty tensor's file is not opened.
  const std::size_t given = external_number(tensor, "length", 0);
  const std::size_t length = given != 0 ? given : needed;
  if (length == 0) return {};
  const fs::path path = resolve(location->second);
  if (!files_.contains(path)) files_.emplace(path, read_file(path));
  const SharedBytes& file = files_.at(path);

  const std::size_t offset = external_number(tensor, "offset", 0);
  if (offset > file.size || length > file.size - offset) {
    fail("its data is the {} bytes from {} on in {}, which has only {} and may be truncated", length, offset,
         quote(location->second), file.size);
  }
  return {file.share(file.data.get() + offset), length};
}

/// A model is not trusted, so it may read only from its own folder, even through symbolic links.
fs::path TensorReader::resolve(std::string_view location) const {
  if (path_.empty()) fail("its data is in the file {}; give the model by its path", quote(location));
  std::error_code fault;
  const fs::path folder = fs::canonical(fs::absolute(path_).parent_path(), fault);
  const fs::path named = (folder / location).lexically_normal();
  if (!fault && fs::path(location).is_relative() && is_inside(named, folder)) {
    fs::path file = fs::canonical(named, fault);
    if (fault) fail("cannot read its data from {}, beside the model: {}", quote(location), fault.message());
    // In a Hugging Face cache, the model and its data are both links into one other folder.
    if (is_inside(file, folder) || file.parent_path() == fs::canonical(path_, fault).parent_path())
      return file;
  }
  fail("its data is in {}, which is outside the model's folder", quote(location));
}

}  // namespace ingot::onnx
