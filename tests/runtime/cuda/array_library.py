"""An array library on the emulated CUDA driver, which lends and borrows memory through DLPack."""

import ctypes
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    byref,
    c_char_p,
    c_int32,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint16,
    c_uint32,
    c_uint64,
    c_void_p,
    py_object,
)

import numpy as np

DRIVER = ctypes.CDLL("libcuda.so.1")
DEFAULT_STREAM = 1
CUDA = 2
# A stream reads what it uploads only when it is waited for.
UPLOADED = []


def call(name, *arguments):
    context = c_void_p()
    DRIVER.cuDevicePrimaryCtxRetain(byref(context), 0)
    DRIVER.cuCtxPushCurrent_v2(context)
    status = getattr(DRIVER, name)(*arguments)
    DRIVER.cuCtxPopCurrent_v2(byref(context))
    assert status == 0, name


def counts(*names):
    """What the emulator has counted since it was last asked."""
    return [DRIVER.emulator_count(name.encode()) for name in names]


def traffic():
    return counts("bytes up", "bytes down", "bytes copied")


def new_stream():
    call("cuStreamCreate", byref(stream := c_void_p()), 1)
    return stream.value


def allocate(size):
    call("cuMemAlloc_v2", byref(address := c_void_p()), c_size_t(max(size, 1)))
    return address.value


def peek(address, like):
    """Reads the device's memory as it is now, with no regard for streams."""
    return np.frombuffer(ctypes.string_at(address, like.nbytes), like.dtype).reshape(like.shape)


def api(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = api("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
capsule_name = api("PyCapsule_GetName", c_char_p, py_object)
capsule_pointer = api("PyCapsule_GetPointer", c_void_p, py_object, c_char_p)
rename_capsule = api("PyCapsule_SetName", c_int32, py_object, c_char_p)
Callback = CFUNCTYPE(None, c_void_p)
USED = {b"dltensor": b"used_dltensor", b"dltensor_versioned": b"used_dltensor_versioned"}
CODES = {"i": 0, "u": 1, "f": 2, "V": 4, "c": 5, "b": 6}


class Tensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class Unversioned(Structure):
    _fields_ = (("tensor", Tensor), ("context", c_void_p), ("deleter", Callback))


class Versioned(Structure):
    _fields_ = (
        ("version", c_uint32 * 2),
        ("context", c_void_p),
        ("deleter", Callback),
        ("flags", c_uint64),
        ("tensor", Tensor),
    )


class Producer:
    """A read-only `view` of a copy of `base`, whose upload is still waiting on a stream."""

    def __init__(self, base, view=lambda base: base, device=0, version=(1, 0), stream=DEFAULT_STREAM):
        self.view, self.device, self.version, self.stream = view(base), device, version, stream
        self.address, self.offset = allocate(base.nbytes), self.view.ctypes.data - base.ctypes.data
        call(
            "cuMemcpyHtoDAsync_v2",
            c_void_p(self.address),
            base.ctypes,
            c_size_t(base.nbytes),
            c_void_p(stream),
        )
        UPLOADED.append(base)
        self.loans, self.kept = 0, []

    def __dlpack_device__(self):
        return CUDA, self.device

    def __dlpack__(self, *, stream, max_version):
        assert max_version[0] == 1
        return self.lend(Versioned(version=self.version, flags=1), b"dltensor_versioned", stream)

    def lend(self, managed, name, stream):
        if stream != self.stream:
            call("cuStreamSynchronize", c_void_p(self.stream))
        view, dims = self.view, c_int64 * self.view.ndim
        strides = dims(*(stride // view.itemsize for stride in view.strides))
        dtype = CODES[view.dtype.kind], 8 * view.itemsize, 1
        address = self.address if view.size else None
        managed.tensor = Tensor(
            address, (CUDA, self.device), view.ndim, *dtype, dims(*view.shape), strides, self.offset
        )
        self.loans += 1
        self.kept += [managed, destructor := Callback(self.end_loan)]
        return new_capsule(ctypes.addressof(managed), name, ctypes.cast(destructor, c_void_p))

    def end_loan(self, _capsule):
        self.loans -= 1


class OldProducer(Producer):
    """From before DLPack 1, and with no strides."""

    def __dlpack__(self, *, stream):
        capsule = self.lend(managed := Unversioned(), b"dltensor", stream)
        managed.tensor.strides = None
        return capsule


class Consumer:
    """What `from_dlpack` makes."""

    def __init__(self, array, **options):
        capsule = array.__dlpack__(**options)
        self.name = capsule_name(capsule)
        kind = Versioned if self.name == b"dltensor_versioned" else Unversioned
        self.managed = kind.from_address(capsule_pointer(capsule, self.name))
        rename_capsule(capsule, USED[self.name])
        self.tensor = self.managed.tensor
        self.address = (self.tensor.data or 0) + self.tensor.byte_offset

    def drop(self):
        self.managed.deleter(ctypes.addressof(self.managed))
