"""Gradients of programs."""

from collections.abc import Iterable

from ingot import _native
from ingot._compiler import Source, read
from ingot._native import Error, Program


def grad(program: Source, wrt: str | Iterable[str], *, of: int | str = 0) -> Program:
    """Returns a Program that gives the scalar result, then its gradient for each input named in `wrt`.

    `of` is the position or the name of the output to differentiate. The other outputs come last.
    The gradient of `loss` for `w` is named `dloss_dw`.
    """
    names = [wrt] if isinstance(wrt, str) else list(wrt)
    if not all(isinstance(name, str) for name in names):
        raise Error(f"wrt holds the names of inputs, not {names}")
    if isinstance(of, int) and of < 0:
        raise Error(f"outputs are counted from 0, so there is no output {of}")
    return _native.grad(read(program), names, of)
