"""The kernel over bit vectors and ternary vectors: XOR, popcount, table."""

from collections.abc import Callable

import numpy as np
from amaranth.hdl import Cat, Const, Value, unsigned

from svmgate.base.arrays import Array
from svmgate.hdl.kernel_machine.schedule import Schedule
from svmgate.hdl.parts import costs
from svmgate.hdl.parts.costs import Fabric
from svmgate.hdl.parts.multiplier import Log
from svmgate.hdl.parts.pipeline import Pipeline, extend, wire
from svmgate.hdl.parts.rows import held_row
from svmgate.hdl.parts.tables import Tables, logic_table
from svmgate.hdl.parts.trees import add_planes


def distance(pipe: Pipeline, a: Value, b: Value, ternary: bool = False) -> Value:
    """`arithmetic.bits.look_up`'s distance. A ternary vector is its sign plane, then its mask.

    Either way, each bit of the first stage is one LUT of two bits from each vector.
    """
    half = len(a) // 2
    if ternary:
        both = a[half:] & b[half:]
        ones, twos = ~both, both & (a[:half] ^ b[:half])
    else:
        differ = a ^ b
        low, high = differ[:half], differ[half : 2 * half]
        ones, twos = Cat(low ^ high, differ[2 * half :]), low & high
    return add_planes(pipe, pipe.cut_all("pairs", [ones, twos]), len(a))


def rank_distance(pipe: Pipeline, a: Value, b: Value, bits: int, top: int) -> Value:
    """The Hamming distance of thermometer codes, from their ranks: `bits` wide, and at most `top`.

    It is the sum of the ranks' differences, which takes far fewer cells than the codes' own bits.
    """
    pairs = [(a[at : at + bits], b[at : at + bits]) for at in range(0, len(a), bits)]
    if bits == 2:
        gaps = np.abs(np.subtract.outer(range(4), range(4))).ravel()
        apart, borrows = [logic_table(gaps, Cat(pair)) for pair in pairs], Cat()
    else:
        # A negative difference is turned over, and the one that it then lacks joins the sum.
        differences = pipe.cut_all("difference", [(first - second)[: bits + 1] for first, second in pairs])
        apart = [difference[:-1] ^ difference[-1].replicate(bits) for difference in differences]
        borrows = Cat(difference[-1] for difference in differences)
    whole = wire(pipe.m, Cat(apart), "gaps")
    planes = [Cat(whole[::bits], borrows), *(whole[bit::bits] for bit in range(1, bits))]
    return add_planes(pipe, pipe.cut_all("gap", planes), top * len(pairs))


class Scan:
    """A `Kernel` with a vector a clock from memory, against a row in each lane's register.

    `stored` has each vector as fields of `field_bits` bits. A row has the same form, and arrives in
    `parts` equal parts, the first lowest. `measure` gives the distance between the two, and `table` the
    attenuation at each distance.
    """

    def __init__(
        self,
        table: Array,
        schedule: Schedule,
        tables: Tables,
        stored: Array,
        field_bits: int,
        parts: int,
        measure: Callable[[Pipeline, Value, Value], Value] = distance,
    ) -> None:
        self.parts, self.field_bits, self.measure = parts, field_bits, measure
        self.bits = stored.shape[1] * field_bits
        multiplier = schedule.weighted.multiplier
        self.vectors = tables.add(
            "vectors", schedule.arrange(stored), unsigned(field_bits), schedule.max_slots
        )
        self.table = tables.add("kernel_table", table, unsigned(multiplier.log_bits))

        def visible(attenuation: Array) -> Array:
            """Attenuations at which every product vanishes are all alike. No other two are."""
            return np.where(multiplier.antilog(attenuation) > 0, attenuation, multiplier.zero)

        # Where gamma is ln 2 times a power of two, the table only moves the distance's bits.
        wanted, distances = visible(table.astype(np.int64)), np.arange(len(table))
        shifts = [] if tables.writable else range(multiplier.log_bits)
        self.shift = next((s for s in shifts if np.array_equal(visible(distances << s), wanted)), None)

    def lane_cost(self, fabric: Fabric) -> costs.Cost:
        """Two rows, the first stage of the distance, its sum, and the table."""
        cost = costs.Cost(self.bits, bare=2 * self.bits) + costs.add_planes(self.bits)
        if self.shift is None:
            cost += costs.table(self.table, fabric, smooth=True) + costs.Cost(self.table.width)
        return cost

    def fetch(self, pipe: Pipeline, slot: Value, phase: Value) -> Value:
        # Amaranth copies an expression for each slice of it, so a long one is named before it is cut up.
        return wire(
            pipe.m, Cat(extend(field, self.field_bits) for field in self.vectors.stream(pipe, slot)), "vector"
        )

    def evaluate(self, pipe: Pipeline, part: Value, write: Value, swap: Value, word: Value) -> Log:
        apart = self.measure(pipe, held_row(pipe.m, part, self.parts, write, swap)[: self.bits], word)
        if self.shift is not None:
            return Log(Cat(Const(0, self.shift), apart))
        return Log(*self.table.stream(pipe, apart))
