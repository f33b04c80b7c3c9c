"""Into logarithms and out again: the two halves of the weight multiplier."""

from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Value

from svmgate.hdl.parts.curve import look_up
from svmgate.hdl.parts.pipeline import Pipeline, register
from svmgate.hdl.parts.tables import Table, logic_table
from svmgate.models.lns.linear import log_table
from svmgate.models.multiplier import Multiplier

POSITIVE = Const(0, 1)
ONE_LUT_TABLE = 3


class Log(NamedTuple):
    """A number as an attenuation and a sign."""

    attenuation: Value
    negative: Value = POSITIVE


class Term(NamedTuple):
    """The integer `value + carry`. The adder that takes it finishes its negation for free."""

    value: Value
    carry: Value


def centred_log(pipe: Pipeline, level: Value, centre: Value, fraction_bits: int) -> Log:
    """`models.lns.linear.centred_logs`, as an attenuation below `log_ceiling(len(level), fraction_bits)`.

    Takes `3 + ceil(log2(len(level) + 1))` clocks.
    """
    m, width = pipe.m, len(level)
    difference = pipe.cut("difference", (level - centre)[: width + 1])
    negative = register(m, difference[-1], "below")
    magnitude = Cat(1, pipe.cut("magnitude", difference[:-1] ^ difference[-1].replicate(width)))
    zeros = Cat()
    for power in reversed(range(width.bit_length())):
        shift = 1 << power
        empty = magnitude[-shift:] == 0
        shifted = Mux(empty, Cat(Const(0, shift), magnitude[:-shift]), magnitude)
        # Later shifts bring up at most `shift - 1` more bits.
        magnitude = pipe.cut(f"normal_{shift}", shifted[-(fraction_bits + 2 + shift) :])
        zeros = register(m, Cat(empty, zeros), f"zeros_{shift}")
        negative = register(m, negative, f"below_{shift}")
    after_one = Cat(Const(0, fraction_bits + 3 - len(magnitude)), magnitude[:-1])
    (fraction,) = Table.fixed("log_table", (1 << fraction_bits) - 1 - log_table(fraction_bits)).read(
        m, after_one
    )
    return Log(Cat(fraction, pipe.cut("octaves", zeros)), register(m, negative, "negative"))


def log_ceiling(width: int, fraction_bits: int) -> int:
    """The logarithm that attenuation 0 stands for in `centred_log` of a `width`-bit level."""
    return (width + 1 << fraction_bits) - 1


def multiply(pipe: Pipeline, multiplier: Multiplier, a: Log, b: Log) -> Term:
    """`Multiplier.antilog` of the sum of two attenuations, which must not be negative.

    Takes 2 clocks for up to 3 fraction bits, 4 for up to 6, and more for a larger table.
    """
    m, bits, start = pipe.m, multiplier.fraction_bits, pipe.delay
    total = a.attenuation + b.attenuation
    total = pipe.cut("attenuation", total[:-1] if total.shape().signed else total)
    top, padding = multiplier.log_bits, Const(0, multiplier.product_bits - multiplier.mantissa_bits)
    octave = Cat(total[bits:top], total[top:].any())
    if bits <= ONE_LUT_TABLE:
        # The table's LUTs have an input to spare, for the first shift. All the rest then fits the stage.
        halved = logic_table(
            np.concatenate([multiplier.mantissas << 1, multiplier.mantissas]), total[: bits + 1]
        )
        magnitude = Mux(octave[-1], 0, Cat(padding, halved)[1:] >> Cat(0, octave[1:-1]))
    else:
        mantissa = look_up(pipe, "antilog_table", multiplier.curve, total[:bits])
        octave = register(m, octave, "octave", pipe.delay - start - 1)
        magnitude = pipe.cut("fine", Mux(octave[-1], 0, Cat(padding, mantissa) >> octave[:-1][:2]))
        magnitude >>= Cat(Const(0, 2), register(m, octave[2:-1], "coarse"))
    if a.negative is POSITIVE and b.negative is POSITIVE:
        return Term(pipe.cut("product", magnitude), POSITIVE)
    negative = register(m, a.negative ^ b.negative, "negative", pipe.delay - start)
    product = pipe.cut("product", Cat(magnitude ^ negative.replicate(len(magnitude)), negative))
    return Term(product.as_signed(), product[-1])
