"""The boards, one TOML file each. Pins and clocks come from amaranth-boards."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files
from pkgutil import resolve_name
from typing import Any

import msgspec

from svmgate.base.errors import BadInput
from svmgate.synth.devices import Device, find_device


@dataclass(frozen=True)
class HeldPin:
    """A pin that every design gives these attributes, and drives to `level` if there is one."""

    pin: str
    attributes: dict[str, str]
    level: int | None = None


@dataclass(frozen=True)
class Target:
    """A board to build for, whose `definition` in amaranth-boards has a clock and a `uart` resource.

    `programmer` is the command that the bitstream's path is appended to, and `package` the Debian package
    that holds it. `pll_pad` says that the oscillator is wired to the PLL's own pad.
    """

    name: str
    definition: str
    device: Device
    programmer: tuple[str, ...]
    package: str
    pll_pad: bool = False
    held: tuple[HeldPin, ...] = ()

    @property
    def suffix(self) -> str:
        return self.device.family.suffix

    @property
    def oscillator_hz(self) -> int:
        return round(self.platform().default_clk_frequency)

    def platform(self) -> Any:
        """A fresh Amaranth platform: each can build one design."""
        return resolve_name(f"amaranth_boards.{self.definition}")()


def _fields(name: str) -> dict[str, Any]:
    """A file's keys, over those of the board that it is `like`."""
    fields = tomllib.loads(files(__name__).joinpath(f"{name}.toml").read_text())
    return _fields(fields["like"]) | fields if "like" in fields else fields


def _read(name: str) -> Target:
    fields = _fields(name)
    return msgspec.convert(fields | {"name": name, "device": find_device(fields["device"])}, Target)


_NAMES = sorted(file.name[:-5] for file in files(__name__).iterdir() if file.name.endswith(".toml"))
BOARDS = {name: _read(name) for name in _NAMES}
DEFAULT_BOARD = "icebreaker"


def find_board(name: str | Target) -> Target:
    """For the edge of the API. Inside, the target travels."""
    if isinstance(name, Target):
        return name
    if name not in BOARDS:
        raise BadInput(f"unknown board {name!r}; choose {', '.join(BOARDS)}")
    return BOARDS[name]
