"""The arithmetic that the kernels' datapaths share."""

import numpy as np
from amaranth.hdl import Cat, Mux, Signal, Value, signed

from svmgate.base.arrays import Ints
from svmgate.hdl.lns.logarithm import log_below_top
from svmgate.hdl.parts.multiplier import Log, Term
from svmgate.hdl.parts.pipeline import Pipeline, add_with_carry, extend, register, saturate
from svmgate.hdl.parts.tables import Lookup
from svmgate.models.lns.kernel.parts import Dots


def absolute(pipe: Pipeline, a: Value, b: Value, width: int) -> tuple[Value, Value]:
    """`|a - b|`, which must fit `width` bits, and whether `a < b`. Takes 2 clocks."""
    difference = pipe.cut("difference", extend(a - b, width + 1))
    below = difference[-1]
    magnitude = pipe.cut("magnitude", ((difference[:-1] ^ below.replicate(width)) + below)[:width])
    return magnitude, register(pipe.m, below, "below")


def operand(pipe: Pipeline, dots: Dots, level: Value, index: Value) -> Log:
    """A level of feature number `index`, centred, as `dots` multiplies it."""
    m, logarithm, multiplier = pipe.m, dots.logarithm, dots.weighted.multiplier
    start = pipe.delay
    (centre,) = Lookup.fixed("centres", dots.centre).read(m, index)
    level, centre = pipe.cut_all("operand", [pipe.cut("level", level), centre])
    magnitude, negative = absolute(pipe, level, centre, logarithm.width)
    signed_at = pipe.delay
    below_top, is_zero = log_below_top(pipe, logarithm, magnitude)
    # A feature that is always at its centre has no ceiling, and its levels are all caught as zeros.
    gaps = Lookup.fixed("ceilings", logarithm.top - np.maximum(dots.ceiling, 0))
    (gap,) = gaps.read(m, register(m, index, "ceiling_index", pipe.delay - start - 2))
    attenuation = pipe.cut(
        "below_ceiling", Cat(extend(below_top - register(m, gap, "gap"), len(below_top)), is_zero)
    )
    attenuation = pipe.cut("attenuation", saturate(attenuation[:-1], multiplier.log_bits, attenuation[-1]))
    return Log(attenuation, register(m, negative, "negative", pipe.delay - signed_at))


def dot_width(dots: Dots) -> int:
    return dots.weighted.bound().bit_length() + 1


def weight_codes(dots: Dots) -> Ints:
    """Sums by features: each weight's attenuation above its sign."""
    return (dots.weighted.weights.astype(np.int64) << 1 | dots.weighted.negative).T


def add_terms(pipe: Pipeline, terms: list[Term], width: int) -> Term:
    """A tree of adders, a level a clock. No partial sum may need more than `width` bits."""
    while len(terms) > 1:
        sums, level = [], f"{pipe.delay}_"
        for at in range(0, len(terms), 2):
            (value, carry), *other = terms[at : at + 2]
            for addend, spare in other:
                total = add_with_carry(value, addend, carry, min(max(len(value), len(addend)) + 1, width))
                value, carry = total.as_signed() if value.shape().signed else total, spare
            sums.append(
                Term(register(pipe.m, value, f"sum{level}{at}"), register(pipe.m, carry, f"carry{level}{at}"))
            )
        terms = sums
        pipe.advance()
    return terms[0]


def accumulate(
    pipe: Pipeline, term: Term, width: int, first: Value, bias: Value, valid: Value | int = 1
) -> Value:
    """The signed sum of `bias` and the terms since the one that came with `first`."""
    total = Signal(signed(width), name="dot", reset_less=True)
    with pipe.m.If(valid):
        pipe.m.d.sync += total.eq(add_with_carry(Mux(first, bias, total), *term, width))
    pipe.advance()
    return total
