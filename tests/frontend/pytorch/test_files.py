"""A .pt2 file, in Python and on the command line."""

import subprocess
import sys
import zipfile
from pathlib import Path

import ingot
import numpy as np
import pytest
import torch
from ingot.__main__ import run

from tests.helpers.command import COMMAND

SMALL = Path(__file__).parent / "stored" / "small.pt2"
STORED = np.load(SMALL.with_suffix(".npz"))


def command(*arguments):
    """The wheel's command, in this process, which has imported PyTorch already."""
    return run(["ingot", *map(str, arguments)])


def test_a_stored_file_gives_what_pytorch_gave():
    model = ingot.compile(SMALL)
    assert [repr(port) for port in model.inputs] == ["image: float32[image_dim0, 1, 7, 7]"]
    np.testing.assert_allclose(model.run({"image": STORED["image"]})["logits"], STORED["logits"], atol=1e-5)


def test_the_command_runs_a_file(tmp_path):
    np.save(tmp_path / "image.npy", STORED["image"])
    assert command("run", SMALL, "-i", tmp_path / "image.npy", "-o", tmp_path / "out.npz") == 0
    np.testing.assert_allclose(np.load(tmp_path / "out.npz")["logits"], STORED["logits"], atol=1e-5)


def test_the_command_reports_an_error_in_one_line(tmp_path, capfd):
    assert command("show", tmp_path / "absent.pt2") == 1
    assert capfd.readouterr().err == f"error: cannot read {tmp_path}/absent.pt2: No such file or directory\n"


def test_without_pytorch_the_error_says_how_to_install_it():
    script = "import sys; sys.modules['torch'] = None; from ingot.__main__ import main; sys.exit(main())"
    result = subprocess.run([sys.executable, "-c", script, "show", SMALL], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.endswith("it is not installed; run `pip install torch`\n")


def test_pytorch_can_be_imported_after_ingot():
    script = "import sys, ingot; assert 'torch' not in sys.modules; import torch"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_the_native_command_says_what_to_run_instead():
    result = subprocess.run([COMMAND, "show", SMALL], capture_output=True, text=True)
    assert result.returncode == 1
    assert "run `python -m ingot` with the same arguments" in result.stderr


def with_part(path, suffix, contents):
    with zipfile.ZipFile(SMALL) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, contents if name.endswith(suffix) else source.read(name))


def with_flipped_weight(path):
    whole = bytearray(SMALL.read_bytes())
    with zipfile.ZipFile(SMALL) as archive:
        whole[whole.index(archive.read("small/data/weights/weight_0"))] ^= 1
    path.write_bytes(whole)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_bytes(b""), "is damaged, or is not from torch.export.save"),
        (lambda path: path.write_bytes(SMALL.read_bytes()[:-100]), "is damaged"),
        (with_flipped_weight, "weight_0 fails its checksum"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (lambda path: torch.save({"w": torch.ones(2)}, path), "save the model with torch.export.save"),
        (lambda path: with_part(path, "models/model.json", b"{"), "cannot load .*bad.pt2: Expecting"),
    ],
)
def test_a_bad_file_gets_its_cause_named(tmp_path, capfd, write, message):
    write(tmp_path / "bad.pt2")
    with pytest.raises(ingot.Error, match=message):
        ingot.read(tmp_path / "bad.pt2")
    assert capfd.readouterr().err == ""
