"""First and second derivatives of random programs, against differences. INGOT_TRIALS multiplies the count."""

import os
import random
import re

import ingot
import numpy as np
import pytest

# `$` is another expression, which also sees what is in <>: values, f:functions or r:references.
# A, B and C are new names, and F and R are a function and a reference that are in scope.
FORMS = [
    "sin($<> + $<>)",
    "tanh($<> * $<>)",
    "if k > 1 { $<> } else { $<> }",
    "if sum(x) > 0 { $<> } else { $<> }",
    "let A = $<>; $<A>",
    "let A = fn(B: f64[2]) => $<B>; $<f:A>",
    "F($<>)",
    "let A = if k > 1 { F } else { fn(B: f64[2]) => $<B> }; A($<f:A>)",
    "let A = ref($<>); $<r:A> + *A",
    "R := sin($<> + *R); $<> * *R",
    "fn A(C, B: f64[2]) { if C <= 0 { B } else { A(C - 1, sin($<B>)) } } A(k, $<>)",
    "List.fold(fn(A, B) => sin($<A B>), $<>, List.map(fn(C) => $<C>, items))",
    "loop(k, $<>, fn(A, B) => sin($<A>))",
    "loop(n, $<>, fn(A, B) => sin($<A rows[B]>))",
    "sum(scan(n, $<>, fn(A, B) => (sin($<A rows[B]>), $<A>)).1, axis = 0)",
]


def expression(choices, depth, scope):
    def named(kind):
        return [name.removeprefix(kind) for name in scope if name.startswith(kind)]

    if depth == 0:
        values = [name for name in scope if ":" not in name]
        return choices.choice(values + values[-2:])
    known = {"F": named("f:"), "R": named("r:")}
    form = choices.choice(
        [form for form in FORMS if all(known[each] for each in re.findall(r"\b[FR]\b", form))]
    )
    names = {each: f"{each.lower()}{depth}" for each in "ABC"}
    names |= {each: choices.choice(known[each]) for each in known if known[each]}
    form = re.sub(r"\b[ABCFR]\b", lambda found: names[found[0]], form)

    def inner(found):
        return expression(choices, depth - 1 if choices.random() < 0.8 else 0, scope + found[1].split())

    return "({" + re.sub(r"\$<(.*?)>", inner, form) + "})"


@pytest.mark.parametrize("seed", range(12 * int(os.environ.get("INGOT_TRIALS", 1))))
def test_random_program(seed):
    program = ingot.parse(f"""ingot 1
    fn main(s: f64, v: f64[2], w: f64[2], rows: f64[n, 2], k: i64, items: List<f64[2]>) {{
      let x = v * s;
      sum(sin({expression(random.Random(seed), 3, ["w", "x"])}))
    }}""")
    normal = np.random.default_rng(seed).normal
    floats = {"s": (), "v": (2,), "w": (2,), "rows": (seed // 3 % 3, 2), "items": (2, 2)}
    values = {name: normal(size=shape) for name, shape in floats.items()}

    def run(model, values):
        return model.run(values | {"k": seed % 3, "items": list(values["items"])}).values()

    for of in (0, 1):
        derived = ingot.grad(program, floats, of=of)
        gradients = list(run(ingot.compile(derived, "interpreter"), values))[1 : len(floats) + 1]
        direction = {name: normal(size=shape) for name, shape in floats.items()}
        model = ingot.compile(program, "interpreter")
        ahead, behind = (
            list(run(model, {name: values[name] + step * direction[name] for name in floats}))[of]
            for step in (1e-6, -1e-6)
        )
        slope = sum(
            np.sum(gradient * way) for gradient, way in zip(gradients, direction.values(), strict=True)
        )
        np.testing.assert_allclose(slope, (ahead - behind) / 2e-6, rtol=1e-6, atol=1e-7)
        program = derived
