"""Stand-alone libraries, on this machine."""

import ctypes
import json
import re
import subprocess

import ingot
import numpy as np
import onnx
import pytest

from tests.helpers import platforms, quantizable, small_models
from tests.helpers.command import error_of, output_of
from tests.helpers.libraries import Library, RunError
from tests.helpers.onnx_models import floats, parse
from tests.helpers.paths import ROOT, TESTS

DIGITS = ROOT / "examples/digits/digits.onnx"


def program(text):
    return ingot.parse("ingot 1\n" + text)


def layers_feeds(batch):
    return dict(zip(("x", "past"), small_models.layers_inputs(batch), strict=True))


def run_c(folder, text, *libraries, **how):
    source = folder / "user.c"
    source.write_text(text)
    return platforms.run("cpu", [source], list(libraries), folder, **how)


@pytest.mark.parametrize(
    ("language", "shared", "embeds"), [("c", False, True), ("c++", True, True), ("c", True, False)]
)
def test_symbolic_dims(tmp_path, language, shared, embeds):
    library = Library(small_models.layers(), tmp_path, shared=shared, embed_weights=embeds)
    assert library.path.name == ("libnet.so" if shared else "libnet.a")
    for batch in (3, 0):
        feeds = layers_feeds(batch)
        library.assert_agrees(feeds, language=language, flags=["-pedantic"])


def test_fixed_shapes_take_one_call(tmp_path):
    output_of(f"compile {DIGITS} --emit shared --name net --dim batch=2 -o {tmp_path}")
    header = (tmp_path / "net.h").read_text()
    assert "#define NET_PIXELS_ELEMENTS 128\n" in header
    size = int(re.search(r"#define NET_WORKSPACE_BYTES (\d+)", header)[1])
    library = ctypes.CDLL(tmp_path / "libnet.so")
    assert library.net_workspace_bytes(1) == size

    pixels, scores, memory = (
        floats(2, 1, 8, 8),
        np.zeros((2, 10), np.float32),
        np.full(size + 128, 255, np.uint8),
    )
    start = -memory.ctypes.data % 64
    assert library.net_run(pixels.ctypes, scores.ctypes, memory[start:].ctypes) == 0
    np.testing.assert_array_equal(scores, ingot.compile(DIGITS, dims={"batch": 2})(pixels))
    assert (memory[start + size :] == 255).all()
    assert library.net_run(pixels.ctypes, scores.ctypes, memory[start + 4 :].ctypes) == 1
    assert library.net_run(pixels.ctypes, None, memory[start:].ctypes) == 1


def test_it_needs_no_symbol_and_shows_only_its_own(tmp_path):
    library = Library(small_models.layers(), tmp_path, shared=True)
    symbols = subprocess.check_output(
        ["llvm-nm", "--dynamic", "--format=just-symbols", library.path], text=True
    )
    assert symbols.split() == ["net_output_shapes", "net_run_with", "net_workspace_bytes"]


def test_int8_gives_the_modules_numbers(tmp_path):
    options = {"precision": "int8", "calibration": [quantizable.images()]}
    feeds = quantizable.images(3, seed=1)
    actual = Library(quantizable.residual_network(), tmp_path, **options).run(feeds)
    for name, array in ingot.compile(quantizable.residual_network(), **options).run(feeds).items():
        np.testing.assert_array_equal(actual[name], array)


FINDING = """
fn main(x: f32[n], iterations: i64) {
  fn grow(rows, left) { if left == 0 { rows } else { grow(concat(rows, rows * 2, axis = 0), left - 1) } }
  (grown = grow(x, iterations), sign = if sum(x) > 0 { 1 } else { -1 })
}
"""


def test_the_header_gives_the_size_of_each_buffer(tmp_path):
    source = program("fn main(x: f32[n, 3], y: f32[m, 3]) { concat(x, y, axis = 0) }")
    ingot.export_library(source, tmp_path, "net")
    sizes = re.findall(r"^ \*   \w+  (.*sizeof.*)$", (tmp_path / "net.h").read_text(), re.MULTILINE)
    assert sizes == [f"{rows} * 3 * sizeof(float)" for rows in ("n", "m", "(m + n)")]


def test_sizes_that_depend_on_data(tmp_path):
    library = Library(program(FINDING), tmp_path)
    assert "float** grown, int64_t grown_shape[1]" in library.header
    library.assert_agrees({"x": floats(3), "iterations": np.int64(5)})
    large = {"x": floats(3), "iterations": np.int64(17)}
    with pytest.raises(RunError, match="too small for what this data needs") as failure:
        library.run(large)
    assert failure.value.status == 3
    library.assert_agrees(large, spare_bytes=5 << 20)


def test_the_workspace_holds_any_number_of_candidate_boxes(tmp_path):
    model = parse(
        """g (float[1, n, 4] boxes, float[1, 1, n] score) => (int64[?, 3] y) {
          scores = Expand(score, classes)
          y = NonMaxSuppression(boxes, scores, most, overlap, least)
        }""",
        classes=[80, 1],
        most=[2],
        overlap=np.float32([0.5]),
        least=np.float32([-9]),
    )
    Library(model, tmp_path).assert_agrees({"boxes": floats(1, 2000, 4), "score": floats(1, 1, 2000)})


def test_freed_blocks_are_used_again(tmp_path):
    source = TESTS / "driver/objects/tail_calls.graph"
    Library(source, tmp_path).assert_agrees({"n": np.int64(20001), "x": floats(300)})


def test_lists_and_the_limit_of_recursion(tmp_path):
    source = TESTS / "driver/objects/map_and_fold.graph"
    library = Library(source, tmp_path)
    library.assert_agrees({"n": np.int64(101), "x": floats(4)})
    with pytest.raises(RunError, match="recursion is too deep"):
        library.run({"n": np.int64(10000), "x": floats(4)}, spare_bytes=5 << 20)


def test_a_failed_check_says_why(tmp_path):
    library = Library(program("fn main(x: f32[n], i: i64[2]) { (x[i], x[3:]) }"), tmp_path)
    with pytest.raises(RunError, match="out of range") as failure:
        library.run({"x": floats(4), "i": [0, 4]})
    assert failure.value.status == 4
    checks = """
      #include "net.h"
      int test_main(void) {
        const net_dims few = {2}, enough = {3}, negative = {-1};
        return net_workspace_bytes(&few, 1) != 0 || net_workspace_bytes(&enough, 1) == 0 ||
               net_workspace_bytes(&negative, 1) != 0 || net_workspace_bytes(&enough, 0) != 0;
      }
    """
    run_c(tmp_path, checks, library.path)


def test_a_small_workspace_and_foreign_weights_are_refused(tmp_path):
    library = Library(small_models.layers(), tmp_path, embed_weights=False)
    with pytest.raises(RunError, match="the workspace is too small"):
        library.run(layers_feeds(2), spare_bytes=-1)
    ingot.export_library(DIGITS, tmp_path / "other", "net", embed_weights=False)
    (tmp_path / "other/net.weights").replace(tmp_path / "net.weights")
    with pytest.raises(RunError, match="the weights are not this library's"):
        library.run(layers_feeds(2))


TWO_MODELS = """
#include <string.h>
#include "one.h"
#include "two.h"
#include "ingot_pthread_pool.h"

void test_write(const void* data, size_t bytes);

static float x[ONE_X_ELEMENTS], alone[ONE_Y_ELEMENTS], pixels[64], scores[10];
static ingot_pool* pool;

static void* run_often(void* unused) {
  ingot_job job = {0, one_workspace_bytes(pool->workers), pool, 0, 0, 0, 0, 0};
  float* y = (float*)malloc(sizeof alone);
  if (posix_memalign(&job.workspace, 64, job.workspace_bytes) != 0) abort();
  for (int i = 0; i < 50; ++i) {
    memset(y, 0, sizeof alone);
    if (one_run_with(x, y, &job) != ONE_OK || memcmp(y, alone, sizeof alone) != 0) abort();
  }
  free(job.workspace);
  free(y);
  return unused;
}

int test_main(void) {
  static char workspace[ONE_WORKSPACE_BYTES + TWO_WORKSPACE_BYTES] __attribute__((aligned(64)));
  for (int i = 0; i < ONE_X_ELEMENTS; ++i) x[i] = (float)(i % 7);
  if (one_run(x, alone, workspace) != ONE_OK || two_run(pixels, scores, workspace) != TWO_OK) return 1;
  test_write(scores, sizeof scores);
  test_write(alone, sizeof alone);

  pthread_t other;
  pool = ingot_pthread_pool_create(3);
  pthread_create(&other, 0, run_often, 0);
  run_often(0);
  pthread_join(other, 0);
  ingot_pthread_pool_free(pool);
  return 0;
}
"""


@pytest.mark.parametrize(
    "how", [{"language": "c++"}, {"flags": ["-D_POSIX_C_SOURCE=200809", "-fsanitize=thread"]}]
)
def test_two_models_and_a_shared_pool(tmp_path, how):
    first = ingot.compile(small_models.convolution())
    one = ingot.export_library(small_models.convolution(), tmp_path, "one")[-1]
    two = ingot.export_library(DIGITS, tmp_path, "two", dims={"batch": 1})[-1]
    written = np.frombuffer(run_c(tmp_path, TWO_MODELS, one, two, **how), np.float32)

    shape = first.inputs[0].shape
    x = (np.arange(np.prod(shape)) % 7).astype(np.float32).reshape(shape)
    np.testing.assert_allclose(written[:10], ingot.compile(DIGITS)(np.zeros((1, 1, 8, 8)))[0], rtol=1e-5)
    np.testing.assert_array_equal(written[10:], first(x).ravel())


@pytest.mark.parametrize("options", ["--emit static", "--emit shared --weights file --dim batch=2"])
def test_the_example_builds_with_cmake(tmp_path, options):
    report = json.loads(output_of(f"compile {DIGITS} {options} -o {tmp_path} --json"))
    assert sorted(report["files"]) == sorted(path.name for path in tmp_path.iterdir())
    build = tmp_path / "build"
    flags = "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Wextra -Werror"
    platforms.output_of(["cmake", "-S", tmp_path, "-B", build, "-G", "Ninja", flags])
    platforms.output_of(["cmake", "--build", build])
    name, *numbers, rest = platforms.output_of([build / "digits_example"]).split()
    assert (name, rest) == (b"probabilities:", b"...")
    expected = ingot.compile(DIGITS)(np.zeros((1, 1, 8, 8)))[0, :8]
    np.testing.assert_allclose(np.array(numbers, float), expected, rtol=1e-4)


def test_a_users_own_files_are_kept(tmp_path):
    for name in ("main.c", "CMakeLists.txt", "net.h"):
        (tmp_path / name).write_text("mine")
    names = [path.name for path in ingot.export_library(DIGITS, tmp_path, "net")]
    assert "main.c" not in names
    assert (tmp_path / "main.c").read_text() == (tmp_path / "CMakeLists.txt").read_text() == "mine"
    assert "net_run_with" in (tmp_path / "net.h").read_text()


@pytest.mark.parametrize("language", ["c", "c++"])
def test_names_from_a_model_stay_text(tmp_path, language):
    names = ["*/ #error /*", "??/", "class", "job", "0", "NULL", "größe\n", "a.b", "a_b", "int8_t", "$(name)"]
    inputs = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [name]) for name in names]
    output = onnx.helper.make_tensor_value_info("A B", onnx.TensorProto.FLOAT, [None])
    node = onnx.helper.make_node("Concat", names, ["A B"], axis=0)
    model = onnx.helper.make_model(onnx.helper.make_graph([node], "names", inputs, [output]))
    library = Library(model, tmp_path)
    assert library.header.isascii()
    library.assert_agrees({name: floats(i) for i, name in enumerate(names)}, language=language)
    platforms.output_of(
        [*platforms.LANGUAGES[language], "-x", language, "-fsyntax-only", tmp_path / "main.c"]
    )


def test_refusals(tmp_path):
    compile_digits = f"compile {DIGITS} -o {tmp_path}/out"
    assert "a library's name is a letter" in error_of(f"{compile_digits} --emit static --name my-net")
    assert "the runtime's" in error_of(f"{compile_digits} --emit static --name ingot")
    assert "add --emit static" in error_of(f"{compile_digits} --name net", status=2)
    assert "takes only CPU targets" in error_of(f"{compile_digits} --emit static --target opencl")
    assert "has no shared libraries" in error_of(f"{compile_digits} --emit shared --target cortex-m4")
    with pytest.raises(ingot.Error, match=r'only tensors, and "xs" is a List'):
        ingot.export_library(program("fn main(xs: List<f32>) { 1 }"), tmp_path / "out")
    assert not (tmp_path / "out").exists()
    (tmp_path / "out").write_text("a file")
    assert "cannot make the folder" in error_of(f"{compile_digits} --emit static")
