"""The ways to compile a PyTorch module, and the workers in which they run."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from bench.engines.sessions import Session, Shapes
from bench.engines.worker import Worker
from bench.models.catalog import FOLDER, Model

if TYPE_CHECKING:
    from bench.models.exporting import Network

Subject = Model | str  # a model of catalog.py, or a name in torch_catalog.py
Route = Callable[["Network"], Session]

VARIABLES = {
    "INGOT_CACHE": "0",
    "TORCHINDUCTOR_CACHE_DIR": str(FOLDER / "compiled/inductor"),
    "TORCHINDUCTOR_COMPILE_THREADS": "1",  # a pool of compilers would still be starting during the timing
    "CXX": "g++",  # Inductor's default, which ./dev has changed for the build
}


def by_compile(
    network: "Network", backend: str = "ingot", guards_modules: bool = True, freezes: bool = False
) -> Session:
    """Compiles the network as one graph, or fails."""
    import torch
    import torch._inductor.config

    torch.compiler.reset()
    options: dict[str, object] = {"freeze": True} if freezes and backend == "ingot" else {}
    if not guards_modules:
        options["guard_filter_fn"] = torch.compiler.skip_guard_on_all_nn_modules_unsafe
    # Dynamo reads Inductor's setting too, so an option would not be enough.
    torch._inductor.config.freezing = freezes and backend == "inductor"
    module = torch.compile(network.module, backend=backend, fullgraph=True, options=options)
    compiled = replace(network, module=module)
    compiled.run(network.example)
    return Session(compiled.run)


def by_export(network: "Network") -> Session:
    import ingot
    import torch

    program = torch.export.export(network.module, tuple(map(torch.from_numpy, network.example.values())))
    model, (output,) = ingot.compile(program, threads=torch.get_num_threads(), cache=False), network.outputs
    return Session(lambda arrays: model(*(arrays[name] for name in network.example)), lambda y: {output: y})


@lru_cache(maxsize=1)
def network_of(subject: Subject) -> "Network":
    """Returns the subject's network, with the timed input as its example."""
    from bench.models import networks, torch_networks

    if isinstance(subject, str):
        return torch_networks.load_network(subject)
    network, timed = networks.load_network(subject), subject.timed_inputs()
    return replace(network, example={name: timed[name] for name in network.example})


def load(subject: Subject, route: Route, path: Path, shapes: Shapes, threads: int) -> Session:
    import torch

    torch.set_num_threads(threads)
    return route(network_of(subject))


@cache
def lasting_worker(environments: Path, number: int) -> Worker:
    """PyTorch takes long to import, so a worker lasts as long as this process."""
    return Worker((environments / "pytorch").resolve() / "bin/python", VARIABLES)


def load_workers(
    subject: Subject, routes: Mapping[str, Route], threads: int, environments: Path
) -> dict[str, Worker]:
    """Returns a worker for each route. They load in parallel, since tracing takes longer than timing."""
    workers = {name: lasting_worker(environments, number) for number, name in enumerate(routes)}

    def load_one(name: str) -> None:
        workers[name].load(partial(load, subject, routes[name]), Path(), {}, threads)

    with ThreadPoolExecutor() as pool:
        list(pool.map(load_one, routes))
    return workers
