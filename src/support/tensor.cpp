#include "support/tensor.hpp"

#include <cstdlib>

namespace ingot {
namespace {

Integers strides_of(const Integers& shape) { return *to_integers(dense_strides(to_shape(shape))); }

template <class Number>
Tensor tensor_of(DType dtype, Integers shape, const std::vector<Number>& values) {
  return Tensor::create(dtype, std::move(shape), [&](std::span<std::byte> memory) {
    const std::size_t size = size_of(dtype);
    invariant(memory.size() == values.size() * size, "a tensor's values do not match its shape");
    const auto write = [&](const auto& encode) {
      for (std::size_t i = 0; i < values.size(); ++i) {
        const auto element = encode(values[i]);
        std::memcpy(&memory[i * size], &element, size);
      }
    };
    if (is_narrow(dtype)) return write([&](Number value) { return encode_narrow(dtype, value); });
    with_native_type(dtype, [&]<class T>(T) { write([](Number value) { return static_cast<T>(value); }); });
  });
}

template <class Number>
std::vector<Number> values_of(const Tensor& tensor) {
  const Tensor source = tensor.dense();
  const std::size_t size = size_of(source.dtype());
  std::vector<Number> values(source.elements());
  const auto read = [&](auto element, const auto& decode) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      std::memcpy(&element, source.data() + (i * size), size);
      // NOLINTNEXTLINE(bugprone-signed-char-misuse): an i8 is a number
      values[i] = static_cast<Number>(decode(element));
    }
  };
  if (is_narrow(source.dtype())) {
    read(std::uint32_t{}, [&](std::uint32_t bits) { return decode_narrow(source.dtype(), bits); });
  } else if (source.dtype() == DType::boolean) {
    read(std::uint8_t{}, [](std::uint8_t byte) { return byte != 0; });
  } else {
    with_native_type(source.dtype(), [&]<class T>(T zero) { read(zero, [](T element) { return element; }); });
  }
  return values;
}

}  // namespace

Tensor::Tensor(DType dtype, Integers shape, std::shared_ptr<const std::byte> data)
    : Tensor(dtype, std::move(shape), {}, std::move(data)) {
  strides_ = strides_of(shape_);
}

Tensor::Tensor(DType dtype, Integers shape, Integers strides, std::shared_ptr<const std::byte> data)
    : dtype_(dtype),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      elements_(type().bytes().value() / size_of(dtype)),
      data_(std::move(data)) {}

Tensor Tensor::create(DType dtype, Integers shape, FunctionRef<void(std::span<std::byte>)> fill) {
  constexpr std::int64_t alignment = 64;
  const TensorType type{dtype, to_shape(shape)};
  const std::size_t bytes = type.bytes().value();
  auto* memory = static_cast<std::byte*>(std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment));
  if (memory == nullptr) fail("out of memory for a tensor of type {} ({} bytes)", type, bytes);
  std::shared_ptr<const std::byte> data(memory, std::free);
  fill({memory, bytes});
  return {dtype, std::move(shape), std::move(data)};
}

Tensor Tensor::of_integers(DType dtype, Integers shape, const Integers& values) {
  return tensor_of(dtype, std::move(shape), values);
}

Tensor Tensor::of_reals(DType dtype, Integers shape, const std::vector<double>& values) {
  return tensor_of(dtype, std::move(shape), values);
}

bool Tensor::is_dense() const {
  std::int64_t expected = 1;
  for (std::size_t axis = shape_.size(); elements_ != 0 && axis-- > 0; expected *= shape_[axis]) {
    if (shape_[axis] != 1 && strides_[axis] != expected) return false;
  }
  return true;
}

bool Tensor::is_splat() const {
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    if (shape_[axis] != 1 && strides_[axis] != 0) return false;
  }
  return elements_ != 0;
}

Tensor Tensor::view(Integers shape, Integers strides, std::int64_t offset) const {
  return {dtype_, std::move(shape), std::move(strides), {data_, data() + (offset * size_of(dtype_))}};
}

Tensor Tensor::dense() const { return is_dense() ? *this : copy(); }

Tensor Tensor::copy() const {
  return create(dtype_, shape_, [&](std::span<std::byte> memory) { copy_to(memory.data()); });
}

Integers Tensor::integers() const {
  invariant(!is_float(dtype_), "a float tensor is read as integers");
  return values_of<std::int64_t>(*this);
}

std::vector<double> Tensor::reals() const { return values_of<double>(*this); }

bool operator==(const Tensor& left, const Tensor& right) {
  if (left.dtype() != right.dtype() || left.shape() != right.shape()) return false;
  if (left.elements() == 0 || (left.data() == right.data() && left.strides() == right.strides())) return true;
  // A full comparison may copy both tensors, so the first elements are compared first.
  if (std::memcmp(left.data(), right.data(), size_of(left.dtype())) != 0) return false;
  if (left.is_splat() && right.is_splat()) return true;
  return std::memcmp(left.dense().data(), right.dense().data(), left.bytes()) == 0;
}

}  // namespace ingot
