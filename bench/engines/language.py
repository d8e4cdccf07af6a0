"""The interface of an engine for language models, and Ingot as one. llama_cpp.py and genai.py add the peers.

An engine is imported when it is first used, so each may have an environment of its own.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

Tokens = list[int]
Logits = NDArray[np.float32]
Feed = Callable[[Tokens], Any]  # appends tokens to a sequence, and returns the logits after the last

CONTEXT = 4096


class LanguageEngine(ABC):
    """Times are in milliseconds a token. An engine holds two sequences: a long one, and the latest other."""

    @abstractmethod
    def likeliest(self, prompt: Tokens) -> int:
        """Returns the token that greedy decoding would append."""

    @abstractmethod
    def time_prompt(self, prompt: Tokens) -> float: ...

    @abstractmethod
    def time_decoding(self, prompt: Tokens, tokens: Tokens) -> float:
        """Returns the median time of one step for each of the tokens, after a prompt that is not timed."""

    @abstractmethod
    def fill(self, prompt: Tokens) -> None:
        """Starts the long sequence."""

    @abstractmethod
    def time_long_decoding(self, tokens: Tokens) -> float:
        """Returns the median time of a step that continues the long sequence."""


def time_feed(feed: Feed, tokens: Tokens) -> float:
    start = time.perf_counter()
    feed(tokens)
    return 1000 * (time.perf_counter() - start) / len(tokens)


class FedEngine(LanguageEngine):
    """An engine that takes tokens and returns logits, so that no sampling is timed."""

    @abstractmethod
    def start(self, is_long: bool = False) -> Feed:
        """Returns an empty sequence, which may replace the last one of its kind."""

    def logits(self, prompt: Tokens) -> Logits:
        return np.array(self.start()(prompt), np.float32).ravel()

    def likeliest(self, prompt: Tokens) -> int:
        return int(self.logits(prompt).argmax())

    def time_prompt(self, prompt: Tokens) -> float:
        return time_feed(self.start(), prompt)

    def time_decoding(self, prompt: Tokens, tokens: Tokens) -> float:
        feed = self.start()
        feed(prompt)
        return median(time_feed(feed, [token]) for token in tokens)

    def fill(self, prompt: Tokens) -> None:
        self.feed_long = self.start(is_long=True)
        self.feed_long(prompt)

    def time_long_decoding(self, tokens: Tokens) -> float:
        return median(time_feed(self.feed_long, [token]) for token in tokens)

    def logits_of_long(self, token: int) -> Logits:
        """Appends a token to the long sequence."""
        return np.array(self.feed_long([token]), np.float32).ravel()


class Ingot(FedEngine):
    def __init__(self, path: Path, threads: int) -> None:
        import ingot

        self.model = ingot.LanguageModel(path, threads=threads, context=CONTEXT, cache_tokens=2 * CONTEXT)

    def start(self, is_long: bool = False) -> Feed:
        return self.model.start().feed

    def all_logits(self, tokens: Tokens) -> Logits:
        return self.model.start().feed(tokens, all_logits=True)

    def generate(self, prompts: list[Tokens], steps: int) -> tuple[list[Tokens], float]:
        """Continues all prompts at once, greedily. Returns the new tokens, and the time of one.

        The time runs from the first token of any sequence to the last of all, and includes the sampling.
        """
        start = time.perf_counter()
        generations = [
            self.model.generate(prompt, 1 + steps, temperature=0, end_tokens=[], speculate=False)
            for prompt in prompts
        ]
        for generation in generations:
            list(generation)
        seconds = time.perf_counter() - start - min(each.statistics.prompt_seconds for each in generations)
        return [each.tokens for each in generations], 1000 * seconds / (steps * len(prompts))
