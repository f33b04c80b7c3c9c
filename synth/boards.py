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
    `package` the Debian package that holds it.
    """

    definition: str
    device: str
    pll: Literal["ice40", "ice40-pad", "ecp5"]
    programmer: tuple[str, ...]
    package: str

    @property
    def suffix(self) -> str:
        return ".bit" if self.pll == "ecp5" else ".bin"

    @property
    def oscillator_hz(self) -> int:
        return round(self.platform().default_clk_frequency)

    def platform(self) -> Any:
        """A fresh Amaranth platform: each can build one design."""
        return resolve_name(f"amaranth_boards.{self.definition}")()


BOARDS = {
    "icebreaker": Board("icebreaker:ICEBreakerPlatform", "up5k", "ice40-pad", ("iceprog",), "fpga-icestorm"),
    "hx8k-breakout": Board(
        "ice40_hx8k_b_evn:ICE40HX8KBEVNPlatform", "hx8k", "ice40", ("iceprog", "-S"), "fpga-icestorm"
    ),
    "ulx3s": Board(
        "ulx3s:ULX3S_85F_Platform", "ecp5-85k", "ecp5", ("openFPGALoader", "-b", "ulx3s"), "openfpgaloader"
    ),
}
DEFAULT_BOARD = "icebreaker"


def find_board(name: str) -> Board:
    if name not in BOARDS:
        raise BadInput(f"unknown board {name!r}; choose {', '.join(BOARDS)}")
    return BOARDS[name]
