"""Whether engines agree, and whether their agreeing means anything."""

from collections.abc import Mapping, Sequence

import numpy as np

from bench.engines.sessions import shapes_of
from bench.models.inputs import Arrays, Runner, play

TOLERANCE = 1e-4  # in relative L2 error
# The tolerance of each --precision against f32. The narrow ones get 16 times the rounding of one operand.
TOLERANCES = {"f32": TOLERANCE, "tf32": 2**-7, "f16": 2**-7, "bf16": 2**-4}
LEAST_VARIATION = 100 * TOLERANCE
# What quantization costs depends on the model, so its bound is a share of what another input would change.
QUANTIZED_SHARE = 0.5


class UnfitError(Exception):
    """Says why a time would be worthless."""


def relative_error(actual: Arrays, expected: Arrays) -> float:
    """The largest relative L2 error of any output.

    It is infinite for a NaN, a wrong integer, or a wrong name, dtype or shape.
    """
    if shapes_of(actual) != shapes_of(expected):
        return np.inf
    worst = 0.0
    for name, array in expected.items():
        if actual[name].dtype != array.dtype:
            return np.inf
        if np.array_equal(actual[name], array):
            continue
        reference = array.astype(np.float64)
        error = float(np.linalg.norm(actual[name].astype(np.float64) - reference) / np.linalg.norm(reference))
        if array.dtype.kind != "f" or np.isnan(error):
            return np.inf
        worst = max(worst, error)
    return worst


def worst_error(run: Runner, reference: Runner, cases: Sequence[Arrays]) -> float:
    return max(map(relative_error, play(run, cases), play(reference, cases)))


def check_agreement(outputs: Mapping[str, Arrays]) -> float:
    """The worst error of the first engine against any other."""
    first, *others = outputs
    errors = {other: relative_error(outputs[first], outputs[other]) for other in others}
    for other, error in errors.items():
        if error > TOLERANCE:
            raise UnfitError(f"{first} and {other} differ, with a relative error of {error:.1e}")
    return max(errors.values(), default=0.0)


def check_variation(outputs: Arrays, outputs_for_other_inputs: Arrays) -> None:
    if relative_error(outputs_for_other_inputs, outputs) < LEAST_VARIATION:
        raise UnfitError("the outputs do not vary with the input")


def check_within(engine: str, error: float, bound: float) -> None:
    if error > bound:
        raise UnfitError(f"{engine} differs from float32 by {error:.2g}, which is more than {bound:.2g}")


def quantized_bound(exact: Arrays, exact_for_other_inputs: Arrays) -> float:
    check_variation(exact, exact_for_other_inputs)
    return QUANTIZED_SHARE * relative_error(exact_for_other_inputs, exact)
