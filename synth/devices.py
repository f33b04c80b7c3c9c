"""The FPGAs that svmgate measures on."""

import math
from dataclasses import dataclass
from typing import Literal

from svmgate.hdl.parts.costs import Fabric
from svmgate.models.errors import BadInput, DoesNotFit

RESOURCES = {"cells": "logic cells", "brams": "block RAMs", "dsps": "multipliers"}
ICE40_FABRIC = Fabric(((256, 16), (512, 8), (1024, 4), (2048, 2)), rom_bits=1024)
ECP5_FABRIC = Fabric(
    ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)),
    rom_bits=2048,
    lut_ram=True,
    register_in_ram=True,
    multipliers=True,
    lut_share=0.9,
    flip_flop_share=0.64,
)


@dataclass(frozen=True)
class Device:
    """A part, its capacity, and its arguments for Yosys and nextpnr. Nothing places a Xilinx part.

    `dsp_mhz` is the data sheet's limit for multipliers that nextpnr does not time. A part loads only a
    bitstream with its `id_code`, if it has one.
    """

    name: str
    family: Literal["ice40", "ecp5", "xilinx"]
    cells: int
    brams: int
    dsps: int
    synthesis: str
    part: tuple[str, ...] = ()
    package: str = ""
    typical_mhz: float = 100.0
    dsp_mhz: float = math.inf
    id_code: int | None = None

    @property
    def fabric(self) -> Fabric:
        return ECP5_FABRIC if self.family == "ecp5" else ICE40_FABRIC

    @property
    def fillable(self) -> int:
        """The cells that lanes may fill: beyond them, the clock falls faster than lanes are gained."""
        return int(self.cells * 0.65)

    @property
    def placeable(self) -> int:
        """The most cells that a design chosen by estimate may take and still be sure to place."""
        return int(self.cells * 0.85)

    def ceiling_mhz(self, use: dict[str, int]) -> float:
        """The clock that a design may not pass, whatever nextpnr reports."""
        return self.dsp_mhz if use["dsps"] else math.inf

    def share(self, use: dict[str, int]) -> float:
        """The sum of a design's shares of each resource: how `auto` compares sizes."""
        return sum(use[key] / getattr(self, key) for key in RESOURCES if getattr(self, key))

    def overflows(self, use: dict[str, int]) -> list[str]:
        """A phrase for each resource that a design needs too much of."""
        return [
            f"{use[key]:,} {words} of {getattr(self, key):,} ({use[key] - getattr(self, key):,} too many)"
            for key, words in RESOURCES.items()
            if use[key] > getattr(self, key)
        ]

    def check(self, use: dict[str, int]) -> None:
        if overflows := self.overflows(use):
            raise DoesNotFit(f"the design does not fit the {self.name}: it needs {' and '.join(overflows)}")


def _ecp5(size: str, cells: int, brams: int, dsps: int, id_code: int) -> Device:
    # Wide LUTs more than double the size of a popcount. The grade is the slowest, as on the ULX3S.
    synthesis, part = "synth_ecp5 -nowidelut", (f"--{size}", "--speed", "6")
    return Device(f"ecp5-{size}", "ecp5", cells, brams, dsps, synthesis, part, "CABGA381", id_code=id_code)


DEVICES = {
    device.name: device
    for device in [
        Device("hx8k", "ice40", 7680, 32, 0, "synth_ice40", ("--hx8k",), "ct256", 120),
        Device("up5k", "ice40", 5280, 30, 8, "synth_ice40 -dsp", ("--up5k",), "sg48", 45, dsp_mhz=50.0),
        _ecp5("12k", 12096, 32, 28, 0x21111043),
        _ecp5("25k", 24288, 56, 28, 0x41111043),
        _ecp5("45k", 43848, 108, 72, 0x41112043),
        _ecp5("85k", 83640, 208, 156, 0x41113043),
        Device("xc3s", "xilinx", 66560, 104, 104, "synth_xilinx -family xc3s -flatten -noiopad -noclkbuf"),
        Device("xc7", "xilinx", 63400, 270, 240, "synth_xilinx -family xc7 -flatten -noiopad -noclkbuf"),
    ]
}
DEFAULT_DEVICE = "hx8k"


def find_device(name: str) -> Device:
    if name not in DEVICES:
        raise BadInput(f"unknown device {name!r}; choose {', '.join(DEVICES)}")
    return DEVICES[name]
