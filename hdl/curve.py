"""A `Curve` in hardware: a ROM and, for a wide argument, one small multiplier."""

from typing import Any

from amaranth.hdl import Module, Shape, Signal
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from svmgate.models.arrays import Ints
from svmgate.models.curve import Curve


def shape_of(values: Ints) -> Shape:
    """The narrowest shape that holds every one of `values`, and at least one bit."""
    return Shape.cast(range(min(int(values.min()), 0), max(int(values.max()), 1) + 1))


class CurveTable(wiring.Component):
    """`o` is `curve(i)`, `delay` clocks later."""

    def __init__(self, curve: Curve) -> None:
        self.curve = curve
        self.delay = 4 if curve.low_bits else 1
        reached = curve.knots if curve.low_bits else curve.knots[:-1]
        super().__init__({"i": In(curve.bits), "o": Out(shape_of(reached))})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        curve = self.curve
        if not curve.low_bits:
            m.submodules.rom = rom = Memory(
                shape=self.o.shape(), depth=len(curve.slopes), init=curve.knots[:-1].tolist()
            )
            port = rom.read_port()
            m.d.comb += [port.addr.eq(self.i), self.o.eq(port.data)]
            return m

        line = data.StructLayout({"knot": self.o.shape(), "slope": shape_of(curve.slopes)})
        lines = [
            {"knot": knot, "slope": slope}
            for knot, slope in zip(curve.knots[:-1].tolist(), curve.slopes.tolist(), strict=True)
        ]
        m.submodules.rom = rom = Memory(shape=line, depth=len(lines), init=lines)
        port = rom.read_port()
        early, rest = (Signal(curve.low_bits, name=name, reset_less=True) for name in ("early", "rest"))
        held = Signal(line, reset_less=True)
        knot = Signal(self.o.shape(), reset_less=True)
        rise = Signal(held.slope.shape(), reset_less=True)
        m.d.comb += port.addr.eq(self.i[curve.low_bits :])
        m.d.sync += [
            early.eq(self.i),
            rest.eq(early),
            held.eq(port.data),
            knot.eq(held.knot),
            rise.eq((held.slope * rest).shift_right(curve.low_bits)),
            self.o.eq(knot + rise),
        ]
        return m
