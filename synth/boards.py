"""The boards. Pins and clocks come from amaranth-boards, which loads only when a platform is asked for."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

from svmgate.models.errors import BadInput


@dataclass(frozen=True)
class Board:
    """A board with a clock and a `uart` resource.

    `device` is a key of `svmgate.synth.devices`. `pll` is `ice40-pad` where the oscillator is wired to
    the PLL's own pad. `programmer` is the command that the bitstream's path is appended to, and
    `package` the Debian package that holds it. Every design drives the pins `high`, and pulls up `pulled_up`.
    """

    definition: str
    device: str
    pll: Literal["ice40", "ice40-pad", "ecp5"]
    programmer: tuple[str, ...]
    package: str
    high: tuple[str, ...] = ()
    pulled_up: tuple[str, ...] = ()

    @property
    def suffix(self) -> str:
        return ".bit" if self.pll == "ecp5" else ".bin"

    @property
    def oscillator_hz(self) -> int:
        return round(self.platform().default_clk_frequency)

    def platform(self) -> Any:
        """A fresh Amaranth platform: each can build one design."""
        return resolve_name(f"amaranth_boards.{self.definition}")()


def _ulx3s(size: int) -> Board:
    # The ESP32 shares the FPGA's JTAG pins, and its GPIO0 must stay high. That is L2 up to PCB v3.0 and F1
    # from v3.1. On the earlier ones F1 enables the ESP32, and a jumper may ground it, so it is not driven.
    definition, programmer = f"ulx3s:ULX3S_{size}F_Platform", ("openFPGALoader", "-b", "ulx3s")
    return Board(definition, f"ecp5-{size}k", "ecp5", programmer, "openfpgaloader", ("L2",), ("F1",))


BOARDS = {
    "icebreaker": Board("icebreaker:ICEBreakerPlatform", "up5k", "ice40-pad", ("iceprog",), "fpga-icestorm"),
    "hx8k-breakout": Board(
        "ice40_hx8k_b_evn:ICE40HX8KBEVNPlatform", "hx8k", "ice40", ("iceprog", "-S"), "fpga-icestorm"
    ),
    "ulx3s": _ulx3s(85),
    **{f"ulx3s-{size}f": _ulx3s(size) for size in (12, 25, 45)},
}
DEFAULT_BOARD = "icebreaker"


def find_board(name: str) -> Board:
    if name not in BOARDS:
        raise BadInput(f"unknown board {name!r}; choose {', '.join(BOARDS)}")
    return BOARDS[name]
