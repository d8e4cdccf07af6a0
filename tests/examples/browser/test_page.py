"""Builds examples/browser, serves it on the loopback interface, and draws on it in headless Chromium."""

import math
import shutil
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import ingot
import numpy as np
import pytest
from numpy.testing import assert_allclose
from playwright.sync_api import expect, sync_playwright

from tests.helpers.paths import ROOT

EXAMPLES = ROOT / "examples"


def arc(x, y, across, down, start, end):
    """In degrees, clockwise from the right."""
    angles = np.radians(np.linspace(start, end, 10))
    return [(x + across * math.cos(angle), y + down * math.sin(angle)) for angle in angles]


# The strokes of each digit, in a square of 100.
STROKES = [
    [arc(50, 50, 24, 38, -90, 270)],
    [[(38, 30), (54, 12), (54, 88)]],
    [[*arc(48, 32, 20, 20, 190, 400), (28, 88), (78, 88)]],
    [arc(46, 30, 22, 18, 210, 450) + arc(46, 68, 26, 20, -90, 150)],
    [[(50, 12), (24, 62), (78, 62)], [(66, 36), (58, 88)]],
    [[(74, 12), (32, 12), (30, 44), *arc(46, 66, 24, 22, -110, 140)]],
    [[(58, 12), (38, 32), *arc(50, 69, 22, 19, 180, -170)]],
    [[(26, 12), (74, 12), (42, 88)], [(36, 50), (76, 50)]],
    [arc(50, 30, 19, 18, 90, 450), arc(50, 68, 21, 20, -90, 270)],
    [[*arc(48, 31, 22, 19, 360, 0), (70, 72), (60, 86), (34, 88)]],
]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    subprocess.run([EXAMPLES / "browser/build.sh", site], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def tab():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        yield browser.new_page(viewport={"width": 800, "height": 620})


@pytest.fixture
def page(tab, address):
    tab.goto(address)
    expect_answer(tab, "Nothing is drawn")
    yield tab
    assert tab.page_errors() == []


def expect_answer(page, text):
    expect(page.get_by_role("status")).to_have_text(text, timeout=30_000)


def draw(page, strokes, scale=1.0, corner=(0, 0)):
    pad = page.get_by_label("Drawing pad").bounding_box()
    for stroke in strokes:
        first, *rest = (np.array(stroke) * scale + corner) / 100 * pad["width"] + (pad["x"], pad["y"])
        page.mouse.move(*first)
        page.mouse.down()
        for point in rest:
            page.mouse.move(*point)
        page.mouse.up()


def press(page, *runs):
    for key, times in runs:
        for _ in range(times):
            page.keyboard.press(key)


def test_the_library_agrees_with_the_interpreter(page):
    pixels = np.loadtxt(EXAMPLES / "digits/samples.txt", np.float32)[:, 1:] / 16
    found = page.evaluate(
        """async (images) => {
            const { loadClassifier } = await import("./model.js");
            return images.map(await loadClassifier("digits.wasm"));
        }""",
        pixels.tolist(),
    )
    interpreted = ingot.compile(EXAMPLES / "digits/digits.onnx", target="interpreter")
    assert_allclose(found, interpreted(pixels.reshape(-1, 1, 8, 8)), rtol=1e-4, atol=1e-7)


def test_each_digit_that_the_pointer_draws_is_read(page):
    for digit, strokes in enumerate(STROKES):
        draw(page, strokes)
        expect_answer(page, f"This looks like {digit}")
        shares = [float(text.removesuffix("%")) for text in page.locator(".share").all_inner_texts()]
        assert (np.argmax(shares), sum(shares)) == (digit, pytest.approx(100, abs=0.5))
        page.get_by_role("button", name="Clear").click()
        expect_answer(page, "Nothing is drawn")


def test_a_small_digit_in_a_corner_is_read(page):
    draw(page, STROKES[3], scale=0.4, corner=(58, 2))
    expect_answer(page, "This looks like 3")


def test_a_stroke_that_leaves_the_pad_ends_when_the_button_is_released(page):
    draw(page, [[(26, 12), (74, 12), (38, 108)]])
    expect_answer(page, "This looks like 7")
    shares = page.locator(".share").all_inner_texts()
    page.get_by_label("Drawing pad").hover()
    assert page.locator(".share").all_inner_texts() == shares


def test_the_keyboard_alone_draws_and_clears(page):
    press(page, ("Tab", 1), ("ArrowUp", 5), ("ArrowLeft", 3), ("Space", 1))
    press(page, ("ArrowRight", 6), ("ArrowDown", 10), ("ArrowLeft", 6), ("ArrowUp", 10), ("Space", 1))
    expect_answer(page, "This looks like 0")
    press(page, ("Tab", 1), ("Enter", 1))
    expect_answer(page, "Nothing is drawn")


def test_a_missing_model_is_reported(tab, address):
    with tab.route("**/digits.wasm", lambda route: route.fulfill(status=404)):
        tab.goto(address)
        expect(tab.get_by_role("status")).to_contain_text("The model did not load", timeout=30_000)
