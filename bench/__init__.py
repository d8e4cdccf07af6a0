"""The benchmark, and the checks that need real models.

- `suites`: what `./dev bench` times. `__main__.py` lists them.
- `checks`: programs that `./dev check` runs, each of which passes or fails.
- `models`: the catalog of models, their inputs, and their export from PyTorch.
- `engines`: Ingot and the engines that it is compared with, behind one interface.
- `gpu_kit`: the archive that checks and times Ingot on another machine's GPU.

The modules beside this one are what those share: timing, comparing outputs, and storing and printing results.
"""

from pathlib import Path

# The folder from which this package is imported: the clone, or `python` in the GPU kit.
ROOT = Path(__file__).parents[1]
