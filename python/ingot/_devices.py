"""The devices that a model may be spread over. docs/reference/devices.md describes them."""

from dataclasses import KW_ONLY, dataclass


@dataclass(frozen=True)
class Device:
    """A CPU or GPU target, or the name of a plug-in.

    `memory` is the most bytes that the model may hold there. `threads` are those of a CPU device. `number`
    chooses among the devices of its kind, as `ingot devices` lists them.
    """

    target: str = "cpu"
    memory: int | None = None
    _: KW_ONLY
    threads: int | None = None
    number: int | None = None


@dataclass(frozen=True)
class DeviceStatus:
    """What a device holds for a model, and what it has done since the model was loaded."""

    device: Device
    parts: list[int]
    memory_bytes: int
    runs: int
    faults: int
    busy_seconds: float
    counters: dict[str, int]
