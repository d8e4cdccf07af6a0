"""Seeded inputs for the catalog's models."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[np.generic]]
Runner = Callable[[Arrays], Arrays]

HEAD_WIDTH = 64  # in all three decoders


def noise(shape: Sequence[int], seed: int = 0) -> NDArray[np.float32]:
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def padding_mask(batch: int, length: int, random: np.random.Generator) -> NDArray[np.int64]:
    """The first row is full and the others end in padding."""
    lengths = random.integers(1, max(length, 2), (batch, 1))
    lengths[0] = length
    return (np.arange(length) < lengths).astype(np.int64)


def pixels(batch: int, height: int, width: int, seed: int = 0) -> NDArray[np.float32]:
    """Coloured blocks under noise. Noise alone looks the same to a classifier whatever its seed."""
    random = np.random.default_rng(seed)
    rows, columns = np.ix_(np.arange(height) * 7 // height, np.arange(width) * 7 // width)
    blocks = random.standard_normal((batch, 3, 7, 7))[..., rows, columns]
    return np.ascontiguousarray(blocks + 0.3 * random.standard_normal(blocks.shape), np.float32)


def images(batch: int = 1, height: int = 224, width: int = 224, seed: int = 0) -> Arrays:
    return {"pixel_values": pixels(batch, height, width, seed)}


def padded_images(batch: int, height: int, width: int) -> Arrays:
    random = np.random.default_rng(0)
    mask = padding_mask(batch, height, random)[:, :, None] * padding_mask(batch, width, random)[:, None, :]
    return images(batch, height, width) | {"pixel_mask": mask}


def scene(height: int, width: int, contrast: float = 0.25) -> Arrays:
    """One picture, with values from 0 to 1. Without contrast it is plain grey."""
    return {"image": np.clip(0.45 + contrast * pixels(1, height, width)[0], 0, 1)}


def words(batch: int, length: int, seed: int = 0) -> Arrays:
    """Random words, which lie within the vocabulary of each text model."""
    random = np.random.default_rng(seed)
    mask = padding_mask(batch, length, random)
    return {"input_ids": random.integers(1000, 30000, (batch, length)) * mask, "attention_mask": mask}


def sentence_pairs(batch: int = 1, length: int = 128, seed: int = 0) -> Arrays:
    inputs = words(batch, length, seed)
    mask = inputs["attention_mask"].astype(np.int64)
    return inputs | {"token_type_ids": (np.arange(length) > mask.sum(1, keepdims=True) // 2) * mask}


def sequences(batch: int = 1, steps: int = 64, seed: int = 0) -> Arrays:
    return {"sequence": noise((steps, batch, 512), seed)}


def features(batch: int = 1, seed: int = 0) -> Arrays:
    return {"features": noise((batch, 64), seed)}


def spectrograms(batch: int = 1, seed: int = 0) -> Arrays:
    return {"input_features": 0.5 * noise((batch, 80, 3000), seed)}


def waveforms(batch: int, samples: int) -> Arrays:
    """A rising tone under noise."""
    tone = np.sin(1e-5 * np.arange(samples) ** 2).astype(np.float32)
    return {"input_values": tone + 0.3 * noise((batch, samples))}


def phonemes(count: int, length_scale: float) -> Arrays:
    """Both noise scales are 0, which makes a Piper voice deterministic."""
    return {
        "input": np.random.default_rng(count).integers(14, 60, (1, count)),
        "input_lengths": np.array([count]),
        "scales": np.array([0, length_scale, 0], np.float32),
    }


def cache(layers: int, batch: int, heads: int, length: int) -> Arrays:
    names = [f"past.{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    return {name: noise((batch, heads, length, HEAD_WIDTH), seed) for seed, name in enumerate(names)}


def encoded(batch: int, length: int, width: int) -> Arrays:
    return {"encoder_hidden_states": 0.2 * noise((batch, length, width))}


def decoding(layers: int, heads: int, batch: int, steps: Sequence[int], context: Arrays) -> list[Arrays]:
    """Steps of so many new tokens. The first has an empty cache, and `play` fills in that of the others."""
    first, *rest = (
        context | {"input_ids": np.random.default_rng(seed).integers(1000, 30000, (batch, length))}
        for seed, length in enumerate(steps)
    )
    return [first | cache(layers, batch, heads, 0), *rest]


def play(run: Runner, cases: Iterable[Arrays]) -> Iterator[Arrays]:
    """Each case's outputs. A case that brings no cache continues from the one that `run` last returned."""
    past: Arrays = {}
    for inputs in cases:
        outputs = run(past | inputs)
        past = {name.replace("present", "past"): outputs[name] for name in outputs if "present" in name}
        yield outputs
