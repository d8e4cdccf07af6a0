"""Image files, held against Pillow."""

import json
import multiprocessing
import subprocess
import sys
from pathlib import Path

import ingot
import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

from tests.helpers.command import error_of, output_of
from tests.helpers.small_models import convolution, identity
from tests.wheel.png_writer import write_png

BILINEAR = Image.Resampling.BILINEAR
ORIENTATION = 0x112
LOSSLESS = {"lossless": True, "exact": True, "quality": 100, "subsampling": 0}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max + 1, shape, dtype)


def save(image, name, **options):
    image.save(name, **({} if name.endswith((".tiff", ".jp2", ".avif")) else LOSSLESS), **options)
    return name


def read(name, channels=3, dtype="uint8", **options):
    return ingot.read_image(name, ["h", "w", channels], dtype, **options)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_image_is_turned_upright(suffix, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    name = save(Image.fromarray(noise(70, 9, 3)), f"image.{suffix}", exif=exif)
    assert_allclose(read(name), np.asarray(ImageOps.exif_transpose(Image.open(name)), int), atol=1)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        *((mode, "png") for mode in ["1", "L", "LA", "P", "RGB", "RGBA"]),
        *((mode, "tiff") for mode in ["1", "L", "LA", "P", "RGB", "RGBA", "CMYK"]),
        *((mode, "jpg") for mode in ["L", "RGB", "CMYK"]),
        *((mode, "bmp") for mode in ["L", "P", "RGB"]),
        *((mode, "jp2") for mode in ["L", "RGB"]),
        ("RGBA", "webp"),
        ("P", "gif"),
        ("RGB", "ppm"),
    ],
)
def test_any_kind_of_colour_fits_any_number_of_channels(mode, suffix):
    source = Image.frombytes("CMYK" if mode == "CMYK" else "RGBA", (16, 6), noise(6, 16, 4).tobytes())
    name = save(source.convert("RGB" if mode == "P" else mode).convert(mode), f"image.{suffix}")
    for channels, wanted in [(1, "L"), (3, "RGB"), (4, "RGBA")]:
        expected = np.atleast_3d(np.asarray(Image.open(name).convert("RGBA").convert(wanted), int))
        assert_allclose(read(name, channels), expected, atol=1)


@pytest.mark.parametrize("options", [{}, {"compression": "tiff_lzw"}, {"big_tiff": True}])
def test_ycbcr_in_a_tiff_file_is_refused_unless_it_is_jpeg(options):
    image = Image.new("RGB", (8, 8), (200, 30, 90))
    image.convert("YCbCr").save("jpeg.tiff", compression="jpeg")
    assert_allclose(read("jpeg.tiff"), np.asarray(image, int), atol=3)

    image.convert("YCbCr").save("raw.tiff", **options)
    with pytest.raises(ingot.Error, match="its colours are YCbCr"):
        read("raw.tiff")

    image.save("pages.tiff", save_all=True, append_images=[image, image.convert("YCbCr")], **options)
    assert_array_equal(read("pages.tiff"), image)
    with pytest.raises(ingot.Error, match="its colours are YCbCr"):
        ingot.calibrate(convolution(3, 8), "pages.tiff")


@pytest.mark.parametrize("mode", ["YCbCr", "CMYK"])
def test_a_jpeg_2000_file_of_other_colours_is_refused(mode):
    Image.new(mode, (8, 8)).save("image.jp2")
    with pytest.raises(ingot.Error, match=f"its colours are {mode}"):
        read("image.jp2")


def test_a_tiff_file_may_be_big_endian():
    samples = noise(6, 8, dtype=np.uint16)
    Image.frombytes("I;16B", (8, 6), samples.astype(">u2").tobytes()).save("image.tiff")
    assert Path("image.tiff").read_bytes().startswith(b"MM")
    assert_array_equal(read("image.tiff", 1, "uint16")[..., 0], samples)


def test_a_palette_may_have_transparency():
    Image.fromarray(noise(6, 8, 4)).quantize(16).save("image.png")
    assert_array_equal(read("image.png", 4), Image.open("image.png").convert("RGBA"))


@pytest.mark.parametrize("name", ["grey.png", "grey.tiff", "grey.pgm", "colour.png"])
def test_16_bits_are_kept(name):
    channels = 3 if name == "colour.png" else 1
    samples = noise(6, 8, channels, dtype=np.uint16)
    if channels == 3:
        write_png(name, samples)
    else:
        Image.fromarray(samples[..., 0]).save(name)
    assert_allclose(read(name, channels, "float32"), samples / 65535, rtol=1e-7)
    assert_array_equal(read(name, channels, "uint16"), samples, strict=True)
    assert_array_equal(read(name, channels), np.round(samples / 257))


@pytest.mark.parametrize(("most", "dtype"), [(15, "u1"), (1023, ">u2")])
def test_a_pgm_file_states_its_own_white(most, dtype):
    samples = np.array([[0, 3], [7, most]], dtype)
    Path("image.pgm").write_bytes(f"P5\n2 2\n{most}\n".encode() + samples.tobytes())
    assert_allclose(read("image.pgm", 1, "float32")[..., 0], samples / most, rtol=1e-7)


def test_float_samples_stay_as_they_are():
    samples = np.array([[-2.5, 0], [0.25, 1e6]], np.float32)
    Image.fromarray(samples).save("image.tiff")
    assert_array_equal(read("image.tiff", 1, "float32")[..., 0], samples)


@pytest.mark.parametrize("fit", ["stretch", "letterbox", "crop"])
@pytest.mark.parametrize("size", [(10, 20), (33, 7), (150, 210), (60, 90), (2, 2)])
@pytest.mark.parametrize("lies_sideways", [False, True])
def test_resizing_agrees_with_pillow(fit, size, lies_sideways):
    samples, exif = noise(60, 90), Image.Exif()
    exif[ORIENTATION] = 6 if lies_sideways else 1
    Image.fromarray(np.rot90(samples) if lies_sideways else samples).save("image.png", exif=exif)
    image, (height, width) = Image.fromarray(samples / np.float32(255)), size
    if fit == "letterbox":
        content = np.asarray(ImageOps.contain(image, (width, height), BILINEAR))
        spare = np.subtract(size, content.shape)
        expected = np.pad(content, np.stack([spare // 2, spare - spare // 2], 1), constant_values=0.25)
    else:
        expected = (ImageOps.fit if fit == "crop" else Image.Image.resize)(image, (width, height), BILINEAR)
    assert_allclose(ingot.read_image("image.png", size, fit=fit, fill=0.25), expected, atol=1e-5)


def test_an_open_side_keeps_the_aspect_ratio_unless_the_image_is_stretched():
    Image.fromarray(noise(60, 90)).save("image.png")
    for fit, width in [("stretch", 90), ("letterbox", 30), ("crop", 30)]:
        assert ingot.read_image("image.png", [1, 3, 20, "w"], fit=fit).shape == (1, 3, 20, width)


def test_the_command_and_calibration_take_a_fit():
    Image.new("RGB", (8, 4), (255, 255, 255)).save("white.png")
    onnx.save(identity("uint8", [8, 8, 3]), "identity.onnx")
    output_of("run identity.onnx --target interpreter -i white.png --fit letterbox --fill 0.447 -o y.npy")
    assert np.load("y.npy")[:, 0, 0].tolist() == [114, 114, 255, 255, 255, 255, 114, 114]

    onnx.save(convolution(3, 8), "conv.onnx")
    output_of("calibrate conv.onnx --calibration white.png --fit letterbox --fill 0.5 -o command.json")
    ingot.calibrate("conv.onnx", ingot.CalibrationFiles("white.png", fit="letterbox", fill=0.5)).save(
        "api.json"
    )
    profile = json.loads(Path("command.json").read_text())
    assert [seen["sums"] for seen in profile["activations"].values()] == [[48, 48, 48]]
    assert json.loads(Path("api.json").read_text()) == profile


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fit": "squash"}, "stretch, letterbox or crop"),
        ({"fill": 114}, "from 0 to 1"),
        ({"std": [0], "dtype": "float32"}, "must be positive"),
        ({"mean": [0.5]}, "apply to floats"),
        ({"shape": [5]}, "which is no image"),
    ],
)
def test_bad_options_are_named(options, message):
    Image.new("L", (2, 2)).save("image.png")
    with pytest.raises(ingot.Error, match=message):
        ingot.read_image("image.png", **({"shape": [2, 2], "dtype": "uint8"} | options))


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "bmp", "gif", "ppm"])
def test_a_truncated_image_is_refused_and_not_filled_in(suffix, capfd):
    path = Path(save(Image.fromarray(noise(200, 64, 3)), f"image.{suffix}"))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(ingot.Error, match=f"cannot read {path} as "):
        read(path)
    assert capfd.readouterr().err == ""


def test_calibration_reads_every_image_in_a_folder():
    image = Image.fromarray(noise(8, 8, 3))
    for folder in ("data/inner", "elsewhere"):
        Path(folder).mkdir(parents=True)
    for name in ("data/a.JPG", "data/b.webp", "data/inner/c.jfif", "elsewhere/d.ppm"):
        image.save(name)
    image.save("data/no_suffix", "PNG")
    image.save("data/e.jpg@large", "JPEG")
    image.save("data/pages.tif", save_all=True, append_images=[image, image])
    Path("data/linked").symlink_to("../elsewhere")
    Path("data/inner/cycle").symlink_to("..")
    Path("data/labels.txt").write_text("P1 healthy\n")
    Path("data/labels.bin").write_bytes(bytes(range(100)))
    assert ingot.calibrate(convolution(3, 8), "data").runs == 9


def test_calibration_reads_hidden_images():
    Path("data/.inner").mkdir(parents=True)
    for name in ("a.png", ".b.png", ".inner/c.png"):
        Image.new("RGB", (8, 8)).save(f"data/{name}")
    Path("data/._a.png").write_text("A Mac's notes on a file.")
    Path("data/.DS_Store").write_bytes(bytes(100))
    assert ingot.calibrate(convolution(3, 8), "data").runs == 3


def animation(suffix):
    first, *rest = (Image.new("RGB", (8, 8), (level,) * 3) for level in (51, 102, 255))
    return save(first, f"frames.{suffix}", save_all=True, append_images=rest)


@pytest.mark.parametrize("suffix", ["gif", "webp", "tiff"])
def test_calibration_reads_every_frame(suffix):
    ingot.calibrate(convolution(3, 8), animation(suffix)).save("profile.json")
    [seen] = json.loads(Path("profile.json").read_text())["activations"].values()
    assert_allclose(seen["sums"], [64 * (0.2 + 0.4 + 1)] * 3, rtol=1e-5)


@pytest.mark.parametrize("suffix", ["png", "avif"])
def test_calibration_refuses_an_animation_whose_frames_it_cannot_read(suffix):
    with pytest.raises(ingot.Error, match="it is an animation"):
        ingot.calibrate(convolution(3, 8), animation(suffix))


@pytest.mark.parametrize("suffix", ["gif", "webp", "png"])
def test_an_input_is_the_first_frame(suffix):
    assert_array_equal(read(animation(suffix)), 51)


def test_an_animated_avif_gives_its_first_frame():
    assert_allclose(read(animation("avif")), 51, atol=3)


def test_a_file_reaches_only_the_loader_of_its_format():
    """libvips itself does not know this brand of HEIF, and would draw the SVG."""
    Path("drawing.avif").write_text(
        '<!--ftypavis--><svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>'
    )
    with pytest.raises(ingot.Error, match=r"cannot read drawing\.avif as AVIF"):
        read("drawing.avif")


@pytest.mark.parametrize("suffix", ["avif", "jp2"])
def test_calibration_takes_a_still_image_once(suffix):
    assert (
        ingot.calibrate(convolution(3, 64), save(Image.fromarray(noise(64, 64, 3)), f"a.{suffix}")).runs == 1
    )


@pytest.mark.parametrize("name", ["raw.nef", "empty.jpg", "drawing.png"])
def test_calibration_names_an_image_that_it_cannot_read(name):
    onnx.save(convolution(3, 8), "conv.onnx")
    Path("data").mkdir()
    Image.new("RGB", (8, 8)).save("data/sound.png")
    Path("data", name).write_text("" if name == "empty.jpg" else '<svg width="8" height="8"></svg>')
    assert f"data/{name}" in error_of("calibrate conv.onnx --calibration data -o profile.json")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_reads_images_too():
    name = save(Image.fromarray(noise(300, 64, 3)), "image.jpg", progressive=True)
    expected = read(name)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(read, [name]).get(60), expected)


def test_only_reading_an_image_loads_the_library():
    Image.new("L", (2, 2)).save("image.png")
    script = """
import ingot
print("libvips" in open("/proc/self/maps").read())
ingot.read_image("image.png", [2, 2])
print("libvips" in open("/proc/self/maps").read())"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]
