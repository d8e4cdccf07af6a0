"""The suites of `./dev bench`. Each has a `measure` for one model, and a `report` of all its results."""
