"""Files that are damaged, overwritten while in use, or in the way of an output."""

import io
import os
import pickle
import resource
import shutil
import signal
import stat
import struct
import subprocess
from pathlib import Path

import ingot
import numpy as np
import onnx
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal
from onnx import numpy_helper

from tests.helpers.command import COMMAND, error_of, execute, output_of
from tests.helpers.paths import TESTS
from tests.helpers.small_models import model_of, pick

STORED_MODULES = TESTS / "runtime/stored"
X = np.ones((1, 256), np.float32)
NOBODY = 65534


def linear(seed=0, columns=16):
    """The weights are small integers, so every order of summing gives the same result."""
    model = model_of(f"linear (float[1, 256] x) => (float[1, {columns}] y) {{ y = MatMul(x, w) }}")
    weights = np.random.default_rng(seed).integers(-9, 9, (256, columns)).astype(np.float32)
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


def expected(seed=0, columns=16):
    return X @ numpy_helper.to_array(linear(seed, columns).graph.initializer[0])


def interpret(source, x=X):
    return ingot.compile(source, "interpreter")(x)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(linear(), "m.onnx", save_as_external_data=True, location="m.weights")
    np.save("x.npy", X)
    umask = os.umask(0o022)
    yield
    os.umask(umask)


@pytest.fixture(scope="module")
def model():
    return ingot.compile(linear())


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def flip_bit(path, position):
    data = bytearray(Path(path).read_bytes())
    data[position] ^= 0x40
    Path(path).write_bytes(data)


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def images_in(data):
    (count,) = struct.unpack_from("<I", data, 12)
    table = struct.iter_unpack("<8sQQQ", data[24 : 24 + 32 * count])
    return [slice(offset, offset + size) for tag, offset, size, _ in table if tag == b"image\0\0\0"]


KINDS_OF_MODULE = {
    "image": {},
    "variants": {"target": "x86-64-v3,x86-64-v3+avxvnni"},
    "devices": {"devices": [ingot.Device("cpu", threads=1)] * 2},
}


@pytest.mark.parametrize("kind", KINDS_OF_MODULE)
def test_damaged_weights_are_noticed_however_they_are_loaded(kind, monkeypatch):
    compiled = ingot.compile(linear(), **KINDS_OF_MODULE[kind])
    compiled.save("m.ingot")
    sound = Path("m.ingot").read_bytes()
    flip_bit("m.ingot", -5)
    message = 'is corrupt: its section "weights" fails its checksum'
    with pytest.raises(ingot.Error, match=message):
        ingot.load("m.ingot")
    with pytest.raises(ingot.Error, match=message):
        pickle.loads(pickle.dumps(compiled, 3).replace(sound, Path("m.ingot").read_bytes()))
    assert message in error_of("run m.ingot -i x.npy")
    monkeypatch.setenv("INGOT_MAP_FILES", "1")
    assert message in error_of("run m.ingot -i x.npy")


@pytest.mark.parametrize("name", ["version1", "version2", "version2-devices"])
def test_stored_modules_are_verified(name):
    shutil.copyfile(STORED_MODULES / f"{name}.ingot", "m.ingot")
    ingot.load("m.ingot").save("copy.ingot")
    assert Path("copy.ingot").read_bytes() == Path("m.ingot").read_bytes()
    flip_bit("m.ingot", -1)
    with pytest.raises(ingot.Error, match="fails its checksum"):
        ingot.load("m.ingot").save("copy.ingot")


def test_a_bundle_that_mixes_two_files_is_noticed():
    for seed in range(2):
        ingot.compile(linear(seed), **KINDS_OF_MODULE["devices"]).save(f"{seed}.ingot")
    first, second = (Path(f"{seed}.ingot").read_bytes() for seed in range(2))
    part = images_in(first)[-1].start
    Path("mixed.ingot").write_bytes(first[:part] + second[part:])
    with pytest.raises(ingot.Error, match="belongs to another file"):
        ingot.load("mixed.ingot")


@pytest.mark.parametrize("kind", KINDS_OF_MODULE)
def test_a_loaded_module_outlives_its_file(kind):
    ingot.compile(linear(), **KINDS_OF_MODULE[kind]).save("m.ingot")
    sound = Path("m.ingot").read_bytes()
    loaded = ingot.load("m.ingot")
    for contents in (bytes(len(sound)), b""):
        Path("m.ingot").write_bytes(contents)
        assert_array_equal(loaded(X), expected())
    loaded.save("m.ingot")
    assert Path("m.ingot").read_bytes() == sound


def test_unused_variants_are_read_only_for_saving_and_never_from_another_file():
    columns = 8192  # Each variant then spans several of the chunks in which a file is read.
    for seed in range(2):
        ingot.compile(linear(seed, columns), "x86-64-v2,x86-64-v3").save(f"{seed}.ingot")
    sound = Path("0.ingot").read_bytes()
    shutil.copyfile("0.ingot", "renamed.ingot")
    overwritten, renamed = ingot.load("0.ingot"), ingot.load("renamed.ingot")
    shutil.copyfile("1.ingot", "0.ingot")
    Path("1.ingot").replace("renamed.ingot")

    renamed.save("copy.ingot")
    assert Path("copy.ingot").read_bytes() == sound
    with pytest.raises(ingot.Error, match="fails its checksum"):
        overwritten.save("copy.ingot")
    assert_array_equal(overwritten(X), expected(0, columns))


def test_files_are_mapped_only_on_request(model, monkeypatch):
    model.save("m.ingot")
    for setting, is_mapped in [("0", False), ("1", True)]:
        monkeypatch.setenv("INGOT_MAP_FILES", setting)
        loaded, program = ingot.load("m.ingot"), ingot.read("m.onnx")
        mappings = Path("/proc/self/maps").read_text()
        assert [str(Path(name).resolve()) in mappings for name in ("m.ingot", "m.weights")] == [is_mapped] * 2
        assert_array_equal([loaded(X), interpret(program)], [expected()] * 2)


@pytest.mark.parametrize(
    "source", ["m.onnx", "whole.onnx", "m.graph", "npz.graph", "classifier.tflite", "exported.mlirbc"]
)
def test_a_program_outlives_its_files(source):
    onnx.save(linear(), "whole.onnx")
    ingot.read("m.onnx").save("m.graph")
    np.savez("m.npz", **safetensors.numpy.load_file("m.graph.safetensors"))
    Path("npz.graph").write_text(Path("m.graph").read_text().replace("m.graph.safetensors", "m.npz"))
    shutil.copy(TESTS / "frontend/tflite/stored/classifier.tflite", ".")
    shutil.copy(TESTS / "frontend/tosa/stored/exported.mlirbc", ".")
    program = ingot.read(source)
    text = str(program)
    for path, contents in snapshot().items():
        path.write_bytes(bytes(len(contents) // 2))
    assert str(program) == text


@pytest.mark.parametrize(
    "line",
    [
        "compile m.onnx -o m.weights",
        "compile m.onnx -o symbolic",
        "compile m.onnx -o hard",
        "compile m.graph -o m.graph.safetensors",
        "compile m.onnx --precision int8 --calibration data -o data/x.npy",
        "compile m.onnx --tuning records.json -o records.json",
        "run m.onnx -i x.npy -o x.npy",
        "run m.onnx -i x=x.npy -o m.weights",
        "run m.ingot -i x.npy -o m.ingot",
        "quantize renamed.graph --precision w8 -o m.graph",
        "profile m.onnx --runs 1 --tuning records.json -o records.json",
    ],
)
def test_an_output_never_replaces_what_the_command_reads(model, line):
    Path("symbolic").symlink_to("m.weights")
    Path("hard").hardlink_to("m.weights")
    ingot.read("m.onnx").save("m.graph")
    shutil.copy("m.graph", "renamed.graph")
    model.save("m.ingot")
    Path("data").mkdir()
    shutil.copy("x.npy", "data")
    Path("records.json").write_text('{"ingot_tuning_version": 1, "processors": {}}')
    before = snapshot()
    assert "another file that this command reads" in error_of(line)
    assert snapshot() == before


def test_a_library_never_replaces_external_weights():
    before = snapshot()
    assert "m.weights exists" in error_of("compile m.onnx -o . --emit static --weights file")
    with pytest.raises(ingot.Error, match=r"m\.weights exists"):
        ingot.export_library("m.onnx", ".", "m", embed_weights=False)
    assert snapshot() == before


def test_files_that_belong_together_are_replaced_together():
    ingot.export_library(linear(0), "library", embed_weights=False)
    ingot.read(linear(0)).save("m.graph")
    for last in ("library/libmodel.a", "m.graph"):
        Path(last).unlink()
        Path(last).mkdir()
    before = snapshot()
    with pytest.raises(ingot.Error, match="Is a directory"):
        ingot.export_library(linear(1), "library", embed_weights=False)
    with pytest.raises(ingot.Error, match="Is a directory"):
        ingot.read(linear(1)).save("m.graph")
    assert snapshot() == before


@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_every_writer_keeps_a_mode(model, mode):
    Path("library").mkdir()
    with ingot.Host(trace_events=10) as host:
        writers = {
            "m.ingot": model.save,
            "m.graph": ingot.read("m.onnx").save,
            "profile.json": ingot.calibrate("m.onnx", "x.npy").save,
            "trace.json": host.save_trace,
            "y.npz": lambda name: output_of(f"run m.ingot -i x.npy -o {name}"),
            "library/libmodel.a": lambda name: ingot.export_library("m.onnx", "library"),
        }
        for name, write in writers.items():
            Path(name).touch()
            Path(name).chmod(mode)
            write(name)
            assert (mode_of(name), Path(name).stat().st_size > 0) == (mode, True), name
    assert mode_of("m.graph.safetensors") == mode
    assert mode_of("library/model.h") == 0o644


def test_saving_keeps_an_access_control_list(model):
    name, everyone = "system.posix_acl_access", 0xFFFFFFFF
    # The owner may write, one other user may read, and the group may do nothing although the mask allows it.
    entries = [(1, 6, everyone), (2, 4, NOBODY), (4, 0, everyone), (16, 4, everyone), (32, 0, everyone)]
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    Path("m.ingot").touch()
    try:
        os.setxattr("m.ingot", name, acl)
    except OSError:
        pytest.skip("this file system has no access control lists")
    model.save("m.ingot")
    assert os.getxattr("m.ingot", name) == acl


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_saving_keeps_an_owner(model):
    Path("m.ingot").touch()
    os.chown("m.ingot", NOBODY, NOBODY)
    model.save("m.ingot")
    assert (Path("m.ingot").stat().st_uid, Path("m.ingot").stat().st_gid) == (NOBODY, NOBODY)


def test_a_read_only_file_is_not_replaced(model):
    Path().chmod(0o777)
    Path("m.ingot").write_text("kept")
    Path("m.ingot").chmod(0o444)
    user = os.geteuid()
    os.seteuid(user or NOBODY)  # Root may write anything.
    try:
        model.save("another.ingot")
        with pytest.raises(ingot.Error, match=r"cannot write m\.ingot: Permission denied"):
            model.save("m.ingot")
    finally:
        os.seteuid(user)
    assert Path("m.ingot").read_text() == "kept"


def test_a_symbolic_link_stays_and_a_hard_link_keeps_the_old_contents(model):
    Path("versions").mkdir()
    Path("latest.ingot").symlink_to("versions/1.ingot")
    model.save("latest.ingot")
    Path("backup.ingot").hardlink_to("versions/1.ingot")
    ingot.compile(linear(1)).save("latest.ingot")
    assert Path("latest.ingot").is_symlink()
    assert_array_equal(ingot.load("versions/1.ingot")(X), expected(1))
    assert_array_equal(ingot.load("backup.ingot")(X), expected(0))


def test_a_program_s_weights_go_beside_the_target_of_a_link():
    Path("versions").mkdir()
    Path("latest.graph").symlink_to("versions/1.graph")
    ingot.read("m.onnx").save("latest.graph")
    assert_array_equal([interpret("latest.graph"), interpret("versions/1.graph")], [expected()] * 2)
    Path("versions/1.graph.safetensors").rename("1.graph.safetensors")
    assert_array_equal(interpret("latest.graph"), expected())


def kill_while_writing(line, most_bytes):
    """Runs the command, which dies as soon as a file of its own passes that size."""

    def set_limits():
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    environment = os.environ | {"TMPDIR": str(Path.cwd())}
    ended = subprocess.run([COMMAND, *line.split()], preexec_fn=set_limits, env=environment, check=False)
    assert ended.returncode == -signal.SIGXFSZ


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(
    ("line", "most_bytes"),
    [
        ("run {} --target interpreter -i x.npy -o y.npz", 100),
        # The code fits in this limit, and the weights do not.
        ("compile {} -o wide.ingot", 200_000),
        ("quantize {} --precision w8 -o wide.graph", 200_000),
        ("compile {} --emit shared --weights file --name net -o .", 200_000),
    ],
)
def test_a_process_that_is_killed_while_writing_leaves_nothing(line, most_bytes, exists):
    for seed in range(2):
        onnx.save(linear(seed, columns=1024), f"{seed}.onnx")
    if exists:
        output_of(line.format("0.onnx"))
    before = snapshot()
    kill_while_writing(line.format("1.onnx"), most_bytes)
    assert snapshot() == before


def test_a_process_that_is_killed_while_linking_leaves_nothing():
    before = set(Path().iterdir())
    kill_while_writing("compile m.onnx -o m.ingot", 100)
    assert set(Path().iterdir()) == before


def test_new_weights_beside_an_old_text_are_noticed():
    """A kill between the two renames of a save leaves these."""
    ingot.read(linear(0)).save("m.graph")
    old_text = Path("m.graph").read_text()
    ingot.read(linear(1)).save("m.graph")
    Path("m.graph").write_text(old_text)
    with pytest.raises(ingot.Error, match="may not be the file that was saved with this text"):
        ingot.read("m.graph")


def test_standard_output_gets_the_file_and_no_report():
    line = [COMMAND, "compile", "m.onnx", "-o", "/dev/stdout"]
    output_of("compile m.onnx -o m.ingot")
    assert subprocess.check_output(line) == Path("m.ingot").read_bytes()
    Path("log").write_text("earlier")
    with Path("log").open("ab") as log:
        subprocess.run(line, stdout=log, check=True)
    assert Path("log").read_bytes() == b"earlier" + Path("m.ingot").read_bytes()
    archive = subprocess.check_output([COMMAND, "run", "m.ingot", "-i", "x.npy", "-o", "/dev/stdout"])
    assert_array_equal(np.load(io.BytesIO(archive))["y"], expected())


def test_a_named_pipe_is_written_and_stays_a_pipe():
    os.mkfifo("y.npy")
    with subprocess.Popen(["cat", "y.npy"], stdout=subprocess.PIPE) as reader:
        output_of("run m.onnx --target interpreter -i x.npy -o y.npy")
        assert_array_equal(np.load(io.BytesIO(reader.stdout.read())), expected(), strict=True)
    assert Path("y.npy").is_fifo()
    assert "No space left" in execute("run m.onnx --target interpreter -i x.npy -o /dev/full").stderr


def test_a_npy_file_takes_only_one_output():
    onnx.save(pick(), "pick.onnx")
    assert "the model has 2 outputs" in error_of("run pick.onnx --target interpreter -o y.npy")
    assert not Path("y.npy").exists()


def test_entries_of_an_archive_that_are_not_used_may_hold_anything():
    np.savez("data.npz", x=X, labels=np.array(["cat"]), notes=np.array([{}], object))
    assert ingot.calibrate("m.onnx", "data.npz").runs == 1
    output_of("run m.onnx --target interpreter -i x=data.npz -o y.npy")
    assert_array_equal(np.load("y.npy"), expected())


def test_an_upper_case_extension_and_old_line_ends_are_read(tmp_path):
    path = tmp_path / "PROGRAM.GRAPH"
    path.write_bytes(b"// a comment\ringot 1\rfunction main(x: f32[2]) {\ry = exp(x)\rreturn y\r}\r")
    assert "exp(x)" in output_of(f"show {path} --stage graph")
