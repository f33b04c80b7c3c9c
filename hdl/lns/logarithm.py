"""Logarithms of integers: shift the leading one to the top, and look the bits after it up."""

from amaranth.hdl import Cat, Const, Mux, Value
from amaranth.utils import ceil_log2

from svmgate.hdl.parts import costs
from svmgate.hdl.parts.costs import Cost, Fabric
from svmgate.hdl.parts.curve import look_up
from svmgate.hdl.parts.multiplier import Log
from svmgate.hdl.parts.pipeline import Pipeline, extend, register
from svmgate.hdl.parts.tables import Lookup
from svmgate.models.lns.kernel.parts import Logarithm
from svmgate.models.lns.linear import log_table


def _normalise(pipe: Pipeline, magnitude: Value, bits: int) -> tuple[Value, Value]:
    """The leading one above the `bits` that follow it, and the count of zeros before it."""
    zeros = Cat()
    for power in reversed(range(ceil_log2(len(magnitude)))):
        shift = 1 << power
        empty = magnitude[-shift:] == 0
        shifted = Mux(empty, Cat(Const(0, shift), magnitude[:-shift]), magnitude)
        # Later shifts bring up at most `shift - 1` more bits.
        magnitude = pipe.cut(f"normal_{shift}", shifted[-(bits + shift) :])
        zeros = register(pipe.m, Cat(empty, zeros), f"zeros_{shift}")
    return Cat(Const(0, bits + 1 - len(magnitude)), magnitude), zeros


def centred_log(pipe: Pipeline, level: Value, centre: Value, fraction_bits: int) -> Log:
    """`models.lns.linear.centred_logs`, as an attenuation below `log_ceiling(len(level), fraction_bits)`.

    Takes `3 + ceil(log2(len(level) + 1))` clocks.
    """
    difference = pipe.cut("difference", (level - centre)[: len(level) + 1])
    start, below = pipe.delay, difference[-1]
    magnitude = Cat(1, pipe.cut("magnitude", difference[:-1] ^ below.replicate(len(level))))
    normal, zeros = _normalise(pipe, magnitude, fraction_bits + 2)
    fractions = Lookup.fixed("log_table", (1 << fraction_bits) - 1 - log_table(fraction_bits))
    attenuation = Cat(*fractions.read(pipe.m, normal[:-1]), pipe.cut("octaves", zeros))
    return Log(attenuation, register(pipe.m, below, "negative", pipe.delay - start))


def log_ceiling(width: int, fraction_bits: int) -> int:
    """The logarithm that attenuation 0 stands for in `centred_log` of a `width`-bit level."""
    return (width + 1 << fraction_bits) - 1


def centred_log_cost(width: int, fraction_bits: int, fabric: Fabric) -> Cost:
    stages = width.bit_length()
    shifters = sum(min(width + 1, fraction_bits + 2 + (1 << stage)) + stage + 4 for stage in range(stages))
    lookup = Cost(fraction_bits * max(2 ** min(fraction_bits + 2, width) / 20, 1))
    if fraction_bits >= 6:
        lookup = costs.table(Lookup.fixed("logs", log_table(fraction_bits)), fabric, smooth=True)
    return Cost(4 * width + shifters + stages) + lookup


def log_below_top(pipe: Pipeline, logarithm: Logarithm, magnitude: Value) -> tuple[Value, Value]:
    """`logarithm.top - logarithm(magnitude)`, and whether the magnitude is 0, which has no logarithm."""
    normal, zeros = _normalise(pipe, extend(magnitude, logarithm.width), logarithm.index_bits)
    start = pipe.delay
    fraction = look_up(pipe, "log_table", logarithm.curve, normal[:-1])
    rest = register(pipe.m, Cat(zeros, ~normal[-1]), "octaves", pipe.delay - start)
    return Cat(~extend(fraction, logarithm.fraction_bits), rest[:-1]), rest[-1]


def log_below_top_cost(logarithm: Logarithm, fabric: Fabric) -> Cost:
    stages = ceil_log2(logarithm.width)
    shifters = sum(
        min(logarithm.width, logarithm.index_bits + (1 << stage)) + stage + 2 for stage in range(stages)
    )
    return Cost(shifters + 2 * stages) + costs.curve(logarithm.curve, fabric)
