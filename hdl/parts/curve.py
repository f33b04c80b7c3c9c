"""A `Curve` in hardware: a table and, for a wide argument, one small multiplier."""

from amaranth.hdl import Value

from svmgate.hdl.parts.pipeline import Pipeline, extend, register
from svmgate.hdl.parts.tables import Lookup, shape_of
from svmgate.models.arithmetic.curve import Curve


def look_up(pipe: Pipeline, name: str, curve: Curve, argument: Value) -> Value:
    """`curve(argument)` for a curve that is never negative.

    Takes 1 clock from logic, 2 from block RAM, and 4 if it interpolates.
    """
    m, index, knots = pipe.m, argument[curve.low_bits :], Lookup.fixed(name, curve.knots[:-1])
    (knot,) = knots.read(m, index)
    pipe.advance()
    if not curve.low_bits:
        return pipe.cut(f"{name}_value", knot) if knots.in_memory else knot
    (slope,) = Lookup.fixed(f"{name}_slopes", curve.slopes).read(m, index)
    rest = register(m, argument[: curve.low_bits], f"{name}_rest", 2)
    rise = pipe.cut(f"{name}_rise", (pipe.cut(f"{name}_slope", slope) * rest).shift_right(curve.low_bits))
    value = register(m, knot, f"{name}_knot", 2) + rise
    return pipe.cut(f"{name}_value", extend(value, shape_of(curve.knots).width))
