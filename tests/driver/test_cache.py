import os
import shutil
import subprocess
from pathlib import Path

import ingot
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import numpy_helper

from tests.helpers.command import COMMAND
from tests.helpers.paths import BUILD
from tests.helpers.small_models import model_of

SIZE = 2000
X = np.ones((1, SIZE), np.float32)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("INGOT_CACHE")
    monkeypatch.delenv("INGOT_CACHE_SIZE", raising=False)
    monkeypatch.setenv("INGOT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def weights(last):
    return np.append(np.arange(SIZE - 1), last).astype(np.float32)


def adder(last=0):
    model = model_of(f"add (float[batch, {SIZE}] x) => (float[batch, {SIZE}] y) {{ y = Add(x, w) }}")
    model.graph.initializer.append(numpy_helper.from_array(weights(last), "w"))
    return model


def use(last=0, source=None, **options):
    assert_array_equal(ingot.compile(source or adder(last), **options)(X), X + weights(last))


def entries(folder):
    """A hit keeps an entry's inode, and a store gives it another."""
    return {path.name: path.stat().st_ino for path in folder.glob("*")}


def test_the_same_content_hits_from_any_file_or_process(folder):
    use()
    stored = entries(folder)
    assert len(stored) == 1
    assert folder.stat().st_mode & 0o777 == 0o700
    onnx.save(adder(), "add.onnx")
    use(source="add.onnx", threads=2)
    subprocess.run([COMMAND, "compile", "add.onnx", "-o", "add.ingot"], check=True)
    assert entries(folder) == stored
    assert Path("add.ingot").read_bytes() == (folder / next(iter(stored))).read_bytes()


def test_an_opencl_driver_in_the_process_leaves_the_key_as_it_is(folder):
    use(target="opencl", cache=False)
    use()
    stored = entries(folder)
    onnx.save(adder(), "add.onnx")
    subprocess.run([COMMAND, "compile", "add.onnx", "-o", "add.ingot"], check=True)
    assert entries(folder) == stored


def test_each_option_has_its_own_entry(folder):
    choices = [
        {},
        {"dims": {"batch": 1}},
        {"shapes": {"x": X.shape}},
        {"disable": "fuse"},
        {"target": "x86-64-v2"},
    ]
    for options in choices:
        use(**options)
    assert len(entries(folder)) == len(choices)


def test_a_change_in_external_weights_misses():
    onnx.save(adder(1), "add.onnx", save_as_external_data=True, location="add.data")
    use(1, "add.onnx")
    times = Path("add.data").stat()
    Path("add.data").write_bytes(weights(2).tobytes())
    os.utime("add.data", ns=(times.st_atime_ns, times.st_mtime_ns))
    use(2, "add.onnx")


@pytest.mark.parametrize("name", ["libingot_compiler.so.0", "libingot_llvm.so"])
def test_another_build_of_the_compiler_misses(folder, name):
    onnx.save(adder(), "add.onnx")
    use()
    library = Path(shutil.copy(BUILD / "lib" / name, ".")).resolve()
    contents = bytearray(library.read_bytes())
    contents[contents.index(b"\x14\0\0\0\3\0\0\0GNU\0") + 12] ^= 1  # the build ID
    library.write_bytes(contents)
    subprocess.run(
        [COMMAND, "compile", "add.onnx", "-o", "add.ingot"],
        env=os.environ | {"LD_PRELOAD": "./" + library.name},
        check=True,
    )
    assert len(entries(folder)) == 2


def test_another_build_of_nvrtc_misses(folder):
    onnx.save(adder(), "add.onnx")
    emulated = BUILD / "cuda-emulator/libnvrtc.so.13"
    contents = bytearray(emulated.read_bytes())
    line = [COMMAND, "compile", "add.onnx", "--target", "cuda:sm_90", "-o", "add.ingot"]
    for flipped, count in [(0, 1), (0, 1), (1, 2)]:
        contents[contents.index(b"\3\0\0\0GNU\0") + 8] ^= flipped  # the build ID
        Path(emulated.name).write_bytes(contents)
        subprocess.run(line, env=os.environ | {"LD_LIBRARY_PATH": "."}, check=True)
        assert len(entries(folder)) == count


def test_every_weight_of_a_large_model_is_in_the_key(folder):
    """Several threads hash these."""
    size = 1 << 20
    for changed in [None, None, 0, 1, 2]:
        model = model_of(f"sum (float[{size}] x) => (float[{size}] y) {{ y = Sum(x, w0, w1, w2) }}")
        weights = np.arange(3 * size, dtype=np.float32).reshape(3, size) % 7
        if changed is not None:
            weights[changed, -1] = 100
        model.graph.initializer.extend(numpy_helper.from_array(w, f"w{i}") for i, w in enumerate(weights))
        assert_array_equal(ingot.compile(model)(np.zeros(size, np.float32)), weights.sum(0))
    assert [len(name) for name in entries(folder)] == [64 + len(".ingot-cache")] * 4


def test_a_process_s_first_compile_has_the_key_of_a_later_one(folder):
    """Naming a target loads no LLVM, whose build is in the key."""
    onnx.save(adder(), "add.onnx")
    use(cache=False)
    ingot.compile("add.onnx", "x86-64-v2")
    subprocess.run([COMMAND, "compile", "add.onnx", "-o", "add.ingot", "--target", "x86-64-v2"], check=True)
    assert len(entries(folder)) == 1


def test_three_ways_to_turn_it_off(folder, monkeypatch):
    use(cache=False)
    onnx.save(adder(), "add.onnx")
    subprocess.run([COMMAND, "compile", "add.onnx", "-o", "add.ingot", "--no-cache"], check=True)
    monkeypatch.setenv("INGOT_CACHE", "0")
    use()
    assert not folder.exists()


def test_its_usual_places(tmp_path, monkeypatch):
    monkeypatch.delenv("INGOT_CACHE_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    for base, place in [(str(tmp_path / "xdg"), "xdg"), ("", ".cache")]:
        monkeypatch.setenv("XDG_CACHE_HOME", base)
        use()
        assert len(entries(tmp_path / place / "ingot/compiled")) == 1


def flip(position):
    return lambda data: data[:position] + bytes([data[position] ^ 1]) + data[position + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-1],
        lambda data: bytes(len(data)),
        flip(9),
        flip(1000),
        flip(-100),
    ],
)
def test_a_damaged_entry_is_replaced(folder, damage):
    use()
    (entry,) = folder.iterdir()
    sound = entry.read_bytes()
    entry.write_bytes(damage(sound))
    use()
    assert entry.read_bytes() == sound


def test_a_model_outlives_its_entry(folder):
    use()
    model = ingot.compile(adder())
    next(folder.iterdir()).write_bytes(b"")
    assert_array_equal(model(X), X + weights(0))


def test_the_least_recently_used_go(folder, monkeypatch):
    use(1)
    first = entries(folder)
    monkeypatch.setenv("INGOT_CACHE_SIZE", f"{2.5 * next(folder.iterdir()).stat().st_size / 1000}K")
    use(2)
    second = entries(folder).keys() - first.keys()
    use(1)
    use(3)
    assert len(entries(folder)) == 2
    assert first.items() <= entries(folder).items()
    assert not second & entries(folder).keys()


def test_an_entry_past_the_bound_is_not_stored_and_other_files_stay(folder, monkeypatch):
    folder.mkdir()
    (folder / "mine.ingot").write_bytes(bytes(5000))
    monkeypatch.setenv("INGOT_CACHE_SIZE", "1000")
    use()
    assert entries(folder).keys() == {"mine.ingot"}


@pytest.mark.parametrize("size", ["big", "-1", "1X", "nan"])
def test_a_bad_bound_is_named(monkeypatch, size):
    monkeypatch.setenv("INGOT_CACHE_SIZE", size)
    with pytest.raises(ingot.Error, match="INGOT_CACHE_SIZE"):
        use()


def test_a_folder_that_cannot_be_written_fails_nothing(folder):
    use()
    (entry,) = folder.iterdir()
    entry.unlink()
    entry.mkdir()
    use()
    shutil.rmtree(folder)
    folder.write_text("a file")
    use()


def test_processes_share_it_while_they_evict_each_other(folder, monkeypatch):
    use()
    monkeypatch.setenv("INGOT_CACHE_SIZE", str(next(folder.iterdir()).stat().st_size * 3 // 2))
    np.save("x.npy", X)
    for last in range(2):
        onnx.save(adder(last), f"{last}.onnx")
    lines = [
        [COMMAND, "run", f"{iteration % 2}.onnx", "-i", "x.npy", "-o", f"{iteration}.npz"]
        for iteration in range(8)
    ]
    assert [process.wait() for process in [subprocess.Popen(line) for line in lines]] == [0] * 8
    for iteration in range(8):
        with np.load(f"{iteration}.npz") as outputs:
            assert_array_equal(outputs["y"], X + weights(iteration % 2))
    assert len(entries(folder)) == 1
