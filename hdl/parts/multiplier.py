"""The weight multiplier: add two logarithms, then look up the antilogarithm."""

from typing import NamedTuple

import numpy as np
from amaranth.hdl import Cat, Const, Mux, Value

from svmgate.hdl.parts.curve import look_up
from svmgate.hdl.parts.pipeline import Pipeline, register
from svmgate.hdl.parts.tables import logic_table
from svmgate.models.arithmetic.multiplier import Multiplier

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
