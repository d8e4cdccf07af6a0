"""Where the sources and the build under test are."""

from importlib.util import find_spec
from pathlib import Path

TESTS = Path(__file__).parents[1]
ROOT = TESTS.parent
# The package is found without being imported, since Ingot may read its environment variables on import.
BUILD = Path(find_spec("ingot").origin).parents[2]
