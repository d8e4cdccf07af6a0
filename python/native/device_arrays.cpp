// Exchanges arrays with other libraries through DLPack, without copying.
//
// A run waits for the default stream before it reads a device's memory, and is complete when it returns. So a
// producer is asked to make its array ready on that stream, and a consumer's stream has nothing to wait for.
#include "device_arrays.hpp"

#include <dlpack/dlpack.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

namespace ingot::python {
namespace {

using namespace nb::literals;
using Pair = std::pair<int, int>;
using Strides = std::vector<std::int64_t>;

/// CUDA's default stream, as the argument `stream` of `__dlpack__`.
constexpr int default_stream = 1;

/// The name of a capsule that holds a `Managed`. A consumer that takes ownership renames the capsule.
template <class Managed>
constexpr const char* capsule_name =
    std::is_same_v<Managed, DLManagedTensor> ? "dltensor" : "dltensor_versioned";

struct ElementType {
  DType dtype;
  DLDataType type;
};

/// Dtypes narrower than a byte are missing, because DLPack packs them and Ingot does not.
constexpr auto element_types = std::to_array<ElementType>({
    {DType::i8, {kDLInt, 8, 1}},
    {DType::i16, {kDLInt, 16, 1}},
    {DType::i32, {kDLInt, 32, 1}},
    {DType::i64, {kDLInt, 64, 1}},
    {DType::u8, {kDLUInt, 8, 1}},
    {DType::u16, {kDLUInt, 16, 1}},
    {DType::u32, {kDLUInt, 32, 1}},
    {DType::u64, {kDLUInt, 64, 1}},
    {DType::f16, {kDLFloat, 16, 1}},
    {DType::f32, {kDLFloat, 32, 1}},
    {DType::f64, {kDLFloat, 64, 1}},
    {DType::bf16, {kDLBfloat, 16, 1}},
    {DType::boolean, {kDLBool, 8, 1}},
    {DType::f8e4m3fn, {kDLFloat8_e4m3fn, 8, 1}},
    {DType::f8e4m3fnuz, {kDLFloat8_e4m3fnuz, 8, 1}},
    {DType::f8e5m2, {kDLFloat8_e5m2, 8, 1}},
    {DType::f8e5m2fnuz, {kDLFloat8_e5m2fnuz, 8, 1}},
    {DType::f8e8m0, {kDLFloat8_e8m0fnu, 8, 1}},
});

Strides dense_strides(const Array::Shape& shape) {
  Strides strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Array moved(const Array& array, Place place) {
  return without_gil([&] { return array.to(place); });
}

// From other libraries.

nb::object ask_for_capsule(nb::handle object) {
  const nb::object method = object.attr("__dlpack__");
  const nb::object stream = is_on_cuda(object) ? nb::cast(default_stream) : nb::none();
  try {
    return method("stream"_a = stream, "max_version"_a = Pair(DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return method("stream"_a = stream);
  }
}

/// Returns what a capsule holds, or null if that is not a `Managed`.
template <class Managed>
Managed* contents_of(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, capsule_name<Managed>) == 0) return nullptr;
  return static_cast<Managed*>(PyCapsule_GetPointer(capsule, capsule_name<Managed>));
}

/// Borrows a capsule's tensor. The capsule keeps its name, and so still frees the tensor. Ingot only reads,
/// so no flag matters.
const DLTensor& tensor_in(nb::handle capsule, const Port& port) {
  if (const auto* managed = contents_of<DLManagedTensor>(capsule.ptr())) return managed->dl_tensor;
  const auto* managed = contents_of<DLManagedTensorVersioned>(capsule.ptr());
  if (managed == nullptr || managed->version.major != DLPACK_MAJOR_VERSION)
    refuse(port, "gives no capsule of DLPack 0 or 1");
  return managed->dl_tensor;
}

bool is_dense(const Array& array, const std::int64_t* strides) {
  if (strides == nullptr || array.size() == 0) return true;
  const Strides dense = dense_strides(array.shape());
  for (std::size_t axis = 0; axis < dense.size(); ++axis) {
    if (array.shape()[axis] > 1 && strides[axis] != dense[axis]) return false;
  }
  return true;
}

/// Makes a strided array dense. It copies all the memory that the elements span to the host, and orders them
/// there.
Array gather(const Array& array, const std::int64_t* strides, std::int64_t element_bytes) {
  const Array::Shape& shape = array.shape();
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    (strides[axis] < 0 ? lowest : highest) += strides[axis] * (shape[axis] - 1);
  const auto* start = static_cast<const std::byte*>(array.address()) + (lowest * element_bytes);
  const Array span = Array::view(array.dtype(), {highest - lowest + 1}, start, {}, array.place()).to({});

  std::vector<std::byte> dense;
  dense.reserve(array.size() * element_bytes);
  Array::Shape index(shape.size());
  for (std::int64_t position = -lowest; dense.size() < array.size() * element_bytes;) {
    const auto element = span.bytes().subspan(position * element_bytes, element_bytes);
    dense.insert(dense.end(), element.begin(), element.end());
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      position += strides[axis];
      if (++index[axis] < shape[axis]) break;
      position -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return Array::copy(array.dtype(), shape, dense).to(array.place());
}

// To other libraries.

/// Lends an array in a capsule. The deleter needs no GIL and calls no driver while the model lives, so any
/// thread may call it.
template <class Managed>
nb::object capsule_of(const Array& array, DLDataType type) {
  struct Loan {
    Array array;
    Array::Shape shape = array.shape();
    Strides strides = dense_strides(shape);
    Managed managed{.dl_tensor = {.device = {kDLCUDA}}};
  };
  auto* loan = new Loan{array};
  loan->managed.manager_ctx = loan;
  loan->managed.deleter = [](Managed* managed) { delete static_cast<Loan*>(managed->manager_ctx); };
  loan->managed.dl_tensor = {.data = array.size() > 0 ? const_cast<void*>(array.address()) : nullptr,
                             .device = {kDLCUDA, array.place().number},
                             .ndim = static_cast<std::int32_t>(array.shape().size()),
                             .dtype = type,
                             .shape = loan->shape.data(),
                             .strides = loan->strides.data()};
  return nb::steal(PyCapsule_New(&loan->managed, capsule_name<Managed>, [](PyObject* capsule) {
    if (auto* unused = contents_of<Managed>(capsule)) unused->deleter(unused);
  }));
}

Pair device_of(const Array& array) { return {kDLCUDA, array.place().number}; }

nb::object copy_to_numpy(const Array& array) { return to_numpy(moved(array, {})); }

nb::object lend(const Array& array, nb::handle /*stream*/, std::optional<Pair> max_version,
                std::optional<Pair> device, std::optional<bool> copy) {
  if (device && device->first == kDLCPU && copy != false)
    return copy_to_numpy(array).attr("__dlpack__")("max_version"_a = max_version);
  if (device && device != device_of(array))
    throw nb::buffer_error("a DeviceArray goes only to its own device, or as a copy to the host");
  const auto* element = std::ranges::find(element_types, array.dtype(), &ElementType::dtype);
  if (element == element_types.end())
    throw nb::buffer_error(("DLPack cannot carry " + name_of(array.dtype()) + "; use numpy()").c_str());

  const Array lent = copy == true ? moved(moved(array, {}), array.place()) : array;
  if (!max_version || max_version->first < 1) return capsule_of<DLManagedTensor>(lent, element->type);
  nb::object capsule = capsule_of<DLManagedTensorVersioned>(lent, element->type);
  auto* managed = contents_of<DLManagedTensorVersioned>(capsule.ptr());
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = copy == true ? DLPACK_FLAG_BITMASK_IS_COPIED : 0;
  return capsule;
}

/// NumPy itself converts the result to the dtype that it has asked for.
nb::object as_numpy(const Array& array, nb::handle /*dtype*/, std::optional<bool> copy) {
  if (copy == false) throw nb::value_error("a DeviceArray cannot become a NumPy array without a copy");
  return copy_to_numpy(array);
}

nb::str describe(const Array& array) {
  return nb::str("DeviceArray({}{}, cuda:{})")
      .format(name_of(array.dtype()).c_str(), array.shape(), array.place().number);
}

}  // namespace

void bind_device_array(nb::module_& module) {
  nb::class_<Array>(module, "DeviceArray", "An output in a CUDA device's memory. `from_dlpack` shares it.")
      .def_prop_ro("shape", [](const Array& array) { return nb::tuple(nb::cast(array.shape())); })
      .def_prop_ro("dtype", [](const Array& array) { return to_numpy(array.dtype()); })
      .def("numpy", &copy_to_numpy, "Copies it to the host.")
      .def("__array__", &as_numpy, "dtype"_a = nb::none(), "copy"_a = nb::none())
      .def("__dlpack_device__", &device_of)
      .def("__dlpack__", &lend, nb::kw_only(), "stream"_a = nb::none(), "max_version"_a = nb::none(),
           "dl_device"_a = nb::none(), "copy"_a = nb::none())
      .def("__repr__", &describe);
}

nb::object to_python(Array array) {
  return array.place().is_host() ? to_numpy(std::move(array)) : nb::cast(std::move(array));
}

bool is_on_cuda(nb::handle object) {
  if (nb::isinstance<Array>(object)) return true;
  const nb::object method = nb::getattr(object, "__dlpack_device__", nb::none());
  return !method.is_none() && nb::object(method()[0]).equal(nb::int_(int{kDLCUDA}));
}

Array from_dlpack(nb::handle object, const Port& port, nb::object& keeper) {
  if (nb::isinstance<Array>(object)) return nb::cast<const Array&>(object);
  keeper = PyCapsule_CheckExact(object.ptr()) ? nb::borrow(object) : ask_for_capsule(object);
  const DLTensor& tensor = tensor_in(keeper, port);
  const auto* element = std::ranges::find_if(element_types, [&](const ElementType& each) {
    return each.type.code == tensor.dtype.code && each.type.bits == tensor.dtype.bits &&
           tensor.dtype.lanes == 1;
  });
  if (element == element_types.end()) {
    refuse(port, "has a dtype that Ingot lacks (DLPack's code " + std::to_string(tensor.dtype.code) +
                     ", of " + std::to_string(tensor.dtype.bits) + " bits)");
  }
  const bool is_host = tensor.device.device_type == kDLCPU;
  if (!is_host && tensor.device.device_type != kDLCUDA)
    refuse(port, "is neither on the host nor on a CUDA device");
  Array array = Array::view(element->dtype, Array::Shape(tensor.shape, tensor.shape + tensor.ndim),
                            static_cast<const std::byte*>(tensor.data) + tensor.byte_offset, {},
                            is_host ? Place{} : Place{Place::Kind::cuda, tensor.device.device_id});
  if (is_dense(array, tensor.strides)) return array;
  return without_gil([&] { return gather(array, tensor.strides, tensor.dtype.bits / 8); });
}

}  // namespace ingot::python
