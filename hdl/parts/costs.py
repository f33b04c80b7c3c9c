"""What the shared parts cost, by counting their bits. `python -m benchmarks.estimates` checks the counts.

A cell is a LUT with the flip-flop behind it, so a stage costs its LUTs plus its bare registers.
"""

import math
from dataclasses import dataclass
from operator import add

import numpy as np

from svmgate.hdl.parts.fields import Fields
from svmgate.hdl.parts.multiplier import ONE_LUT_TABLE
from svmgate.hdl.parts.tables import Lookup, shape_of
from svmgate.models.arithmetic.curve import Curve
from svmgate.models.arithmetic.multiplier import Multiplier

# Yosys leaves a narrower product to logic.
LEAST_PRODUCT_BITS = 11


@dataclass(frozen=True)
class Fabric:
    """What an estimate must know of a family.

    `block_rams` are a block RAM's shapes as (lines, bits), and `rom_bits` the size of a ROM that Yosys
    values one at. Where LUTs and flip-flops are placed apart, the more numerous count, and `lut_share` and
    `flip_flop_share` say how many of each a cell has. If a part has `multipliers`, each takes signed factors
    of `factor_bits`, and synthesis moves a sum of up to `accumulator_bits` into it.
    """

    block_rams: tuple[tuple[int, int], ...]
    rom_bits: int
    lut_ram: bool = False
    register_in_ram: bool = False
    multipliers: bool = False
    factor_bits: int = 16
    accumulator_bits: int = 0
    lut_share: float = 1
    flip_flop_share: float = 1
    lut_inputs: int = 4


@dataclass(frozen=True)
class Estimate:
    """A core's size without synthesis, and the clocks between its results."""

    cells: int
    brams: int
    dsps: int
    interval: float


@dataclass(frozen=True)
class Cost:
    """`bare` counts wide registers that have no logic in front of them."""

    cells: float = 0
    brams: int = 0
    dsps: int = 0
    bare: float = 0

    def __add__(self, other: Cost | float) -> Cost:
        """A number is that many cells."""
        more = other if isinstance(other, Cost) else Cost(other)
        return Cost(*map(add, vars(self).values(), vars(more).values(), strict=True))

    def __mul__(self, count: int) -> Cost:
        return Cost(self.cells * count, self.brams * count, self.dsps * count, self.bare * count)

    def estimate(self, fabric: Fabric, interval: float) -> Estimate:
        cells = max(fabric.lut_share * self.cells, fabric.flip_flop_share * self.cells + self.bare)
        return Estimate(round(cells), self.brams, self.dsps, interval)


def blocks(depth: int, width: int, fabric: Fabric) -> Cost:
    """Block RAMs in the shape that needs fewest, and the multiplexers that join their lines."""
    banks = [(math.ceil(depth / lines), bits) for lines, bits in fabric.block_rams]
    count, deep = min((math.ceil(deep * width / bits), deep) for deep, bits in banks)
    return Cost(0.8 * width * (deep - 1), count)


def ram(depth: int, width: int, fabric: Fabric) -> Cost:
    """A writable memory with one read port."""
    rams = blocks(depth, width, fabric)
    if fabric.lut_ram and depth * width <= fabric.rom_bits * rams.brams:
        return Cost(math.ceil(depth / 16) * math.ceil(width / 4) * (6 if depth <= 16 else 9))
    return Cost(1.7 * depth * width + depth) if depth * width < 64 * rams.brams else rams


def table(lookup: Lookup, fabric: Fabric, smooth: bool = False) -> Cost:
    """One read of a table. A `smooth` one holds a function, whose high bits take little logic."""
    if lookup.port is not None:
        return ram(lookup.depth, lookup.width, fabric) + Cost(4)
    columns = lookup.changing_bits
    rams = blocks(lookup.depth, len(columns), fabric)
    if lookup.in_memory and lookup.depth * len(columns) > fabric.rom_bits * rams.brams:
        return rams
    # A LUT holds 16 lines; a bit that is nearly always the same takes fewer.
    ones = np.clip(columns.mean(axis=1), 1e-9, 1 - 1e-9)
    entropy = -(ones * np.log2(ones) + (1 - ones) * np.log2(1 - ones))
    luts = np.maximum(lookup.depth / 8.5 * entropy * (0.5 if smooth else 1), 1)
    return Cost(float(np.sum(luts if lookup.depth > 16 else ones > 0)))


def stream(lookup: Lookup, fabric: Fabric, smooth: bool = False) -> Cost:
    """`Lookup.stream`."""
    banks = lookup.banks
    width = len(lookup.changing_bits) if lookup.port is None else lookup.width
    own = Cost(bare=0 if fabric.register_in_ram else len(banks) * width)
    if len(banks) > 1:
        own += Cost(width * math.ceil((len(banks) - 1) / 3) + 22 * len(banks), bare=(len(banks) + 1) * width)
    return sum((table(bank, fabric, smooth) for bank in banks), own)


def fields(front: Fields, fabric: Fabric) -> Cost:
    """`Fields.read`."""
    index = front.packing.beats.bit_length()
    own = Cost(12 + 2.5 * index + sum(front.packing.slot_widths))
    return own + table(front.masks, fabric) + table(front.flips, fabric)


def curve(curve: Curve, fabric: Fabric) -> Cost:
    """`curve.look_up`."""
    knots = Lookup.fixed("knots", curve.knots[:-1])
    cost = table(knots, fabric, smooth=True) + Cost(knots.width * knots.in_memory)
    if not curve.low_bits:
        return cost
    slope = shape_of(curve.slopes).width
    product = Cost(0, dsps=1) if fabric.multipliers else Cost(2.6 * slope * curve.low_bits)
    cost += table(Lookup.fixed("slopes", curve.slopes), fabric, smooth=True) + product
    return cost + Cost(2 * (knots.width + slope + curve.low_bits))


def multiply(multiplier: Multiplier, signed: bool, fabric: Fabric) -> Cost:
    """`multiplier.multiply`."""
    lookup = multiplier.mantissa_bits * max(2**multiplier.fraction_bits / 18, 1)
    octave = multiplier.log_bits - multiplier.fraction_bits
    shifts = 2 * multiplier.mantissa_bits + (1.2 if octave < 5 else 2) * multiplier.product_bits
    if multiplier.fraction_bits <= ONE_LUT_TABLE:
        return Cost(multiplier.log_bits + lookup + 2.2 * multiplier.product_bits + 5 * signed)
    own = Cost(multiplier.log_bits + 2 * octave + shifts + 8 * signed)
    if multiplier.fraction_bits < 7:
        return own + Cost(lookup)
    return own + curve(multiplier.curve, fabric) + Cost(multiplier.mantissa_bits + octave + 6)


def multiply_add(wide: int, narrow: int, width: int, fabric: Fabric) -> Cost:
    """Two registered factors of so many bits, their registered product, and a running sum of `width` bits."""
    if not fabric.multipliers or wide + narrow < LEAST_PRODUCT_BITS:
        return Cost(3.05 * wide * narrow)
    count = math.ceil(wide / fabric.factor_bits) * math.ceil(narrow / fabric.factor_bits)
    if not fabric.accumulator_bits:
        # The registers stay outside as well.
        return Cost(60 + 1.3 * width, dsps=count)
    return Cost(width * (count > 1 or width > fabric.accumulator_bits), dsps=count)


def argmax(count: int, width: int) -> Cost:
    """`decide.AtOnce.first_largest`."""
    return Cost((count - 1) * (3 * width + 3) - width)


def add_planes(bits: int) -> Cost:
    """`trees.add_planes`."""
    return Cost(2.2 * bits)
