// NumPy's own C API does the work, since it is the quickest way to and from its arrays.
#include "arrays.hpp"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>

#include "device_arrays.hpp"

namespace ingot::python {
namespace {

struct Element {
  DType dtype;
  int number;
  char kind;
  npy_intp bytes;
};

/// NumPy's own dtypes. The package ml_dtypes adds the rest, under the names that `name_of` gives.
constexpr auto elements = std::to_array<Element>({
    {DType::f32, NPY_FLOAT32, 'f', 4},
    {DType::i64, NPY_INT64, 'i', 8},
    {DType::boolean, NPY_BOOL, 'b', 1},
    {DType::i8, NPY_INT8, 'i', 1},
    {DType::i16, NPY_INT16, 'i', 2},
    {DType::i32, NPY_INT32, 'i', 4},
    {DType::u8, NPY_UINT8, 'u', 1},
    {DType::u16, NPY_UINT16, 'u', 2},
    {DType::u32, NPY_UINT32, 'u', 4},
    {DType::u64, NPY_UINT64, 'u', 8},
    {DType::f16, NPY_FLOAT16, 'f', 2},
    {DType::f64, NPY_FLOAT64, 'f', 8},
});

nb::object own(void* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(static_cast<PyObject*>(result));
}

PyArrayObject* as_array(nb::handle object) { return reinterpret_cast<PyArrayObject*>(object.ptr()); }

DType dtype_in(nb::handle array, const Port& port) {
  const auto* found = std::ranges::find_if(elements, [&](const Element& element) {
    return element.kind == PyArray_DESCR(as_array(array))->kind &&
           element.bytes == PyArray_ITEMSIZE(as_array(array));
  });
  if (found != elements.end()) return found->dtype;
  const nb::object dtype = array.attr("dtype");
  // The scalar type has the same name as the dtype, which NumPy takes microseconds to print.
  const auto name = nb::cast<std::string>(dtype.attr("type").attr("__name__"));
  for (auto number = static_cast<int>(DType::bf16); number <= static_cast<int>(DType::u2); ++number) {
    if (name == name_of(static_cast<DType>(number))) return static_cast<DType>(number);
  }
  refuse(port, std::string("has dtype ") + nb::str(dtype).c_str());
}

Array view_of(nb::handle dense, const Port& port) {
  PyArrayObject* array = as_array(dense);
  const npy_intp* shape = PyArray_DIMS(array);
  return Array::view(dtype_in(dense, port), Array::Shape(shape, shape + PyArray_NDIM(array)),
                     PyArray_DATA(array));
}

Array from_any(nb::handle object, const Port& port, nb::object& keeper) {
  if (PyCapsule_CheckExact(object.ptr())) return from_dlpack(object, port, keeper);
  nb::object source = nb::borrow(object);
  if (!PyArray_Check(object.ptr()) && nb::hasattr(object, "__dlpack__")) {
    // PyTorch lends no tensor that records gradients.
    if (nb::getattr(object, "requires_grad", nb::none()).is(nb::bool_(true)))
      source = object.attr("detach")();
    // NumPy's DLPack lacks the narrow floats.
    const bool is_foreign = port.dtype == DType::bf16 || port.dtype >= DType::f8e4m3fn;
    if (is_foreign || is_on_cuda(source)) return from_dlpack(source, port, keeper);
    try {
      source = nb::module_::import_("numpy").attr("from_dlpack")(source);
    } catch (const nb::python_error& error) {
      if (!error.matches(PyExc_Exception)) throw;
      return from_dlpack(source, port, keeper);  // A narrow float may be given for a wider one.
    }
  }
  keeper = own(
      PyArray_CheckFromAny(source.ptr(), nullptr, 0, 0, NPY_ARRAY_CARRAY_RO | NPY_ARRAY_NOTSWAPPED, nullptr));
  return view_of(keeper, port);
}

/// A Python integer has no dtype of its own, so it may stand for a float too.
std::optional<Array> from_integer(nb::handle integer, const Port& port) {
  std::int64_t value = 0;
  if (!nb::try_cast(integer, value)) return std::nullopt;
  const bool is_float = port.dtype >= DType::f16 && port.dtype < DType::i4;
  return is_float ? Array::of({}, {static_cast<double>(value)}) : Array::of({}, {value});
}

}  // namespace

nb::str to_str(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.c_str(), std::ssize(text), "backslashreplace"));
}

void refuse(const Port& port, const std::string& complaint) {
  throw Error("input \"" + port.name + "\" " + complaint + "; the model takes " + type_of(port));
}

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
}

nb::object to_numpy(DType dtype) {
  const auto* found = std::ranges::find(elements, dtype, &Element::dtype);
  if (found != elements.end()) return own(PyArray_DescrFromType(found->number));
  const nb::object type = nb::module_::import_("ml_dtypes").attr(name_of(dtype).c_str());
  return nb::module_::import_("numpy").attr("dtype")(type);
}

nb::object to_numpy(Array array) {
  auto* kept = new Array(std::move(array));
  nb::capsule owner(kept, [](void* held) noexcept { delete static_cast<Array*>(held); });
  auto* dtype = reinterpret_cast<PyArray_Descr*>(to_numpy(kept->dtype()).release().ptr());
  nb::object result = own(
      PyArray_NewFromDescr(&PyArray_Type, dtype, static_cast<int>(kept->shape().size()), kept->shape().data(),
                           nullptr, const_cast<std::byte*>(kept->bytes().data()), NPY_ARRAY_CARRAY, nullptr));
  PyArray_SetBaseObject(as_array(result), owner.release().ptr());
  return result;
}

Array from_python(nb::handle object, const Port& port, nb::object& keeper) {
  if (PyArray_Check(object.ptr()) && PyArray_ISCARRAY_RO(as_array(object))) {
    keeper = nb::borrow(object);
    return view_of(keeper, port);
  }
  if (PyLong_CheckExact(object.ptr())) {
    if (auto number = from_integer(object, port)) return std::move(*number);
  }
  try {
    return from_any(object, port, keeper);
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    refuse(port, std::string("cannot be read as an array (") + nb::str(error.value()).c_str() + ")");
  }
}

}  // namespace ingot::python
