"""Checks that real modules compile whole, by each route from PyTorch, and agree with eager PyTorch."""

import argparse
import sys
import warnings

from bench.comparison import TOLERANCE, check_variation, worst_error
from bench.engines.torch_routes import by_compile, by_export
from bench.models.torch_catalog import SUBJECTS, timed_inputs
from bench.models.torch_networks import load_network
from bench.report import table_of

ROUTES = {"torch.export": by_export, "torch.compile": by_compile}


def errors_of(name: str) -> dict[str, float]:
    network, cases = load_network(name), [timed_inputs(name, seed) for seed in (0, 1)]
    check_variation(*map(network.run, cases))
    return {route: worst_error(take(network).run, network.run, cases) for route, take in ROUTES.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=SUBJECTS, default=SUBJECTS)
    warnings.filterwarnings("error", "Ingot lacks")
    errors = {}
    for name in parser.parse_args().models:
        print(f"checking {name}", file=sys.stderr)
        errors[name] = errors_of(name)
    rows = [{"model": name} | {route: f"{row[route]:.1e}" for route in row} for name, row in errors.items()]
    print(table_of(rows))
    if not all(error <= TOLERANCE for row in errors.values() for error in row.values()):
        sys.exit(f"error: a relative error is over {TOLERANCE}")


if __name__ == "__main__":
    main()
