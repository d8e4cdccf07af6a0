"""A complex tensor, as a pair of real ones."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass

from ingot._native import Term, concat
from ingot._torch.sizes import Size


@dataclass(frozen=True)
class Complex:
    """The two parts have one dtype and one shape."""

    real: Term
    imag: Term

    @property
    def shape(self) -> tuple[Size, ...]:
        return self.real.shape

    @staticmethod
    def from_pairs(x: Term) -> Complex:
        """Splits a tensor whose last axis holds the two parts, as `torch.view_as_real` gives it."""
        return Complex(*(x.slice(-1, part, 1).reshape(x.shape[:-1]) for part in (0, 1)))

    @staticmethod
    def from_angle(angle: Term) -> Complex:
        return Complex(angle.cos(), angle.sin())

    def pairs(self) -> Term:
        return concat([self.real.unsqueeze(-1), self.imag.unsqueeze(-1)], axis=self.real.rank)

    def map(self, function: Callable[[Term], Term]) -> Complex:
        return Complex(function(self.real), function(self.imag))

    def conjugate(self) -> Complex:
        return Complex(self.real, -self.imag)

    def product(self, other: Complex, multiply: Callable[[Term, Term], Term]) -> Complex:
        """Extends a product of real tensors, elementwise or of matrices."""
        return Complex(
            multiply(self.real, other.real) - multiply(self.imag, other.imag),
            multiply(self.real, other.imag) + multiply(self.imag, other.real),
        )

    def __add__(self, other: Complex) -> Complex:
        return Complex(self.real + other.real, self.imag + other.imag)

    def __mul__(self, other: Complex) -> Complex:
        return self.product(other, operator.mul)
