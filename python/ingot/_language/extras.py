"""The optional packages that language models need, which are the extra `language`."""

import importlib.util

from ingot._native import Error


def expect_package(module: str, purpose: str) -> None:
    if importlib.util.find_spec(module) is None:
        raise Error(
            f"{purpose} needs the package {module}; install it with `pip install 'ingot-compiler[language]'`"
        )
