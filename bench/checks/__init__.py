"""The checks of `./dev check` that are programs of their own: `python -m bench.checks.NAME`."""
