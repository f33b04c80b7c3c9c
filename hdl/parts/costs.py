"""What the shared parts cost, by counting their bits. `python -m benchmarks.estimates` checks the counts.

A cell is a LUT with the flip-flop behind it, so a stage costs its LUTs plus its bare registers.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from svmgate.hdl.core import Estimate, Family
from svmgate.hdl.kernel_machine.lane import NEAR_LEAD, SUM_LOOP, step_lead
from svmgate.hdl.parts.fields import Fields
from svmgate.hdl.parts.multiplier import ONE_LUT_TABLE
from svmgate.hdl.parts.tables import Table, shape_of
from svmgate.models.curve import Curve
from svmgate.models.lns.linear import log_table
from svmgate.models.multiplier import Multiplier

if TYPE_CHECKING:
    from svmgate.hdl.kernel_machine.core import ExpansionCore

# A block RAM's shapes as (lines, bits), and the bits of a ROM that Yosys values one at.
BLOCK_RAMS = {
    "ice40": ([(256, 16), (512, 8), (1024, 4), (2048, 2)], 1024),
    "ecp5": ([(512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1)], 2048),
}
# ECP5 places LUTs and flip-flops apart, and the more numerous count. These are its shares of each in a cell.
ECP5_LUTS, ECP5_FLIP_FLOPS = 0.9, 0.64


@dataclass(frozen=True)
class Cost:
    """`bare` counts wide registers that have no logic in front of them."""

    cells: float = 0
    brams: int = 0
    dsps: int = 0
    bare: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            self.cells + other.cells, self.brams + other.brams, self.dsps + other.dsps, self.bare + other.bare
        )

    def __mul__(self, count: int) -> "Cost":
        return Cost(self.cells * count, self.brams * count, self.dsps * count, self.bare * count)

    def estimate(self, family: Family, interval: float) -> Estimate:
        cells = self.cells + self.bare
        if family == "ecp5":
            cells = max(ECP5_LUTS * self.cells, ECP5_FLIP_FLOPS * self.cells + self.bare)
        return Estimate(round(cells), self.brams, self.dsps, interval)


def _blocks(depth: int, width: int, family: Family) -> Cost:
    """Block RAMs in the shape that needs fewest, and the multiplexers that join their lines."""
    banks = [(math.ceil(depth / lines), bits) for lines, bits in BLOCK_RAMS[family][0]]
    count, deep = min((math.ceil(deep * width / bits), deep) for deep, bits in banks)
    return Cost(0.8 * width * (deep - 1), count)


def ram(depth: int, width: int, family: Family) -> Cost:
    """A writable memory with one read port."""
    blocks = _blocks(depth, width, family)
    if family == "ecp5" and depth * width <= BLOCK_RAMS[family][1] * blocks.brams:
        return Cost(math.ceil(depth / 16) * math.ceil(width / 4) * (6 if depth <= 16 else 9))
    return Cost(1.7 * depth * width + depth) if depth * width < 64 * blocks.brams else blocks


def table(lookup: Table, family: Family, smooth: bool = False) -> Cost:
    """One read of a table. A `smooth` one holds a function, whose high bits take little logic."""
    if lookup.port is not None:
        return ram(lookup.depth, lookup.width, family) + Cost(4)
    columns = lookup.changing_bits
    blocks = _blocks(lookup.depth, len(columns), family)
    if lookup.in_memory and lookup.depth * len(columns) > BLOCK_RAMS[family][1] * blocks.brams:
        return blocks
    # A LUT holds 16 lines; a bit that is nearly always the same takes fewer.
    ones = np.clip(columns.mean(axis=1), 1e-9, 1 - 1e-9)
    entropy = -(ones * np.log2(ones) + (1 - ones) * np.log2(1 - ones))
    luts = (
        np.maximum(lookup.depth / 8.5 * entropy * (0.5 if smooth else 1), 1)
        if lookup.depth > 16
        else ones > 0
    )
    return Cost(float(np.sum(luts)))


def stream(lookup: Table, family: Family, smooth: bool = False) -> Cost:
    """`Table.stream`."""
    banks = lookup.banks
    width = len(lookup.changing_bits) if lookup.port is None else lookup.width
    # On ECP5, a bank's first register is inside its RAM.
    first = len(banks) * (family == "ice40")
    own = Cost(bare=first * width)
    if len(banks) > 1:
        own += Cost(width * math.ceil((len(banks) - 1) / 3) + 22 * len(banks), bare=(len(banks) + 1) * width)
    return sum((table(bank, family, smooth) for bank in banks), own)


def fields(front: Fields, family: Family) -> Cost:
    """`Fields.read`."""
    index = front.packing.beats.bit_length()
    own = Cost(12 + 2.5 * index + sum(front.packing.slot_widths))
    return own + table(front.masks, family) + table(front.flips, family)


def curve(curve: Curve, family: Family) -> Cost:
    """`curve.look_up`."""
    knots = Table.fixed("knots", curve.knots[:-1])
    cost = table(knots, family, smooth=True) + Cost(knots.width * knots.in_memory)
    if not curve.low_bits:
        return cost
    slope = shape_of(curve.slopes).width
    product = Cost(0, dsps=1) if family == "ecp5" else Cost(2.6 * slope * curve.low_bits)
    cost += table(Table.fixed("slopes", curve.slopes), family, smooth=True) + product
    return cost + Cost(2 * (knots.width + slope + curve.low_bits))


def centred_log(width: int, fraction_bits: int, family: Family) -> Cost:
    """`multiplier.centred_log`."""
    stages = width.bit_length()
    shifters = sum(min(width + 1, fraction_bits + 2 + (1 << stage)) + stage + 4 for stage in range(stages))
    lookup = Cost(fraction_bits * max(2 ** min(fraction_bits + 2, width) / 20, 1))
    if fraction_bits >= 6:
        lookup = table(Table.fixed("logs", log_table(fraction_bits)), family, smooth=True)
    return Cost(4 * width + shifters + stages) + lookup


def multiply(multiplier: Multiplier, signed: bool, family: Family) -> Cost:
    """`multiplier.multiply`."""
    lookup = multiplier.mantissa_bits * max(2**multiplier.fraction_bits / 18, 1)
    octave = multiplier.log_bits - multiplier.fraction_bits
    shifts = 2 * multiplier.mantissa_bits + (1.2 if octave < 5 else 2) * multiplier.product_bits
    if multiplier.fraction_bits <= ONE_LUT_TABLE:
        return Cost(multiplier.log_bits + lookup + 2.2 * multiplier.product_bits + 5 * signed)
    own = Cost(multiplier.log_bits + 2 * octave + shifts + 8 * signed)
    if multiplier.fraction_bits < 7:
        return own + Cost(lookup)
    return own + curve(multiplier.curve, family) + Cost(multiplier.mantissa_bits + octave + 6)


def argmax(count: int, width: int) -> Cost:
    """`trees.argmax`."""
    return Cost((count - 1) * (3 * width + 3) - width)


def add_planes(bits: int) -> Cost:
    """`trees.add_planes`."""
    return Cost(2.2 * bits)


def expansion_core(
    core: "ExpansionCore", family: Family, encoder: Cost, kernel_shared: Cost, kernel_lane: Cost
) -> Estimate:
    """A whole kernel machine, from the costs of the engine's own parts."""
    schedule, weighted, width = core.schedule, core.schedule.weighted, core.width
    multiplier, count, sums = weighted.multiplier, schedule.multipliers, len(weighted.bias)
    signed = not schedule.signs_follow_classes
    lane = kernel_lane + (multiply(multiplier, signed, family) + Cost(multiplier.log_bits + signed)) * count
    lane += Cost((count - 1) * (multiplier.product_bits + count.bit_length() + signed) + 2 * width + 8)
    if sums > 1:
        lane += (
            ram(sums, width, family) + Cost(bare=width * (1 + 2 * (step_lead(sums) > NEAR_LEAD)))
            if schedule.block_clocks >= SUM_LOOP
            else Cost(sums * width * 1.7)
        )
        lane += Cost(width * {"argmax": 2, "vote": 0.3, "ranked": 5}[weighted.rule] + 7 * core.answer.width)
    lane += Cost(2 * core.answer.width)

    line = (schedule.max_blocks * schedule.block_clocks).bit_length()
    shared = (
        encoder
        + kernel_shared
        + fields(core.fields, family)
        + Cost(75 + 9 * line + 12 * schedule.lanes.bit_length())
    )
    shared += stream(core.weights, family) + stream(core.signs, family, smooth=schedule.groups > 1) * signed
    shared += stream(core.program.blocks, family, smooth=True) + table(core.program.bias, family)
    step = width + 2 * sums.bit_length() + 10 if sums > 1 else 3
    shared += Cost(count + 4 * step + 1.2 * sums * (schedule.groups > 1) * sums.bit_length() ** 0.5)
    depth = core.rows_inside
    shared += (
        ram(depth, 1, family) + ram(depth, core.answer.width + 1, family) + Cost(14 * depth.bit_length())
    )
    station = Cost(2.5 * step, bare=core.weights.width + count + (kernel_lane.cells + kernel_lane.bare) / 5)
    shared += station * (core.stations.count - 1)
    return (shared + lane * schedule.lanes).estimate(family, core.interval)
