"""Real photographs, text and digits. What calibrates a model shares no source with what evaluates it.

The photographs are those of the GCompris educational suite, and the text is the longer quotations of BSD's
fortune files. Debian's packages gcompris-qt-data and fortunes hold them, and their copyright files give the
authors and licences. The digits are "Optical Recognition of Handwritten Digits", by E. Alpaydin and C. Kaynak
(UCI Machine Learning Repository, 1998; CC BY 4.0), from scikit-learn.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from PIL import Image, ImageOps

from bench.comparison import UnfitError
from bench.models.catalog import Kind, Model
from bench.models.inputs import Arrays

Source = TypeVar("Source")

CALIBRATION_SAMPLES = 32

ALBUM_FOLDER = Path("/usr/share/gcompris-qt/rcc")
ALBUMS = (
    *("erase", "categorization", "explore_monuments"),
    *("explore_farm_animals", "explore_world_animals", "explore_world_music"),
)
# How ImageNet's pictures were prepared when the networks were trained.
SIDE, SCALED_SIDE = 224, 256
MEAN, DEVIATION = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
CROPS = ((0.5, 0.5), *product((0, 1), repeat=2))  # the middle and the corners
SAME_PICTURE = 8  # the mean difference of two thumbnails, in levels of 255, is below this

TOPIC_FOLDER = Path("/usr/share/games/fortunes")
TOPICS = ("art", "computers", "education", "food", "law", "literature", "people", "science", "wisdom", "work")
TOKENS = 128
ENCODED_PASSAGES, PREDICTED_PASSAGES = 200, 64


@dataclass(frozen=True)
class Samples:
    """Inputs of batch 1."""

    calibration: Sequence[Arrays]
    evaluation: Sequence[Arrays]


def set_apart(sources: Sequence[Source]) -> tuple[list[Source], list[Source]]:
    """Evenly spaced sources for calibration, and the others."""
    if len(sources) < 2 * CALIBRATION_SAMPLES:
        raise UnfitError(f"{len(sources)} photographs or passages are too few to calibrate and evaluate with")
    chosen = {number * len(sources) // CALIBRATION_SAMPLES for number in range(CALIBRATION_SAMPLES)}
    others = set(range(len(sources))) - chosen
    return [sources[i] for i in sorted(chosen)], [sources[i] for i in sorted(others)]


def pictures_in(album: Path) -> Iterator[Image.Image]:
    """A Qt resource file holds each WebP file as it is."""
    contents = album.read_bytes()
    for header in re.finditer(rb"RIFF(....)WEBP", contents, re.DOTALL):
        end = header.end(1) + int.from_bytes(header[1], "little")
        yield Image.open(io.BytesIO(contents[header.start() : end]))


def distinct(pictures: Iterable[Image.Image]) -> Iterator[Image.Image]:
    """Some photographs are in two albums, at different sizes."""
    seen: list[Any] = []
    for picture in pictures:
        thumbnail = np.asarray(ImageOps.fit(picture, (16, 16)), np.float32)
        if all(np.abs(thumbnail - other).mean() >= SAME_PICTURE for other in seen):
            seen.append(thumbnail)
            yield picture


def crop(picture: Image.Image, across: float, down: float) -> Arrays:
    left, top = round(across * (picture.width - SIDE)), round(down * (picture.height - SIDE))
    pixels = np.asarray(picture.crop((left, top, left + SIDE, top + SIDE)), np.float32) / 255
    return {"pixel_values": np.ascontiguousarray(((pixels - MEAN) / DEVIATION).transpose(2, 0, 1)[None])}


@cache
def photographs() -> Samples:
    pictures = (
        ImageOps.cover(picture.convert("RGB"), (SCALED_SIDE, SCALED_SIDE))
        for album in ALBUMS
        for picture in pictures_in(ALBUM_FOLDER / f"{album}.rcc")
        if min(picture.size) >= SIDE
    )
    calibration, evaluation = set_apart(list(distinct(pictures)))
    return Samples(
        [crop(picture, *CROPS[0]) for picture in calibration],
        [crop(picture, *place) for picture in evaluation for place in CROPS],
    )


def quotations() -> list[str]:
    told = (
        " ".join(quotation.split())
        for topic in TOPICS
        for quotation in (TOPIC_FOLDER / topic).read_text(encoding="utf-8").split("\n%\n")
    )
    return list({quotation[:40].lower(): quotation for quotation in told}.values())  # some are told twice


def long_passages(tokenizer: Any, length: int, count: int) -> list[list[int]]:
    """Returns `count` rows of `length` tokens, from long quotations that are spread over the topics."""
    long = [quotation for quotation in quotations() if len(quotation.split()) >= TOKENS]
    parts = (long[row * len(long) // count :][: -(-length // TOKENS)] for row in range(count))
    return [tokenizer.encode("\n\n".join(part)).ids[:length] for part in parts]


def passages(model: Model, least_tokens: int, count: int) -> tuple[list[Any], list[Any]]:
    """Encoded quotations, each cut or padded to the same length."""
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(model.source)
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    encodings = map(tokenizer.encode, quotations())
    calibration, evaluation = set_apart(
        [each for each in encodings if sum(each.attention_mask) >= least_tokens]
    )
    return calibration, evaluation[:: max(1, len(evaluation) // count)][:count]


@cache
def encoder_text(model: Model) -> Samples:
    def named(encoding: Any) -> Arrays:
        return {
            "input_ids": np.array([encoding.ids]),
            "attention_mask": np.array([encoding.attention_mask]),
            "token_type_ids": np.array([encoding.type_ids]),
        }

    return Samples(*(list(map(named, part)) for part in passages(model, TOKENS // 2, ENCODED_PASSAGES)))


@cache
def decoder_text(model: Model) -> Samples:
    parts = passages(model, TOKENS, PREDICTED_PASSAGES)
    return Samples(*([{"input_ids": np.array([each.ids])} for each in part] for part in parts))


def digits() -> tuple[Samples, list[int]]:
    """Also returns the labels of the evaluation's digits, which examples/digits/train.py holds out."""
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    rows, labels = load_digits(return_X_y=True)
    inputs = [{"pixels": pixels} for pixels in rows.astype(np.float32).reshape(-1, 1, 1, 8, 8) / 16]
    seen, held_out, _, answers = train_test_split(
        inputs, labels, test_size=0.2, stratify=labels, random_state=0
    )
    return Samples(seen[:CALIBRATION_SAMPLES], held_out), answers.tolist()


READERS: dict[Kind, Callable[[Model], Samples]] = {
    Kind.IMAGE_CLASSIFIER: lambda _: photographs(),
    Kind.TEXT_ENCODER: encoder_text,
    Kind.GPT2: decoder_text,
}


def samples_for(model: Model) -> Samples:
    return READERS[model.kind](model)
