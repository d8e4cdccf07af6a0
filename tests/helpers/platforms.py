"""Builds a C program for a target, with clang and lld alone, and runs it here or in an emulator.

The program defines `int test_main(void)`. It may call `test_write(data, bytes)`, `memcpy` and `memset`, and
on this machine's architecture all of the C library too.
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

STARTUP = Path(__file__).parent / "startup"
FOREIGN_TARGETS = ("aarch64", "riscv64", "wasm32", "cortex-m4")

LANGUAGES = {"c": ["clang", "-std=c99"], "c++": ["clang++", "-std=c++11"]}
STRICT = ["-O1", "-Wall", "-Wextra", "-Werror", "-Wno-unused-command-line-argument", "-fuse-ld=lld"]
FREESTANDING = ["-ffreestanding", "-nostdlib", "-static"]

# These emulated CPUs have only the features that their targets promise, so any other instruction traps.
EXACT_PROCESSORS = {"aarch64": "cortex-a53", "aarch64+dotprod": "neoverse-n1", "riscv64": "sifive-u54"}


@dataclass(frozen=True)
class Platform:
    flags: list
    startup: list
    launcher: list


def native():
    return Platform(["-pthread"], ["hosted.c"], [])


def linux(architecture, processor):
    return Platform(
        [f"--target={architecture}-linux-gnu", *FREESTANDING],
        ["linux.c", "memory.c"],
        [f"qemu-{architecture}", "-cpu", processor],
    )


def node():
    return Platform(
        [
            "--target=wasm32",
            *FREESTANDING,
            "-Wl,--no-entry,--fatal-warnings,--stack-first,-zstack-size=1048576",
        ],
        ["wasm.c", "memory.c"],
        ["node", STARTUP / "wasm.mjs"],
    )


def board(ram_bytes=16 << 20, stack_bytes=1 << 20):
    """A Cortex-M4 with 4 MB of flash. Its stack is part of its RAM, whose size is a power of two."""
    return Platform(
        [
            *["--target=thumbv7em-none-eabihf", "-mcpu=cortex-m4", "-meabi", "gnu", *FREESTANDING],
            f"-Wl,--defsym=ram_bytes={ram_bytes},--defsym=stack_bytes={stack_bytes},-T,{STARTUP}/cortex_m.ld",
        ],
        ["cortex_m.c", "memory.c"],
        ["qemu-system-arm", "-M", "mps2-an386", "-nodefaults", "-display", "none", "-semihosting", "-kernel"],
    )


def platform_of(target):
    match re.split("[:+]", target)[0]:
        case "aarch64":
            return linux("aarch64", EXACT_PROCESSORS.get(target, "max"))
        case "riscv64":
            return linux("riscv64", EXACT_PROCESSORS.get(target, "rv64,v=true,vext_spec=v1.0,vlen=128"))
        case "wasm32":
            return node()
        case "cortex-m4":
            return board()
    return native()


def output_of(command):
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=1800, check=False)
    assert result.returncode == 0, (
        f"{command[0]} ended with status {result.returncode}: {result.stderr.decode(errors='replace')}"
    )
    return result.stdout


def build(platform, sources, libraries, folder, language="c", flags=()):
    program = folder / "program"
    output_of(
        [
            *[*LANGUAGES[language], *STRICT, *platform.flags, *flags, f"-I{folder}", "-o", program],
            *[f"-I{library.parent}" for library in libraries],
            *["-x", language, *sources, *(STARTUP / name for name in platform.startup)],
            *["-x", "none", *libraries],
            *[f"-Wl,-rpath,{library.parent}" for library in libraries if library.suffix == ".so"],
        ]
    )
    return program


def run(target, sources, libraries, folder, language="c", flags=(), platform=None):
    """Returns what the program wrote. Headers are found in `folder`, and beside the libraries."""
    platform = platform or platform_of(target)
    return output_of([*platform.launcher, build(platform, sources, libraries, folder, language, flags)])
