"""Exports the catalog's models to ONNX.

Files go to $INGOT_MODELS (by default ~/.cache/ingot/models). A model whose files are all there is skipped.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from huggingface_hub import hf_hub_download

from bench.comparison import TOLERANCE, worst_error
from bench.engines.sessions import load_onnxruntime
from bench.models import gpt2
from bench.models.catalog import FOLDER, MODELS, Kind, Model
from bench.models.exporting import export
from bench.models.networks import LOADERS, load_network


def export_network(model: Model, folder: Path) -> None:
    network = load_network(model)
    for exporter in (exporter for exporter in model.exporters if exporter != "hub"):
        path = folder / model.path(exporter).name
        export(network, exporter, path)
        # Exporters have bugs too, and engines would agree with each other on a file that is wrong.
        error = worst_error(load_onnxruntime(path, shapes={}, threads=1).run, network.run, model.cases())
        if error > TOLERANCE:
            sys.exit(f"error: {path.name} differs from PyTorch, with a relative error of {error:.1e}")
    (folder / model.weights_record.name).write_text("pretrained\n" if network.pretrained else "random\n")


def build(model: Model) -> None:
    """Writes all of a model's files, and moves them into place only once they are whole."""
    with tempfile.TemporaryDirectory(dir=FOLDER) as name:
        scratch = Path(name)
        if model.kind in LOADERS:
            export_network(model, scratch)
        if model.kind is Kind.GPT2:
            gpt2.export(model.source, scratch / model.path("torchscript").name)
        if model.published:
            shutil.copyfile(hf_hub_download(*model.published), scratch / model.path("hub").name)
        # External data goes first, since it is the .onnx files that mark a model as done.
        for file in sorted(scratch.iterdir(), key=lambda file: file.suffix == ".onnx"):
            file.replace(FOLDER / file.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    FOLDER.mkdir(parents=True, exist_ok=True)
    for name in parser.parse_args().models:
        if MODELS[name].missing():
            print(f"exporting {name} to {FOLDER}", file=sys.stderr)
            build(MODELS[name])


if __name__ == "__main__":
    main()
