import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata, util
from pathlib import Path

from bench import gpu_kit
from bench.gpu_kit.benchmarks import BenchmarkRunner
from bench.gpu_kit.checks import Checks
from bench.gpu_kit.findings import REHEARSAL, Findings
from bench.gpu_kit.steps import StepError, Steps
from bench.gpu_kit.subjects import subjects
from bench.report import cpu_name
from bench.timing import positive

CHECKING_SHARE = 0.7  # of the time; the rest is for the benchmarks
STEP_SHARE = 0.4  # the most that one check may take
ROUNDS = 6
PROPERTY_SHARES = 6
MOST_JOBS = 1000
PACKAGES = ("torch", "torchvision", "transformers", "triton", "onnx")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="run", description=gpu_kit.__doc__)
    add = parser.add_argument
    add("--output", type=Path, default=Path("gpu-results"), help="a folder for the report, its JSON and logs")
    add("--seconds", type=positive, default=450, help="the time limit, by default %(default)s")
    add("--models", nargs="+", choices=[each.name for each in subjects(False)] + ["properties"])
    add("--rehearse", type=Path, metavar="EMULATOR", help="use no GPU, but a build's folder cuda-emulator")
    return parser.parse_args()


def set_environment(scratch: Path, emulator: Path | None) -> None:
    """PyTorch's wheels bring NVRTC, cuBLASLt and cuDNN, in folders that the dynamic linker does not know."""
    wheels = util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    folders = (
        [emulator.resolve(), emulator.resolve() / "libraries"]
        if emulator
        else [each for root in roots for each in Path(root).glob("*/lib")]
    )
    path = [*map(str, folders), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    for name in ("INGOT_CUDA_GRAPHS", "INGOT_CUDA_LIBRARIES", "INGOT_CUDA_LOG"):
        os.environ.pop(name, None)
    os.environ.update(
        LD_LIBRARY_PATH=os.pathsep.join(path),
        TMPDIR=str(scratch),
        INGOT_CACHE="0",
        INGOT_TUNING="0",
        HF_HUB_OFFLINE="1",
        # Many steps run at once.
        OMP_NUM_THREADS="2",
        OPENBLAS_NUM_THREADS="1",
        TORCHINDUCTOR_COMPILE_THREADS="4",
    )


def find_devices(steps: Steps, is_rehearsal: bool) -> dict[str, str]:
    """The name of each GPU target's device."""
    try:
        devices = steps.run("devices", ["ingot", "devices", "--json"], replies=True)["devices"]
    except StepError as why:
        sys.exit(f"error: cannot list the devices: {why}")
    names = {
        each["target"].partition(":")[0]: f"{each['name']} ({each['target']})"
        for each in devices
        if each.get("chosen")
    }
    if "cuda" not in names:
        sys.exit("error: this machine has no CUDA driver and device; see --rehearse")
    if names["cuda"].startswith("emulator") != is_rehearsal:
        sys.exit(f"error: the CUDA device is {names['cuda']}; --rehearse is for the emulator and no other")
    return names


def software() -> dict[str, str]:
    versions = {each.name.lower(): each.version for each in metadata.distributions() if each.name}
    ingot = subprocess.run(["ingot", "--version"], capture_output=True, text=True, check=True).stdout.strip()
    named = ", ".join(f"{name} {versions.get(name, 'missing')}" for name in PACKAGES)
    return {"cpu": cpu_name(), "software": f"{ingot}, Python {sys.version.split()[0]}, {named}"}


def run_benchmarks(runners: list[BenchmarkRunner], steps: Steps, findings: Findings, rounds: int) -> None:
    """Begins a round only if there seems to be time for all of it."""
    for number in range(rounds):
        start = time.monotonic()
        for runner in runners:
            runner.run_round(number)
            findings.save()
        if 2 * time.monotonic() - start > steps.deadline:
            break


def work(arguments: argparse.Namespace, findings: Findings, scratch: Path, start: float) -> None:
    is_rehearsal, seconds, cores = findings.is_rehearsal, arguments.seconds, len(os.sched_getaffinity(0))
    chosen = [each for each in subjects(is_rehearsal) if each.name in (arguments.models or [each.name])]
    steps = Steps(arguments.output / "logs", cores, start + CHECKING_SHARE * seconds, STEP_SHARE * seconds)
    # On the way out, the steps are stopped first, which ends the threads that wait for them.
    with ThreadPoolExecutor(MOST_JOBS) as threads, steps:
        devices = find_devices(steps, is_rehearsal)
        findings.setting = {"opencl": "no device"} | devices | software()
        checks = Checks(steps, threads, findings, scratch, set(devices))
        for subject in chosen:
            checks.start(subject)
        runners = [
            BenchmarkRunner(checks, each, warmup=1 if is_rehearsal else 50)
            for each in chosen
            if each.is_timed
        ]
        if "properties" in (arguments.models or ["properties"]):
            checks.start_properties(PROPERTY_SHARES, trials=1 if is_rehearsal else 4)
        threads.shutdown()
        findings.count_choices(steps.logs)

        steps.deadline = start + seconds
        run_benchmarks(runners, steps, findings, rounds=2 if is_rehearsal else ROUNDS)


def main() -> None:
    start, arguments = time.monotonic(), parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if (arguments.output / "logs").exists():
        sys.exit(f"error: {arguments.output} holds earlier results; move it, or give another --output")
    (arguments.output / "logs").mkdir(parents=True)
    findings = Findings(arguments.output / "results.json", is_rehearsal=arguments.rehearse is not None)
    if findings.is_rehearsal:
        print(REHEARSAL, file=sys.stderr)
    with tempfile.TemporaryDirectory(prefix="ingot-gpu-kit-", ignore_cleanup_errors=True) as scratch:
        set_environment(Path(scratch), arguments.rehearse)
        try:
            work(arguments, findings, Path(scratch), start)
        finally:
            if findings.checks:
                findings.setting["seconds"] = f"{time.monotonic() - start:.0f}"
                findings.save()
                (arguments.output / "report.md").write_text(findings.text())
                print(f"\n{findings.text()}", end="")
    sys.exit(0 if findings.is_complete() else 1)


main()
