"""PLL settings and primitives, within the limits of the data sheets."""

from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from amaranth.hdl import ClockSignal, Instance, Module, Signal
from amaranth.lib import io

from svmgate.hdl.bridge.top import SLOWEST_CORE_HZ
from svmgate.models.errors import CheckFailed

# The phase detector frequencies, in MHz, at which an iCE40's loop filter takes its next setting.
FILTER_STEPS = (17, 26, 44, 66, 101)
# From Project IceStorm: these fields lie lowest bit first in the PLL bits, by row and column, of two
# neighbouring IO tiles.
ICE40_FIELDS = {"DIVR": 4, "DIVF": 7, "DIVQ": 3, "FILTER_RANGE": 3}
ICE40_PLL_BITS = ((0, 2), (0, 3), (3, 3), (2, 2), (2, 3), (5, 3), (4, 2), (4, 3), (7, 3))
# The iCE40's period jitter, peak to peak (tOPJIT): a share of the period or a time. The data sheets differ
# on which holds below 100 MHz, so the larger counts. An ECP5 is given the same share.
JITTER_SHARE, ICE40_JITTER_SECONDS = 0.05, 450e-12


@dataclass(frozen=True)
class Setting:
    """A primitive's parameters, and the frequency that they give."""

    hz: float
    parameters: dict[str, int]


def _ice40_settings(reference: float) -> Iterator[Setting]:
    for divr, divf, divq in product(range(16), range(128), range(1, 7)):
        detector = reference / (divr + 1)
        vco = detector * (divf + 1)
        if 10e6 <= detector <= 133e6 and 533e6 <= vco <= 1066e6 and vco / 2**divq <= 275e6:
            filter_range = 1 + bisect(FILTER_STEPS, detector / 1e6)
            yield Setting(vco / 2**divq, dict(DIVR=divr, DIVF=divf, DIVQ=divq, FILTER_RANGE=filter_range))


def _ecp5_settings(reference: float) -> Iterator[Setting]:
    """CLKOP only closes the loop. A clock taken from it would move in steps of 10 MHz or more."""
    for input_div, loop_div in product(range(1, int(reference / 10e6) + 1), range(1, 129)):
        vco = reference / input_div * loop_div
        if 400e6 <= vco <= 800e6:
            loop = dict(CLKI_DIV=input_div, CLKFB_DIV=1, CLKOP_DIV=loop_div, CLKOP_CPHASE=loop_div // 2)
            for output_div in range(2, 129):
                yield Setting(
                    vco / output_div, loop | dict(CLKOS_DIV=output_div, CLKOS_CPHASE=output_div // 2)
                )


def less_jitter(kind: str, limit: float) -> float:
    """The frequency whose shortest period, with all of the PLL's jitter, is still that of `limit`."""
    seconds = 0 if kind == "ecp5" else ICE40_JITTER_SECONDS
    return min(limit * (1 - JITTER_SHARE), 1 / (1 / limit + seconds))


def fastest(kind: str, reference: float, limit: float) -> Setting:
    """The setting of a board's kind of PLL that comes nearest to `limit` hertz without passing it."""
    settings = _ecp5_settings(reference) if kind == "ecp5" else _ice40_settings(reference)
    allowed = [setting for setting in settings if SLOWEST_CORE_HZ <= setting.hz <= limit]
    if not allowed:
        raise CheckFailed(
            f"the design reaches {limit / 1e6:.1f} MHz, and the PLL's clock is never under"
            f" {SLOWEST_CORE_HZ / 1e6:g} MHz"
        )
    return max(allowed, key=lambda setting: setting.hz)


def add_pll(m: Module, kind: str, oscillator: Any, setting: Setting) -> Signal:
    """Clock `line` from the oscillator's port and `sync` from the PLL. Returns the PLL's lock."""
    locked = Signal()
    line, core = ClockSignal("line"), ClockSignal("sync")
    common = {f"p_{name}": value for name, value in setting.parameters.items()} | {"o_LOCK": locked}
    ice40 = common | dict(p_FEEDBACK_PATH="SIMPLE", i_RESETB=1, i_BYPASS=0)
    if kind == "ice40-pad":
        # The PLL owns this pad, and its port A passes the oscillator on.
        pins = dict(i_PACKAGEPIN=oscillator.io, o_PLLOUTGLOBALA=line, o_PLLOUTGLOBALB=core)
        m.submodules.pll = Instance("SB_PLL40_2_PAD", **ice40, **pins)
        return locked
    m.submodules.oscillator = buffer = io.Buffer("i", oscillator)
    m.d.comb += line.eq(buffer.i)
    if kind == "ice40":
        m.submodules.pll = Instance("SB_PLL40_CORE", **ice40, i_REFERENCECLK=line, o_PLLOUTGLOBAL=core)
        return locked
    feedback = Signal()
    m.submodules.pll = Instance(
        "EHXPLLL",
        **common,
        a_ICP_CURRENT="12",
        a_LPF_RESISTOR="8",
        a_MFG_ENABLE_FILTEROPAMP="1",
        a_MFG_GMCREF_SEL="2",
        p_FEEDBK_PATH="CLKOP",
        p_CLKOP_ENABLE="ENABLED",
        p_CLKOP_FPHASE=0,
        p_CLKOS_ENABLE="ENABLED",
        p_CLKOS_FPHASE=0,
        i_CLKI=line,
        i_CLKFB=feedback,
        o_CLKOP=feedback,
        o_CLKOS=core,
        i_RST=0,
        i_STDBY=0,
        i_PHASESEL0=0,
        i_PHASESEL1=0,
        i_PHASEDIR=1,
        i_PHASESTEP=1,
        i_PHASELOADREG=1,
        i_PLLWAKESYNC=0,
        i_ENCLKOP=0,
    )
    return locked


def retune(kind: str, configuration: str, old: Setting, new: Setting) -> str:
    """nextpnr's text of a routed design, with the PLL changed from `old` to `new` and all else as it was."""
    return (_retune_ecp5 if kind == "ecp5" else _retune_ice40)(configuration, old, new)


def _retune_ecp5(configuration: str, old: Setting, new: Setting) -> str:
    for name in old.parameters:
        before, after = (
            f"word: {name} {s.parameters[name] - name.endswith('DIV'):07b}\n" for s in (old, new)
        )
        if configuration.count(before) != 1:
            raise CheckFailed(f"cannot find the PLL's {name} in the routed design")
        configuration = configuration.replace(before, after)
    return configuration


def _retune_ice40(configuration: str, old: Setting, new: Setting) -> str:
    lines = configuration.split("\n")
    tiles = {
        tuple(map(int, line.split()[1:])): at for at, line in enumerate(lines) if line.startswith(".io_tile")
    }
    before, after = (
        "".join(f"{s.parameters[name]:0{width}b}"[::-1] for name, width in ICE40_FIELDS.items())
        for s in (old, new)
    )
    pairs = [
        [(tile + 1 + row, column) for tile in (at, tiles[x + 1, y]) for row, column in ICE40_PLL_BITS]
        for (x, y), at in tiles.items()
        if (x + 1, y) in tiles
    ]
    found = [bits for bits in pairs if "".join(lines[at][column] for at, column in bits).startswith(before)]
    if len(found) != 1:
        raise CheckFailed("cannot find the PLL's dividers in the routed design")
    for (at, column), bit in zip(found[0], after, strict=False):
        lines[at] = lines[at][:column] + bit + lines[at][column + 1 :]
    return "\n".join(lines)
