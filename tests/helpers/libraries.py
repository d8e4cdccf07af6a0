"""Exports a model as a stand-alone library, and runs that from C on any platform."""

import re
from dataclasses import dataclass

import ingot
import numpy as np

from tests.helpers import platforms

DRIVER = """
#include "{name}.h"

void test_write(const void* data, size_t bytes);

static char memory[{memory_bytes}] __attribute__((aligned(64)));
static size_t used;

static void* take(size_t bytes) {{
  void* start = memory + used;
  used += (bytes + 63) / 64 * 64;
  return start;
}}

/* A lent pool that needs no threads. */
static int pool_runs;
static int32_t backwards(ingot_pool* pool, ingot_kernel kernel, const int64_t* arguments, int64_t tasks) {{
  int32_t status = 0;
  for (size_t task = (size_t)tasks; task-- > 0 && status == 0; ++pool_runs)
    status = kernel(arguments, task, task + 1, task % pool->workers);
  return status;
}}

static size_t size_of(size_t item, const int64_t* shape, size_t rank) {{
  for (size_t axis = 0; axis < rank; ++axis) item *= (size_t)shape[axis];
  return item;
}}

{constants}

int test_main(void) {{
  {before}
  ingot_pool pool = {{backwards, {workers}}};
  ingot_job job = {{0, 0, pool.workers > 1 ? &pool : 0, {stack_bytes}, 0, 0, 0, 0}};
  job.workspace_bytes = {name}_workspace_bytes({dims}pool.workers) + {spare_bytes};
  job.workspace = take(job.workspace_bytes);
  if (used > sizeof memory) return 100;
  const char status = (char){name}_run_with({dims}{arguments}{seed}&job{weights});
  test_write(&status, 1);
  for (const char* letter = job.error; letter != 0 && *letter != 0; ++letter) test_write(letter, 1);
  if (status != 0) return 0;
  if (job.pool != 0 && pool_runs == 0) return 101;
  {after}
  return 0;
}}
"""


class RunError(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Port:
    """An input or an output, as the header declares it."""

    name: str
    identifier: str
    dtype: np.dtype
    c_type: str
    dims: list


def constant(name, data):
    items = ",".join(map(str, data)) or "0"
    return f"static const unsigned char {name}[] __attribute__((aligned(64))) = {{{items}}};"


class Library:
    """`options` are those of `ingot.export_library`."""

    def __init__(self, source, folder, name="net", target="cpu", **options):
        program = ingot.read(source, options.get("shapes"))
        self.folder, self.target = folder, target
        self.files = ingot.export_library(program, folder, name, target=target, **options)
        self.path = self.files[-1]
        self.weights = folder / f"{name}.weights"
        self.reference = ingot.compile(program, target="interpreter", shapes=options.get("shapes"))
        self.use_header(name)

    def use_header(self, name):
        """Makes later runs call the functions that this header declares."""
        self.name, self.header = name, (self.folder / f"{name}.h").read_text()
        self.inputs = self._ports("input", self.reference.inputs)
        self.outputs = self._ports("output", self.reference.outputs)

    def _ports(self, side, ports):
        rows = re.findall(rf"^ \*   {side} +(\w+) +\w+\[(.*?)\]", self.header, re.MULTILINE)
        return [
            Port(
                port.name,
                identifier,
                np.dtype(port.dtype),
                re.search(rf"(\w+)\*+ {identifier},", self.header)[1],
                re.split(r", (?![^(]*\))", dims) if dims else [],
            )
            for port, (identifier, dims) in zip(ports, rows, strict=True)
        ]

    def write_driver(self, feeds, memory_bytes=8 << 20, spare_bytes=0, workers=1, stack_bytes=0, seed=None):
        """The program writes a status, and then an error or each output's shape and elements.

        Tensors are aligned to their elements and no further. A pool of several workers must be used.
        """
        constants, before, arguments, after, dims = [], [], [], [], {}
        for i, port in enumerate(self.inputs):
            array = np.asarray(feeds[port.name], port.dtype)
            constants.append(constant(f"input{i}", bytes(array.itemsize) + array.tobytes()))
            arguments.append(f"(const {port.c_type}*)input{i} + 1")
            dims |= {dim: size for dim, size in zip(port.dims, array.shape, strict=True) if not dim.isdigit()}
        for total in [dim for dim in dims if " + " in dim]:
            extra, base = sorted(total.split(" + "), key=lambda member: member in dims)
            dims[extra] = dims.pop(total) - dims[base]
        if dims:
            before += [f"{self.name}_dims dims;", *(f"dims.{dim} = {size};" for dim, size in dims.items())]
        if f"{self.name}_output_shapes" in self.header:
            before += [f"{self.name}_shapes shapes;", f"{self.name}_output_shapes(&dims, &shapes);"]
        for i, port in enumerate(self.outputs):
            rank, is_found = len(port.dims), "?" in port.dims
            size = f"size_of({port.dtype.itemsize}, shape{i}, {rank})"
            if is_found or all(dim.isdigit() for dim in port.dims):
                before.append(
                    f"int64_t shape{i}[{rank + 1}] = {{{0 if is_found else ', '.join([*port.dims, '0'])}}};"
                )
            else:
                before.append(f"const int64_t* shape{i} = shapes.{port.identifier};")
            before.append(f"{port.c_type}* output{i} = ({port.c_type}*)take({size} + 8) + 1;")
            arguments.append(f"&output{i}, shape{i}" if is_found else f"output{i}")
            after += [f"test_write(shape{i}, {8 * rank});", f"test_write(output{i}, {size});"]
        if self.weights in self.files:
            constants.append(constant("weights", self.weights.read_bytes()))
        driver = self.folder / "driver.c"
        driver.write_text(
            DRIVER.format(
                name=self.name,
                memory_bytes=memory_bytes,
                spare_bytes=spare_bytes,
                workers=workers,
                stack_bytes=stack_bytes,
                constants="\n".join(constants),
                before="\n  ".join(before),
                dims="&dims, " if dims else "",
                arguments="".join(f"{argument}, " for argument in arguments),
                seed="" if seed is None else f"{seed}u, ",
                weights=", weights" if self.weights in self.files else "",
                after="\n  ".join(after),
            )
        )
        return driver

    def read_outputs(self, written):
        if written[0] != 0:
            raise RunError(written[0], written[1:].decode())
        outputs, offset = {}, 1
        for port in self.outputs:
            shape = np.frombuffer(written, np.int64, len(port.dims), offset)
            array = np.frombuffer(written, port.dtype, int(shape.prod()), offset + shape.nbytes)
            outputs[port.name] = array.reshape(shape)
            offset += shape.nbytes + array.nbytes
        return outputs

    def run(self, feeds, memory_bytes=8 << 20, spare_bytes=0, workers=1, stack_bytes=0, seed=None, **how):
        """Like `Model.run`. `how` is for `platforms.run`."""
        driver = self.write_driver(feeds, memory_bytes, spare_bytes, workers, stack_bytes, seed)
        return self.read_outputs(platforms.run(self.target, [driver], [self.path], self.folder, **how))

    def assert_agrees(self, feeds, tolerance=1e-4, **how):
        """Asserts that the library agrees with the interpreter. `how` is passed to `run`."""
        actual, expected = self.run(feeds, **how), self.reference.run(feeds)
        assert actual.keys() == expected.keys()
        for name, array in expected.items():
            np.testing.assert_allclose(
                actual[name], array, tolerance, tolerance / 10, err_msg=name, strict=True
            )
