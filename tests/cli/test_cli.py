import io
import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import ingot
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from bench.checks.workspace import evaluate
from tests.helpers.command import COMMAND, error_of, execute, output_of
from tests.helpers.small_models import IDS, X, identity, layers, pick, unknown_operator

INPUTS = "-i x.npy -i ids.npy"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(pick(), "pick.onnx")
    np.save("x.npy", X)
    np.save("ids.npy", IDS)


def arrays_from(line):
    output_of(f"run {line} -o out.npz")
    with np.load("out.npz") as archive:
        return dict(archive)


def passed_through(dtype, shape, arguments):
    """What an input of this type is given."""
    onnx.save(identity(dtype, shape), "identity.onnx")
    return arrays_from(f"identity.onnx --target interpreter {arguments}")["y"]


def test_version_and_help():
    assert output_of("--version") == f"ingot {ingot.__version__}\n"
    assert "--mean" in output_of("run --help")


def test_the_package_has_the_same_command():
    environment = os.environ | {"PYTHONPATH": str(Path(ingot._native.__file__).parents[1])}
    for line in ["--version", "run pick.onnx", "run"]:
        command = [sys.executable, "-m", "ingot", *line.split()]
        module, program = (
            subprocess.run(command, capture_output=True, text=True, env=environment),
            execute(line),
        )
        assert (module.returncode, module.stdout, module.stderr) == (
            program.returncode,
            program.stdout,
            program.stderr,
        )


@pytest.mark.parametrize(
    "line",
    [
        "",
        "polish pick.onnx",
        "run",
        "compile pick.onnx",
        "run pick.onnx --fast",
        "run pick.onnx --threads 0",
        "run pick.onnx --std 0",
        "run pick.onnx --shape x=2by3",
        "run pick.onnx --shape x=2x",
        "run pick.onnx --shape 2x3",
        "run pick.onnx --dim batch=-1",
        "run pick.onnx --dim batch=",
        "bench pick.onnx --runs 0",
        "show pick.onnx --stage polished",
        "show pick.onnx --stage asm --dot",
        "show pick.onnx --stage graph --json",
    ],
)
def test_wrong_usage(line):
    assert "--help" in error_of(line, status=2)


@pytest.mark.parametrize("name", ["pick.ingot", "pick"])
def test_compile_then_run(name):
    report = json.loads(output_of(f"compile pick.onnx -o {name} --json"))
    assert report["bytes"] == Path(name).stat().st_size
    outputs = arrays_from(f"{name} {INPUTS} --threads 2")
    assert list(outputs) == ["twice", "picked"]
    assert_array_equal(outputs["twice"], 2 * X, strict=True)
    assert_array_equal(outputs["picked"], X[:, IDS], strict=True)


def test_run_summarizes_each_output():
    assert output_of(f"run --target interpreter {INPUTS} pick.onnx") == (
        "twice: float32[2, 3]\n  [0, 2, 4, 6, 8, 10]\n  min 0, mean 5, max 10 at 5\n"
        "picked: float32[2, 2]\n  [2, 0, 5, 3]\n  min 0, mean 2.5, max 5 at 2\n"
    )
    np.save("x.npy", [[np.nan, 1, 2]])
    twice = json.loads(output_of(f"run pick.onnx --target interpreter {INPUTS} --json"))["outputs"][0]
    assert twice == {
        "name": "twice",
        "dtype": "float32",
        "shape": [1, 3],
        "first": [None, 2, 4],
        "nans": 1,
        "min": 2,
        "max": 4,
        "argmax": 2,
        "mean": 3,
    }


@pytest.mark.parametrize(
    "arguments",
    [
        "-i ids=ids.npy -i x=x.npy",
        "-i ids.npy -i x=x.npy",
        "-i x=a=b.npy -i ids.npy",
        "-i a=b.npy -i ids.npy",
        "-i named.npz",
        "-i positional.npz",
        "-i ids=named.npz -i x=single.npz",
        "-i ids.pb -i x.pb",
        "-i wide.npz",
    ],
)
def test_files_find_their_inputs(arguments):
    np.save("a=b.npy", X)
    np.savez_compressed("named.npz", ids=IDS, x=X)
    np.savez("positional.npz", X, IDS)
    np.savez("single.npz", anything=X)
    np.savez("wide.npz", x=X.astype(np.float64), ids=IDS.astype(np.int32))
    onnx.save_tensor(onnx.numpy_helper.from_array(X), "x.pb")
    onnx.save_tensor(onnx.helper.make_tensor("ids", onnx.TensorProto.INT64, [2], IDS), "ids.pb")
    assert_array_equal(arrays_from(f"pick.onnx --target interpreter {arguments}")["picked"], X[:, IDS])


@pytest.mark.parametrize("dtype", "?bhilBHILefd")
def test_npy_in_either_order(dtype):
    cube = np.arange(24).reshape(2, 3, 4).astype(dtype)
    np.save("cube.npy", np.asfortranarray(cube.astype(cube.dtype.newbyteorder(">"))))
    assert_array_equal(passed_through(dtype, cube.shape, "-i cube.npy"), cube, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0, 3), (5,)])
def test_npy_of_any_version_and_shape(version, shape):
    array = np.full(shape, 7, np.float32)
    with Path("array.npy").open("wb") as file:
        np.lib.format.write_array(file, array, version)
    assert_array_equal(passed_through("float32", shape, "-i array.npy"), array, strict=True)


@pytest.fixture
def pixels():
    pixels = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
    Image.fromarray(pixels).save("image.png")
    return pixels


def test_an_image_takes_the_inputs_layout(pixels):
    planes = pixels.transpose(2, 0, 1)
    assert_allclose(passed_through("float32", ["n", 3, 6, 8], "-i image.png"), planes[None] / 255, atol=1e-7)
    assert_allclose(passed_through("float32", [3, "h", "w"], "-i image.png"), planes / 255, atol=1e-7)
    assert_array_equal(passed_through("uint8", [1, 6, 8, 3], "-i image.png"), pixels[None], strict=True)
    Image.fromarray(pixels[..., 0]).save("grey.png")
    for shape in [(6, 8), (1, 1, 6, 8), (1, 6, 8, 1)]:
        assert_array_equal(
            passed_through("uint8", shape, "-i grey.png"), pixels[..., 0].reshape(shape), strict=True
        )


def test_an_image_is_normalized(pixels):
    given = passed_through("float32", [6, 8, 3], "-i image.png --mean 0.1,0.2,0.3 --std 0.5")
    assert_allclose(given, (pixels / 255 - [0.1, 0.2, 0.3]) / 0.5, atol=1e-6)
    assert "--mean has 2 values for 3 channels" in error_of(
        "run identity.onnx --target interpreter -i image.png --mean 1,2"
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-i z=x.npy -i ids.npy", 'the model has no input "z"; it takes "x", "ids"'),
        ("-i x.npy", 'input "ids" is missing; the model takes int64[2]'),
        ("-i x=x.npy -i x=x.npy", 'input "x" is given twice'),
        (f"{INPUTS} -i x.npy", "no input is left for x.npy"),
        ("-i ids.npy -i x.npy", 'input "x" has dtype int64; the model takes float32[batch, 3]'),
        ("-i tall.npy -i ids.npy", 'input "x" has shape [3, 2]; the model takes float32[batch, 3]'),
        ("-i absent.npy", "cannot read absent.npy: No such file"),
        ("-i text.npy", 'text.npy holds "<U1"'),
        ("-i x.csv", "x.csv is not a .npy, .npz or .pb file"),
    ],
)
def test_a_bad_input_is_named(arguments, message):
    np.save("tall.npy", X.T)
    np.save("text.npy", ["a"])
    assert message in error_of(f"run pick.onnx --target interpreter {arguments} -o out.npz")
    assert not Path("out.npz").exists()


WRITERS = {
    "npy": lambda file: np.save(file, X),
    "npz": lambda file: np.savez_compressed(file, x=X),
    "pb": lambda file: onnx.save_tensor(onnx.numpy_helper.from_array(X), file),
    "png": lambda file: Image.new("L", (3, 2)).save(file, "PNG"),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_truncated_or_foreign_input_file_is_named(kind):
    onnx.save(identity("float32", X.shape), "identity.onnx")
    WRITERS[kind](file := io.BytesIO())
    whole = file.getvalue()
    for content in [b"", whole[:7], whole[:20], whole[: len(whole) * 2 // 3], b"some words, and no array"]:
        Path(f"bad.{kind}").write_bytes(content)
        assert f"bad.{kind}" in error_of(f"run identity.onnx --target interpreter -i bad.{kind}")


def test_a_damaged_archive_is_refused():
    np.savez("damaged.npz", x=X, ids=IDS)
    Path("damaged.npz").write_bytes(Path("damaged.npz").read_bytes().replace(X.tobytes(), (X + 1).tobytes()))
    assert "damaged.npz is corrupt" in error_of("run pick.onnx --target interpreter -i damaged.npz")


BAD_MODELS = {
    "missing": (None, "No such file"),
    "empty": (b"", "is empty"),
    "truncated": (pick().SerializeToString()[:-40], "truncated"),
    "foreign": (b"<html>Not found</html>", "is not an ONNX model"),
    "pointer": (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "unknown": (unknown_operator().SerializeToString(), "com.example.Warp"),
}


@pytest.mark.parametrize("fault", BAD_MODELS)
def test_a_failed_compile_says_why_and_leaves_the_earlier_file(fault):
    content, message = BAD_MODELS[fault]
    if content is not None:
        Path("bad.onnx").write_bytes(content)
    Path("out.ingot").write_bytes(b"earlier")
    before = sorted(Path().iterdir())
    error = error_of("compile bad.onnx -o out.ingot")
    assert message in error
    assert "bad.onnx" in error
    assert Path("out.ingot").read_bytes() == b"earlier"
    assert sorted(Path().iterdir()) == before


def test_output_never_replaces_the_model():
    assert "is the model" in error_of("compile pick.onnx -o ./pick.onnx")
    assert "is the model" in error_of(f"run pick.onnx {INPUTS} -o pick.onnx")
    assert onnx.load("pick.onnx") == pick()
    assert "cannot write nowhere/out.ingot" in error_of("compile pick.onnx -o nowhere/out.ingot")


@pytest.mark.parametrize("command", ["run", "bench", "show"])
def test_a_bad_compiled_file_is_named(command):
    output_of("compile pick.onnx -o pick.ingot")
    Path("truncated.ingot").write_bytes(Path("pick.ingot").read_bytes()[:-100])
    Path("foreign.ingot").write_bytes(Path("pick.onnx").read_bytes())
    assert "No such file" in error_of(f"{command} missing.ingot")
    assert "truncated.ingot is truncated" in error_of(f"{command} truncated.ingot")
    assert "foreign.ingot is not a compiled Ingot model" in error_of(f"{command} foreign.ingot")


def test_a_compiled_file_is_refused_where_a_source_is_needed():
    output_of("compile pick.onnx -o pick.ingot")
    for line in [
        "compile pick.ingot -o again.ingot",
        "show pick.ingot --stage graph",
        "show pick.ingot --dot",
        "show pick.ingot --disable fusion",
        "run pick.ingot --dim batch=2",
        "bench pick.ingot --target interpreter",
    ]:
        assert "pick.ingot is compiled already" in error_of(line)
    assert "makes no code" in error_of("compile pick.onnx --target interpreter -o pick.ingot")


@pytest.mark.parametrize("model", ["pick.onnx", "pick.ingot"])
@pytest.mark.parametrize(
    ("arguments", "batch"), [("", 1), ("--dim batch=5", 5), ("--shape x=4x3", 4), ("-i x.npy", 2)]
)
def test_bench(model, arguments, batch):
    output_of("compile pick.onnx -o pick.ingot")
    report = json.loads(output_of(f"bench {model} {arguments} --runs 20 --threads 1 --json"))
    assert [port["shape"] for port in report["inputs"]] == [[batch, 3], [2]]
    assert (report["runs"], report["threads"]) == (20, 1)
    latencies = [report["latency_ms"][name] for name in ["min", "p50", "p90", "p99", "max"]]
    assert latencies == sorted(latencies)
    assert report["runs_per_second"] == pytest.approx(1e3 / report["latency_ms"]["mean"])


def test_bench_for_people():
    report = output_of("bench pick.onnx --target interpreter --seconds 0")
    assert "runs       5\n" in report
    assert "runs/s" in report


def test_show_summarizes_source_and_compiled_alike():
    output_of("compile pick.onnx -o pick.ingot")
    summary = json.loads(output_of("show pick.ingot --json"))
    assert summary.keys() >= {"inputs", "outputs", "kernels", "weight_bytes", "workspace_bytes"}
    assert len(summary["kernels"]) == 2
    assert output_of("show pick.onnx") == output_of("show pick.ingot")
    assert "input      x: float32[7, 3]\n" in output_of("show pick.onnx --dim batch=7")


def test_show_summarizes_without_generating_code():
    """No module can be made for either target: one has no runtime, and NVRTC knows no such GPU."""
    for target in ["wasm32", "cuda:sm_19"]:
        error_of(f"compile pick.onnx --target {target} -o pick.ingot")
        summary = json.loads(output_of(f"show pick.onnx --target {target} --json"))
        assert (summary["target"], len(summary["kernels"])) == (target, 2)


def test_show_runs_only_the_passes_that_it_is_given_in_their_order():
    Path("twice.graph").write_text(
        """ingot 1 function main(x: f32[4]) {
            unused = tanh(x)  a = exp(x)  b = exp(x)  y = add(a, b)  return y }"""
    )

    def counts(flags):
        text = output_of(f"show twice.graph {flags}")
        return text.count("tanh("), text.count("exp(")

    assert counts("--stage graph") == (1, 2)
    assert counts("--pass dead-code") == (0, 2)
    assert counts("--pass dead-code --pass common-code") == (0, 1)
    assert output_of("show twice.graph --pass dead-code --dot").startswith("digraph")
    assert 'no Graph IR pass "order"; it has ' in error_of("show twice.graph --pass order")
    assert "excludes" in error_of("show twice.graph --pass fuse --stage graph", status=2)


def test_show_sets_the_workspace_beside_the_peak_of_what_is_live():
    Path("rows.graph").write_text(
        """ingot 1 function main(x: f32[n, 16], w: f32[16, 32], v: f32[32, 48], u: f32[48, 16]) {
            a = matmul(x, w)  b = matmul(a, v)  y = matmul(b, u)  return y }"""
    )
    symbolic = json.loads(output_of("show rows.graph --json"))
    fixed = json.loads(output_of("show rows.graph --json --dim n=1000"))
    for sizes, dims in [(fixed, {}), (symbolic, {"n": 1000})]:
        workspace, peak, tensors = (
            evaluate(sizes[key], dims) for key in ("workspace_bytes", "peak_bytes", "peak_tensor_bytes")
        )
        assert 1000 * (32 + 48) * 4 <= tensors < peak <= workspace < 1.1 * 1000 * (32 + 48) * 4
    assert "live peak  " in output_of("show rows.graph")


def test_show_each_stage():
    stages = ["graph", "optimized", "fused", "instr", "kernel", "llvm", "asm"]
    texts = {stage: output_of(f"show pick.onnx --stage {stage}") for stage in stages}
    assert all(texts.values())
    assert texts["graph"] == str(ingot.read("pick.onnx"))
    assert "fused" in texts["fused"]
    assert "define " in texts["llvm"]
    assert "ingot_main:" in texts["asm"]
    assert output_of("show pick.onnx --dot").startswith("digraph")
    assert "cluster" in output_of("show pick.onnx --stage fused --dot")


def test_model_text_stays_text():
    onnx.save(identity("float32", ["\x1b[2J", 3], names=("x\x1b[31m", "y\x9b\r\x07")), "loud.onnx")
    np.save("tall.npy", X.T)
    lines = [
        "run -i x.npy",
        "run -i x.npy --json",
        "bench --runs 1",
        "show",
        "show --stage graph",
        "show --dot",
    ]
    for text in [*(output_of(f"{line} loud.onnx") for line in lines), error_of("run loud.onnx -i tall.npy")]:
        assert text.replace("\n", "").isprintable()


def test_progress_goes_to_a_terminal_and_is_erased():
    screen, terminal = pty.openpty()
    command = [COMMAND, "compile", "pick.onnx", "-o", "pick.ingot"]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=terminal, check=True)
    os.write(terminal, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(screen, 4096)
    os.close(terminal)
    os.close(screen)
    assert b"reading the model" in shown
    assert shown.endswith(b"\r\x1b[K$")
    assert result.stdout.startswith(b"wrote pick.ingot")


def test_names_survive_json_dot_and_archives():
    names = ('x "\\<b>{}\n', '../y "\\ é/%s{0}')
    onnx.save(identity("float32", ["</a> \\", 3], names=names), "odd.onnx")
    summary = json.loads(output_of("show odd.onnx --json"))
    assert (summary["inputs"][0]["name"], summary["outputs"][0]["name"]) == names
    assert summary["inputs"][0]["shape"] == ["</a> \\", 3]
    assert json.loads(output_of("run odd.onnx -i x.npy --json"))["outputs"][0]["name"] == names[1]
    outside_strings = re.sub(r'"(\\.|[^"\\])*"', "", output_of("show odd.onnx --dot"))
    assert not re.search(r'["\\<%]', outside_strings)
    assert_array_equal(arrays_from("odd.onnx -i x.npy")[names[1]], X)


def test_check_agrees_on_given_or_seeded_inputs():
    assert "agrees" in output_of(f"check pick.onnx {INPUTS}")
    assert json.loads(output_of("check pick.onnx --dim batch=4 --json")) == {
        "agrees": True,
        "difference": None,
    }


def test_check_reports_a_difference():
    """The tolerance is 0, so sums in another order count as a difference."""
    onnx.save(layers(), "layers.onnx")
    assert "agrees" in output_of("check layers.onnx")
    text, report = (execute(f"check layers.onnx --tolerance 0 {flag}") for flag in ("", "--json"))
    assert (text.returncode, text.stderr, report.returncode) == (1, "", 1)
    difference = json.loads(report.stdout)["difference"]
    assert text.stdout.startswith(difference["symptom"])
    assert (difference["pass"] or difference["kernel"]) in text.stdout
    assert difference["nodes"]


def test_check_refuses_what_it_cannot_compare():
    np.save("far.npy", IDS + 5)
    output_of("compile pick.onnx -o pick.ingot")
    assert "out of range" in error_of("check pick.onnx -i ids=far.npy")
    assert 'input "ids" has dtype float32' in error_of("check pick.onnx -i ids=x.npy")
    assert "compiled already" in error_of("check pick.ingot")
    assert "CPU target" in error_of("check pick.onnx --target interpreter")


@pytest.mark.parametrize(
    "line",
    [
        "compile -o pick.ingot",
        f"run {INPUTS}",
        f"run {INPUTS} --target interpreter",
        "bench --runs 1",
        "check",
        "show",
        "show --dot",
        "show --stage fused",
        "show --stage instr",
    ],
)
def test_every_command_takes_disable(line):
    output_of(f"{line} pick.onnx --disable fuse,order")
    assert 'no pass "lower" can be disabled' in error_of(f"{line} pick.onnx --disable lower")


def test_disable_reaches_the_compiler():
    onnx.save(layers(), "layers.onnx")
    fused, unfused = (
        json.loads(output_of(f"show layers.onnx --json {flag}")) for flag in ("", "--disable fuse")
    )
    assert len(fused["kernels"]) < len(unfused["kernels"])
