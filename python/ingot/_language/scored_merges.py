"""SentencePiece's BPE: keeps joining the two neighbours that make the piece of the highest score.

With the scores {"he": -1, "th": -2, "the": -3}, [t, h, e] becomes [t, he] and then [the].

The package `tokenizers` wants a ranked list of merges instead. That cannot say that the leftmost of equal
scores wins, and it takes two seconds to derive for a vocabulary of 262,000 pieces.
"""

import heapq
from collections.abc import Set


class ScoredMerges:
    def __init__(
        self, pieces: list[str], vocabulary: dict[str, int], scores: list[float], final: Set[int]
    ) -> None:
        """The `final` tokens, such as bytes and added tokens, are neither merged nor made by a merge."""
        self._pieces = pieces
        self._vocabulary = vocabulary
        self._scores = scores
        self._final = final

    def __call__(self, characters: list[int]) -> list[int]:
        """Takes a token for each character. The tokens form a linked list, and their pairs wait in a heap."""
        tokens: list[int | None] = [*characters, None]
        before = list(range(-1, len(characters)))
        after = list(range(1, len(tokens) + 1))
        heap: list[tuple[float, int, int]] = []

        def joined(at: int) -> int | None:
            left = tokens[at]
            right = None if left is None else tokens[after[at]]
            if left is None or right is None or left in self._final or right in self._final:
                return None
            token = self._vocabulary.get(self._pieces[left] + self._pieces[right])
            return None if token in self._final else token

        def offer(at: int) -> None:
            if (token := joined(at)) is not None:
                heapq.heappush(heap, (-self._scores[token], at, token))

        for at in range(len(characters)):
            offer(at)
        while heap:
            _, at, token = heapq.heappop(heap)
            if joined(at) != token:
                continue  # One of the pair has since been merged with its other neighbour.
            tokens[at], tokens[after[at]] = token, None
            after[at] = after[after[at]]
            before[after[at]] = at
            offer(before[at])
            offer(at)
        return [token for token in tokens if token is not None]
